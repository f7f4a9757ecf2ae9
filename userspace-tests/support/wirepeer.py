# SPDX-License-Identifier: GPL-2.0
"""The programs that speak to the module through librdmacm."""

from testbed import host
from support.transfers import drop_links

WIREPEER = host.BUILD / "wirepeer"
OUTSIDER = host.BUILD / "outsider"

with host.locked(WIREPEER):
    for folder in "wirepeer", "outsider":
        host.run("make", "-s", "-C",
                 host.ROOT / "userspace-tests/protocol" / folder)


def wait_for_idle(*guests):
    """Wait until no connection, buffer, pinned page or queue pair is left."""
    drop_links(*guests)
    for guest in guests:
        guest.wait_for("! rdma resource show qp | grep -q 'type RC'")
