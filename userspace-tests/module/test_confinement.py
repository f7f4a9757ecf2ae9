# SPDX-License-Identifier: GPL-2.0
"""cgroup programs and security modules decide as they do for TCP."""

import pytest

from support.transfers import PYTHON

from .pairings import (IMPATIENT, PORT, addresses_of, all_fail, by_rdma,
                       command, expect, on_stock, serve)

CONFINE = f"{PYTHON}/confine.py"

pytestmark = [on_stock, pytest.mark.usefixtures("asking")]


@pytest.mark.quick_on("6.12-rxe")
def test_client_that_may_send_no_packet(guest, new_cgroup):
    serve(guest)
    expect(by_rdma(), guest, guest)
    expect(all_fail("ETIMEDOUT"), guest, guest, IMPATIENT,
           f"{CONFINE} deny_packets {new_cgroup(guest, 'denied')}")


@pytest.mark.slow
def test_server_that_may_take_no_packet(guest, new_cgroup):
    cgroup = new_cgroup(guest, "denied")
    serve(guest, prefix=f"{CONFINE} deny_packets {cgroup}")
    before = guest.stats()
    expect(all_fail("ETIMEDOUT"), guest, guest, IMPATIENT)
    assert (guest.stats() - before)["attaches"] == 0


@pytest.mark.slow
def test_client_that_may_not_connect(guest, new_cgroup):
    serve(guest)
    expect(by_rdma(), guest, guest)
    expect(all_fail("EPERM"), guest, guest,
           prefix=f"{CONFINE} deny_connects {new_cgroup(guest, 'denied')}")


def test_sockops_program_sets_rcvlowat(guest, new_cgroup):
    serve(guest, prefix=f"{CONFINE} set_rcvlowat {new_cgroup(guest, 'one')}")
    expect(by_rdma(), guest, guest,
           prefix=f"{CONFINE} set_rcvlowat {new_cgroup(guest, 'other')}")


# Landlock has had rules for ports since Linux 6.7.
@pytest.mark.configs("6.12-rxe", "newest-rxe")
@pytest.mark.slow
def test_landlock(guest):
    allowed = f"{CONFINE} allow_ports {PORT},{PORT + 1},{PORT + 2}"
    denied = f"{CONFINE} allow_ports {PORT + 3}"
    binds = guest.run(f"{denied} {command('bind', addresses_of(guest))}")
    assert binds.stdout.split() == ["EACCES"] * 6
    # The service's port needs no rule.
    serve(guest, prefix=allowed)
    expect(by_rdma(), guest, guest, prefix=allowed)
    expect(all_fail("EACCES"), guest, guest, prefix=denied)
