# SPDX-License-Identifier: GPL-2.0
"""Under every fault, `both` connections keep changing their path."""

import pytest

from .load import switching


@pytest.fixture(autouse=True)
def switches(guests):
    with switching(*guests):
        yield
