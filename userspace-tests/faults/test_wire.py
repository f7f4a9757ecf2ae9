# SPDX-License-Identifier: GPL-2.0
"""Every fault that needs two guests."""

import pytest

from . import wire
from .load import check_nothing_held

pytestmark = pytest.mark.configs("debug-rxe", "debug-siw")


@pytest.mark.parametrize("fault", wire.SURVIVABLE)
def test_fault(pair, fault):
    fault(pair)
    for guest in pair:
        check_nothing_held(guest)


@pytest.mark.configs("debug-siw")
def test_buffer_reused_after_failure(pair):
    wire.buffer_reused_after_failure(pair)
    for guest in pair:
        check_nothing_held(guest)


@pytest.mark.spoils_guest
def test_peer_dies(pair):
    wire.peer_dies(pair)
