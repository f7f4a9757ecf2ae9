# SPDX-License-Identifier: GPL-2.0
"""Changes to a guest that are undone after the test."""

import pytest

from support.transfers import ask_at_once

NEAR, FAR = "198.51.100.1", "198.51.100.2"
FAR_MAC = "02:00:00:00:00:02"
CGROUPS = "/run/cgroups"


@pytest.fixture
def change(request, guests):
    """Call with a guest, a command, and the command that undoes it."""
    def run(guest, command, undo):
        guest.run(command)
        request.addfinalizer(lambda: guest.run(undo))
    return run


@pytest.fixture
def asking(guests):
    """Each `both` connection asks for a link at once, and patiently."""
    ask_at_once(*guests)


@pytest.fixture
def new_cgroup(request, guests):
    """Call with a guest and a name, to get a cgroup's folder."""
    def remove(guest, name):
        guest.tidy()
        guest.run(f"rmdir {CGROUPS}/{name}")

    def make(guest, name):
        guest.run(f"mkdir -p {CGROUPS}\n"
                  f"mountpoint -q {CGROUPS} || mount -t cgroup2 none {CGROUPS}"
                  f"\ncd {CGROUPS}; echo +memory >cgroup.subtree_control\n"
                  f"mkdir {name}")
        request.addfinalizer(lambda: remove(guest, name))
        return f"{CGROUPS}/{name}"
    return make


@pytest.fixture
def silent_peer(guest, change):
    """A host that has TCP, and ignores RDMA: our address, its, its namespace.

    Its address is known, since rdma_cm misses an ARP reply as quick as veth's.
    """
    change(guest, f"""ip -batch - <<END
        netns add plain
        link add near up type veth peer far address {FAR_MAC} netns plain
        address add {NEAR}/24 dev near
        neighbour add {FAR} lladdr {FAR_MAC} dev near\nEND
        ip -n plain address add {FAR}/24 dev far
        ip -n plain link set far up
        rdma link add rxe1 type rxe netdev near
    """, "rdma link delete rxe1; ip link delete near; ip netns delete plain")
    return NEAR, FAR, "/run/netns/plain"
