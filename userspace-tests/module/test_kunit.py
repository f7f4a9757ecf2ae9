# SPDX-License-Identifier: GPL-2.0
"""The KUnit suites, each case of which counts as a test."""

import re

import pytest


@pytest.mark.configs("debug-rxe")
def test_kunit(guest, count_cases):
    results = guest.run("insmod /share/ib_sdp_test.ko\n"
                        "cat /sys/kernel/debug/kunit/sdp_*/results\n"
                        "rmmod ib_sdp_test", timeout=600).stdout
    planned = sum(map(int, re.findall(r"^ {4}1\.\.(\d+)", results, re.M)))
    passed = len(re.findall(r"^ {4}ok \d+ (?!.*# SKIP)", results, re.M))
    count_cases(passed, planned - passed)
    assert 0 < passed == planned and "not ok" not in results, results
