# SPDX-License-Identifier: GPL-2.0
"""Tests that share a boot form a group, which one process runs in one go.

PYTEST_DONT_REWRITE
"""

from dataclasses import fields
from fnmatch import fnmatch

import pytest

# Tests that need no guest. Any process takes them, one at a time.
HOST = "host"
# With the short groups last, the processes finish together.
LONGEST_FIRST = ("packages", "*+packages", "debug+pair", "debug-rxe",
                 "debug-*+faults", "6.12-rxe+pair", "6.12-rxe", "debug-*",
                 "*-ib", "*-rxe", "*-*", "*")


def config_of(item):
    params = item.callspec.params if hasattr(item, "callspec") else {}
    return params.get("guest_config")


def name_of(config):
    """As in "6.12-rxe+pair": the guest, and the options that it sets."""
    words = [str(config)]
    for field in fields(config):
        value = getattr(config, field.name)
        if field.name not in ("kernel", "device") and value != field.default:
            words.append(field.name if isinstance(value, tuple)
                         or value is True else f"{field.name}={value}")
    return "+".join(words)


def group_of(item):
    if marker := item.get_closest_marker("xdist_group"):
        return marker.args[0]
    config = config_of(item)
    if not config:
        return HOST
    # Four debug guests at once would starve each other into time-outs.
    if config.kernel == "debug" and config.pair:
        return "debug+pair"
    # All the faults take as long as the rest, and end in their own leak check.
    apart = (item.get_closest_marker("faults") and config.kernel == "debug"
             and not item.config.getoption("quick"))
    return name_of(config) + ("+faults" if apart else "")


def order(item):
    group = group_of(item)
    rank = [fnmatch(group, pattern) for pattern in LONGEST_FIRST].index(True)
    return (rank, group == HOST, group, repr(config_of(item)),
            bool(item.get_closest_marker("spoils_guest")))


# xdist reads the marker in the same hook.
@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        if group_of(item) != HOST:
            item.add_marker(pytest.mark.xdist_group(group_of(item)))
    items.sort(key=order)
