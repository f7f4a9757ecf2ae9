# SPDX-License-Identifier: GPL-2.0
"""Where the time went: by group on the terminal, and in detail in a file.

A test may record the properties "subject", which is otherwise its file, and
"seconds", if what it reports on has run in a batch with others.

PYTEST_DONT_REWRITE
"""

import os
import re
from collections import Counter, defaultdict

import pytest

from testbed import host
from .groups import group_of

DETAILS = host.BUILD / "times.txt"
BOOTS = "(boots and module builds)"
BOOT_SECONDS = pytest.StashKey[float]()
CPU_SO_FAR = pytest.StashKey[float]()


def cpu_since_last_call(config):
    """A guest's share counts when it stops, which is within its group."""
    before = config.stash.get(CPU_SO_FAR, 0)
    config.stash[CPU_SO_FAR] = sum(os.times()[:4])
    return config.stash[CPU_SO_FAR] - before


@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_makereport(item, call):
    report = (yield).get_result()
    recorded = dict(item.user_properties)
    boot = item.stash.get(BOOT_SECONDS, 0)
    item.stash[BOOT_SECONDS] = 0
    report.spent = {
        "group": group_of(item), "boot": boot, "wall": call.duration - boot,
        "subject": recorded.get("subject", item.nodeid.partition("::")[0]),
        "cpu": cpu_since_last_call(item.config)}
    report.duration = call.duration - boot
    if "seconds" in recorded:
        report.duration = recorded["seconds"] if call.when == "call" else 0


class Times:
    def __init__(self):
        self.cpu = Counter()
        self.subjects = defaultdict(Counter)
        self.tests = defaultdict(Counter)

    def pytest_runtest_logreport(self, report):
        # The report of a crashed process has none.
        spent = getattr(report, "spent", None)
        if spent:
            group, subject = spent["group"], spent["subject"]
            name = re.sub(r"^.*?::|@[^]]*$", "", report.nodeid)
            self.cpu[group] += spent["cpu"]
            self.subjects[group][BOOTS] += spent["boot"]
            self.subjects[group][subject] += spent["wall"]
            self.tests[group, subject][name] += report.duration

    def details(self, group):
        for subject, seconds in self.subjects[group].most_common():
            yield f"{seconds:15.1f}    {subject}"
            for name, seconds in self.tests[group, subject].most_common():
                yield f"{seconds:23.3f}    {name}"

    def pytest_terminal_summary(self, terminalreporter):
        if not self.subjects:
            return
        terminalreporter.section(f"seconds by group; more in {DETAILS}")
        lines = []
        for group, subjects in sorted(self.subjects.items(),
                                      key=lambda pair: -pair[1].total()):
            line = (f"{subjects.total():7.0f}    {group} (boots "
                    f"{subjects[BOOTS]:.0f}, CPU {self.cpu[group]:.0f})")
            terminalreporter.line(line)
            lines += [line, *self.details(group)]
        DETAILS.parent.mkdir(exist_ok=True)
        DETAILS.write_text("\n".join(lines) + "\n")


def pytest_configure(config):
    if not hasattr(config, "workerinput"):
        config.pluginmanager.register(Times())
