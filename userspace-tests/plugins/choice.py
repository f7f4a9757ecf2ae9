# SPDX-License-Identifier: GPL-2.0
"""Choosing tests by the markers that pytest.ini lists."""

import pytest

from .groups import config_of

MARKED_FOLDERS = ("apps", "faults", "packages", "soak")


def pytest_addoption(parser):
    parser.addoption("--quick", action="store_true",
                     help="leave out what the markers slow and quick_on say")


def pytest_itemcollected(item):
    if item.path.parent.name in MARKED_FOLDERS:
        item.add_marker(item.path.parent.name)


def is_slow(item):
    guest = str(config_of(item))
    return (any(not marker.args or guest in marker.args
                for marker in item.iter_markers("slow"))
            or any(guest not in marker.args
                   for marker in item.iter_markers("quick_on")))


@pytest.hookimpl(trylast=True)
def pytest_collection_modifyitems(config, items):
    if config.getoption("quick"):
        config.hook.pytest_deselected(items=list(filter(is_slow, items)))
        items[:] = [item for item in items if not is_slow(item)]
