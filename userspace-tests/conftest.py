# SPDX-License-Identifier: GPL-2.0
"""Guests for tests, and the closing count.

A test that takes the fixture `guest` (a testbed.guest.Guest) or `pair` (two of
them on a wire) runs once on each of CONFIGS, with the module loaded. A marker
chooses other configurations, and options of testbed.boot.Config:

    @pytest.mark.configs("6.12-rxe", "debug-none", packages=("nginx",))

Tests share guests. After each, its jobs are killed, its set_sysctl() calls are
undone and the kernel's log is checked. Guests are replaced after a failure,
and after a test marked `spoils_guest`.

--quick leaves out what is marked `slow`, on the configurations that the marker
names or else on all.
"""

import zlib
from collections import Counter
from contextlib import ExitStack

import pytest

from testbed import host
from testbed.boot import Config, boot

pytest.register_assert_rewrite("transfers")

CONFIGS = ("6.1-rxe", "6.12-rxe", "debug-rxe", "debug-siw")
FAILED = pytest.StashKey[bool]()


class Pool:
    """Keeps the guests of one configuration running."""

    def __init__(self):
        self.stack = ExitStack()
        self.config = None
        self.guests = []
        self.boot_errors = {}

    def get(self, config):
        if config in self.boot_errors:
            pytest.fail(self.boot_errors[config], pytrace=False)
        if config != self.config:
            self.close()
            try:
                self.guests = self.stack.enter_context(boot(config))
            except host.Error as error:
                self.boot_errors[config] = str(error)
                return self.get(config)
            self.config = config
        return self.guests

    def close(self):
        self.stack.close()
        self.config = None


@pytest.fixture(scope="session")
def pool():
    pool = Pool()
    yield pool
    pool.close()


@pytest.fixture
def uncaptured(pytestconfig):
    """A context manager that lets a long step's progress be seen."""
    manager = pytestconfig.pluginmanager.getplugin("capturemanager")
    return manager.global_and_fixture_disabled


@pytest.fixture
def guests(request, guest_config, pool, uncaptured):
    with uncaptured():
        guests = pool.get(guest_config)
    yield guests
    reusable = False
    try:
        for guest in guests:
            if guest.qemu.alive():
                guest.tidy()
            # A test may have stopped a guest, but none may die by itself.
            if guest.share.exists():
                guest.check_kernel()
        reusable = not (request.node.stash.get(FAILED, False)
                        or request.node.get_closest_marker("spoils_guest"))
    finally:
        if not reusable or not all(guest.qemu.alive() for guest in guests):
            pool.close()


@pytest.fixture
def guest(guests):
    return guests[0]


@pytest.fixture
def pair(guests):
    return guests


@pytest.fixture
def count_cases(record_property):
    """Call with (passed, failed) if one test runs a suite of many cases."""
    return lambda passed, failed: record_property("cases", (passed, failed))


def pytest_addoption(parser):
    parser.addoption("--quick", action="store_true",
                     help="leave out the tests that are marked slow")


def pytest_generate_tests(metafunc):
    if "guest_config" not in metafunc.fixturenames:
        return
    marker = (metafunc.definition.get_closest_marker("configs")
              or pytest.mark.configs)
    configs = [Config(*name.split("-"), pair="pair" in metafunc.fixturenames,
                      **marker.kwargs) for name in marker.args or CONFIGS]
    # One process runs all tests of a configuration, so that they share a boot.
    metafunc.parametrize("guest_config", [
        pytest.param(config, id=str(config), marks=pytest.mark.xdist_group(
            f"{zlib.crc32(repr(config).encode()):08x}"))
        for config in configs])


def config_of(item):
    params = item.callspec.params if hasattr(item, "callspec") else {}
    return params.get("guest_config")


def is_slow(item):
    return any(not marker.args or str(config_of(item)) in marker.args
               for marker in item.iter_markers("slow"))


def pytest_collection_modifyitems(config, items):
    """Boot each configuration once. The debug ones go first, lint last."""
    def order(item):
        guests = config_of(item)
        if not guests:
            return (2,)
        return (guests.kernel != "debug", guests,
                bool(item.get_closest_marker("spoils_guest")))

    if config.getoption("quick"):
        config.hook.pytest_deselected(items=list(filter(is_slow, items)))
        items[:] = [item for item in items if not is_slow(item)]
    items.sort(key=order)


@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_makereport(item):
    report = (yield).get_result()
    if report.skipped:
        report.outcome = "failed"
        report.longrepr = f"A skip counts as a failure: {report.longrepr}"
    if report.failed:
        item.stash[FAILED] = True
        for guest in (item.funcargs or {}).get("guests", []):
            report.sections.append(("Console log", str(guest.console)))


class Tally:
    """Prints "N passed, N failed" as the last line."""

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
