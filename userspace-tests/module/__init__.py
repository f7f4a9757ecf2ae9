# SPDX-License-Identifier: GPL-2.0
"""The module as an administrator meets it."""

import pytest

pytest.register_assert_rewrite("module.pairings")
