# SPDX-License-Identifier: GPL-2.0
"""sdp(7) names all that the module shows, and gives the true defaults."""

import re

from testbed.host import ROOT
from support.tools import with_module

PAGE = (ROOT / "Documentation/man/sdp.rst").read_text()
NAMED = set(re.findall(r"``(\w+)``", PAGE))


@with_module
def test_counters_and_columns(guest):
    names = {re.sub("^(fallback|link_loss)_", "", name)
             for name in guest.stats()}
    names.update(guest.run("head -n 1 /proc/net/sdp").stdout.split())
    assert names - NAMED == set()


@with_module
def test_sysctls(guest):
    # A new namespace has the defaults that the test bed changes in the first.
    read = "sh -c 'cd /proc/sys/net/sdp; grep ^ *'"
    lines = guest.run(f"{read}; unshare --net {read}").stdout.splitlines()
    actual = dict(line.split(":", 1) for line in lines)
    stated = dict(re.findall(r"^``(\w+)`` \(default: `*([^;)`]+)", PAGE,
                             re.MULTILINE))
    assert stated.keys() == actual.keys()
    for name, value in stated.items():
        assert value in (actual[name], "an eighth of the memory"), name
