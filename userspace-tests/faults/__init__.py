# SPDX-License-Identifier: GPL-2.0
"""Faults, and the checked traffic that runs under them."""

import pytest

pytest.register_assert_rewrite("faults.load", "faults.local",
                               "faults.network")
