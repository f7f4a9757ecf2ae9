# SPDX-License-Identifier: GPL-2.0
"""The programs that speak to the module through librdmacm."""

from testbed import host

WIREPEER = host.BUILD / "wirepeer"
OUTSIDER = host.BUILD / "outsider"

with host.locked(WIREPEER):
    for folder in "wirepeer", "outsider":
        host.run("make", "-s", "-C",
                 host.ROOT / "userspace-tests/protocol" / folder)


def wait_for_idle(guest):
    """Wait until no connection, buffer, pinned page or queue pair is left.

    Free links are given up meanwhile.
    """
    guest.run("""keep=/proc/sys/net/sdp/keep_ms
        ms=$(cat $keep)
        echo 0 >$keep
        while grep -q '^host_.*: [1-9]' /proc/net/sdpstats ||
              rdma resource show qp | grep -q 'type RC'; do sleep 0.3; done
        echo "$ms" >$keep""")
