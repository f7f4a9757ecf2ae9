# SPDX-License-Identifier: GPL-2.0
"""Every fault that needs two guests."""

import pytest

from . import network
from .load import check_nothing_held

pytestmark = pytest.mark.configs("debug-rxe", "debug-siw")


@pytest.mark.parametrize("fault", network.SURVIVABLE)
@pytest.mark.slow
def test_fault(pair, fault):
    fault(pair)
    check_nothing_held(*pair)


@pytest.mark.configs("debug-siw")
@pytest.mark.slow
def test_buffer_reused_after_failure(pair):
    network.buffer_reused_after_failure(pair)
    check_nothing_held(*pair)


@pytest.mark.configs("6.12-rxe")
def test_outage(pair):
    network.outage(pair)


@pytest.mark.configs("6.12-rxe", "debug-rxe", "debug-siw")
@pytest.mark.quick_on("6.12-rxe")
@pytest.mark.spoils_guest
def test_peer_dies(pair):
    network.peer_dies(pair)
