# SPDX-License-Identifier: GPL-2.0
"""Every fault that needs one guest."""

import pytest

from . import local
from .load import check_no_leak, check_nothing_held


@pytest.mark.parametrize("fault", local.PLAIN)
def test_fault(guest, fault):
    fault(guest)
    check_nothing_held(guest)


@pytest.mark.configs("debug-rxe", "debug-siw")
@pytest.mark.parametrize("fault", local.INJECTED)
def test_injected_fault(guest, fault):
    fault(guest)
    check_nothing_held(guest)


@pytest.mark.configs("debug-rxe", "debug-siw")
def test_fault_of_one_device(guest):
    local.ONLY_ON[guest.device](guest)
    check_nothing_held(guest)


@pytest.mark.configs("debug-rxe", "debug-siw")
@pytest.mark.spoils_guest
def test_no_memory_leak(guest):
    """This runs last, and so sees what the faults before it have leaked."""
    check_no_leak(guest)
