# SPDX-License-Identifier: GPL-2.0
"""Guests for tests.

A test that takes the fixture `guest` (a testbed.guest.Guest) or `pair` (two of
them on a wire) runs once on each of CONFIGS, with the module loaded. A marker
chooses other configurations, and options of testbed.boot.Config:

    @pytest.mark.configs("6.12-rxe", "debug-none", packages=("nginx",))

Tests share guests. After each, its jobs are killed, its set_sysctl() calls are
undone and the kernel's log is checked. Guests are replaced after a failure,
and after a test marked `spoils_guest`.
"""

import socket
import time
from contextlib import ExitStack

import pytest

from plugins.groups import group_of
from plugins.times import BOOT_SECONDS
from testbed import host
from testbed.boot import Config, boot

# Or pytest 8 would replace this module with our folder of the same name.
socket.__path__ = []

pytest.register_assert_rewrite("support")
pytest_plugins = ("plugins.choice", "plugins.groups", "plugins.tally",
                  "plugins.times")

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


POOL = pytest.StashKey[Pool]()


def pytest_configure(config):
    config.stash[POOL] = Pool()
    config.add_cleanup(config.stash[POOL].close)


@pytest.fixture
def uncaptured(pytestconfig):
    """A context manager that lets a long step's progress be seen."""
    manager = pytestconfig.pluginmanager.getplugin("capturemanager")
    return manager.global_and_fixture_disabled


@pytest.fixture
def guests(request, guest_config, uncaptured):
    pool, start = request.config.stash[POOL], time.monotonic()
    with uncaptured():
        guests = pool.get(guest_config)
    request.node.stash[BOOT_SECONDS] = time.monotonic() - start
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


def pytest_generate_tests(metafunc):
    if "guest_config" not in metafunc.fixturenames:
        return
    marker = (metafunc.definition.get_closest_marker("configs")
              or pytest.mark.configs)
    configs = [Config(*name.split("-"), pair="pair" in metafunc.fixturenames,
                      **marker.kwargs) for name in marker.args or CONFIGS]
    metafunc.parametrize("guest_config", configs, ids=str)


@pytest.hookimpl(trylast=True)
def pytest_runtest_teardown(item, nextitem):
    if not nextitem or group_of(nextitem) != group_of(item):
        item.config.stash[POOL].close()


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
