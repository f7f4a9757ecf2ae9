# SPDX-License-Identifier: GPL-2.0
"""A few quick faults. "make test-faults" runs them all."""

import pytest

from faults import local, wire
from faults.load import check_nothing_held


def on(config, *faults):
    """A test of each of these faults, on one guest."""
    @pytest.mark.configs(config)
    @pytest.mark.parametrize("fault", faults)
    def test(guest, fault):
        fault(guest)
        check_nothing_held(guest)

    return test


test_on_roce = on("debug-rxe", local.receiver_killed, local.buffer_unmapped)
test_on_iwarp = on("debug-siw", local.sender_killed)


@pytest.mark.configs("6.12-rxe")
def test_outage(pair):
    wire.outage(pair)


@pytest.mark.configs("6.12-rxe")
@pytest.mark.spoils_guest
@pytest.mark.slow
def test_peer_dies(pair):
    wire.peer_dies(pair)
