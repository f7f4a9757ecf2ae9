# SPDX-License-Identifier: GPL-2.0
"""Prints "N passed, N failed" as the last line."""

from collections import Counter

import pytest


@pytest.fixture
def count_cases(record_property):
    """Call with (passed, failed) if one test runs a suite of many cases."""
    return lambda passed, failed: record_property("cases", (passed, failed))


class Tally:
    def __init__(self):
        self.passed = Counter()
        self.failed = Counter()

    def pytest_collectreport(self, report):
        if not report.passed:
            self.failed[report.nodeid] = 1

    def pytest_runtest_logreport(self, report):
        test = report.nodeid
        if report.when == "call":
            self.passed[test], self.failed[test] = dict(
                report.user_properties).get("cases", (1, 0))
        if not report.passed and not self.failed[test]:
            self.passed[test] = max(self.passed[test] - 1, 0)
            self.failed[test] = 1

    def pytest_sessionfinish(self, session):
        if self.failed.total() and not session.exitstatus:
            session.exitstatus = pytest.ExitCode.TESTS_FAILED

    def pytest_unconfigure(self):
        print(f"{self.passed.total()} passed, {self.failed.total()} failed")


def pytest_sessionstart(session):
    session.config.pluginmanager.register(Tally())
