# SPDX-License-Identifier: GPL-2.0
"""What all of sdpctl's commands share: help, and bad command lines."""

import pytest

from sdpctl_support import Tree, build
from testbed import host

COMMANDS = ("sockets", "stats")

setup_module = build


@pytest.fixture
def tree(tmp_path):
    return Tree(tmp_path)


@pytest.mark.parametrize("command", COMMANDS)
def test_help_and_version(tree, command):
    assert f"\n  {command} " in tree.run("--help").stdout
    text = tree.run(f"{command} --help").stdout
    assert text.startswith(f"Usage: sdpctl {command} ") and "--json" in text
    assert max(map(len, text.splitlines())) < 80
    version = f"sdpctl {(host.ROOT / 'VERSION').read_text()}"
    assert tree.run(f"{command} --version").stdout == version


@pytest.mark.parametrize("arguments, message", [
    ("--walk", 'no option "--walk"'),
    ("--json run true", "run has no --json"),
    ("sockets --fast", "--fast"),
    ("sockets now", 'unexpected argument "now"'),
    ("stats --interval", "requires an argument"),
    *((f"stats -i {value}", "expected seconds from 0.01")
      for value in ("0", "-1", "nan", "inf", "1,5", "1m")),
    *((f"stats -c {value}", "expected a whole number")
      for value in ("0", "1.5", "9" * 30)),
    ("--json stats --prometheus", "goes with no other option"),
])
def test_bad_command_line(tree, arguments, message):
    result = tree.run(arguments, 2)
    assert result.stderr.startswith("sdpctl: ") and not result.stdout
    assert message in result.stderr and '--help".' in result.stderr


@pytest.mark.parametrize("arguments", ["sockets", "stats"])
def test_without_the_module(tree, arguments):
    assert "modprobe ib_sdp" in tree.run(arguments, 1).stderr
