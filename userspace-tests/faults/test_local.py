# SPDX-License-Identifier: GPL-2.0
"""Every fault that needs one guest."""

import pytest

from support.transfers import PEER

from . import local
from .load import Streams, check_no_leak, check_nothing_held

# What "make test" has, and where.
QUICK = {
    local.receiver_killed: ["debug-rxe"],
    local.sender_killed: ["debug-siw"],
    local.pins_and_registrations_fail: ["debug-rxe"],
}


def each_of(faults):
    return pytest.mark.parametrize("fault", [
        pytest.param(fault, marks=pytest.mark.quick_on(*QUICK.get(fault, ())))
        for fault in faults])


@each_of(local.PLAIN)
def test_fault(guest, fault):
    fault(guest)
    check_nothing_held(guest)


@pytest.mark.configs("debug-rxe", "debug-siw")
@each_of(local.INJECTED)
def test_injected_fault(guest, fault):
    fault(guest)
    check_nothing_held(guest)


@pytest.mark.configs("debug-rxe")
@pytest.mark.slow
def test_workers_lack_memory(guest):
    local.workers_lack_memory(guest)
    check_nothing_held(guest)


# The debug kernel has no bonding.
@pytest.mark.configs("6.12-rxe", "newest-rxe")
@pytest.mark.slow
def test_bond_fails_over(guest):
    local.bond_fails_over(guest)
    check_nothing_held(guest)


# Only there does a software device serve a second namespace.
@pytest.mark.configs("newest-rxe")
@pytest.mark.slow
def test_namespace_removed(guest):
    local.namespace_removed(guest)
    check_nothing_held(guest)


@pytest.mark.configs("6.12-ib", "newest-rxe")
@each_of([local.switched, local.receiver_killed, local.device_removed])
def test_fault_elsewhere(guest, fault):
    fault(guest)
    check_nothing_held(guest)


@pytest.mark.configs("debug-siw")
@pytest.mark.slow
def test_copies_for_siw_stop_at_the_buffer_cap(guest):
    streams = Streams(guest, guest).flowing()
    before = guest.stats()
    guest.set_sysctl("net.sdp.max_buffer_mb", 0)
    guest.wait_until(lambda: (guest.stats() - before)["zcopy_miss_pin"],
                     "a piece to go by BCopy")
    streams.finish().intact()
    check_nothing_held(guest)


@pytest.mark.configs("debug-rxe", "debug-siw")
@pytest.mark.slow
def test_service_outlasts_a_duplicate_of_its_address(guest):
    def is_served(address):
        return f"rdma resource show cm_id state LISTEN | grep -F {address}:"

    guest.start(f"{PEER} hold_listeners 0.0.0.0 4180 1").wait_for_output(
        "listening")
    guest.run("ip link add twin up type dummy\n"
              f"ip address add {guest.address}/32 dev twin\n"
              f"ip address add {local.NEAR}/24 dev eth0")
    guest.wait_for(is_served(local.NEAR))
    guest.run(is_served(guest.address))
    guest.run("ip link delete twin\n"
              f"ip address delete {local.NEAR}/24 dev eth0")


@pytest.mark.configs("debug-rxe", "debug-siw")
@pytest.mark.spoils_guest
@pytest.mark.slow
def test_no_memory_leak(guest):
    """This runs last, and so sees what the faults before it have leaked."""
    check_no_leak(guest)
