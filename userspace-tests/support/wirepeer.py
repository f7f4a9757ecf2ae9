# SPDX-License-Identifier: GPL-2.0
"""Shared by the tests of bad peers and of limits."""

from testbed import host

WIREPEER = host.BUILD / "wirepeer"

host.run("make", "-s", "-C", host.ROOT / "userspace-tests/protocol/wirepeer")


def wait_for_idle(guest):
    """Wait until no connection, buffer, pinned page or queue pair is left."""
    guest.wait_for("! grep -q '^host_.*: [1-9]' /proc/net/sdpstats && "
                   "! rdma resource show qp | grep -q 'type RC'")
