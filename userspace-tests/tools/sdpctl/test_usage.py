# SPDX-License-Identifier: GPL-2.0
"""What all of sdpctl's commands share: help, and bad command lines."""

import re
import subprocess

import pytest

from support.sdpctl import Tree, build
from testbed import host

COMMANDS = ("enable", "disable", "top",
            "sockets", "links", "stats", "check", "holders", "bench", "tune")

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
    *((f"adopt {words}", "expected one of CGROUP, --self and --list")
      for words in ("", "--self a", "--list a")),
    ("adopt --undo --dry-run a", "take no such option"),
    ("sockets --fast", "--fast"),
    ("sockets now", 'unexpected argument "now"'),
    ("stats --interval", "requires an argument"),
    *((f"stats -i {value}", "expected seconds from 0.01")
      for value in ("0", "-1", "nan", "inf", "1,5", "1m")),
    *((f"stats -c {value}", "expected a whole number")
      for value in ("0", "1.5", "9" * 30)),
    ("top -i 0.01", "expected seconds from 0.1"),
    ("top --rows 0", "expected a whole number"),
    ("top --port 0", "expected a port"),
    ("check --port 5", "--port needs a host"),
    ("check -p 65536 peer", "from 1 to 65535"),
    ("bench", "give a host, or --server"),
    ("bench one two", 'unexpected argument "two"'),
    *((f"bench -s {value} peer", "expected a size from 1 to 16M")
      for value in ("0", "17M", "1.5M", "-1")),
    ("bench -t 61 peer", "to 60"),
    ("tune", "give a host"),
    ("tune -r 16 peer", "from 1 to 15"),
    ("--json stats --prometheus", "goes with no other option"),
])
def test_bad_command_line(tree, arguments, message):
    result = tree.run(arguments, 2)
    assert result.stderr.startswith("sdpctl: ") and not result.stdout
    assert message in result.stderr and '--help".' in result.stderr


@pytest.mark.parametrize("arguments", [
    "sockets", "links", "top", "stats", "bench --server", "bench peer",
    "tune peer"])
def test_without_the_module(tree, arguments):
    assert "modprobe ib_sdp" in tree.run(arguments, 1).stderr


def complete(line):
    script = (f". tools/sdpctl/completion.bash; COMP_WORDS=({line}); "
              "COMP_CWORD=$((${#COMP_WORDS[@]} - 1)); _sdpctl; "
              'echo "${COMPREPLY[@]}"')
    return subprocess.check_output(["bash", "-c", script], cwd=host.ROOT,
                                   text=True).split()


def test_completion():
    assert complete("build/sdpctl s") == ["sockets", "stats"]
    assert complete("build/sdpctl -j tune --a") == ["--apply"]
    assert complete("build/sdpctl run --policy b") == ["both"]
    assert complete("build/sdpctl bench --time ''") == []
    assert complete("build/sdpnetstat --s") == ["--sdp"]
    assert "bash" in complete("build/sdpctl run -p sdp bas")


@pytest.mark.parametrize("command", ("run", *COMMANDS))
def test_manual_has_every_option(tree, command):
    manual = (host.ROOT / "Documentation/man/sdpctl.rst").read_text()
    for short, long in re.findall(r"^  (-\w), (--[\w-]+)",
                                  tree.run(f"{command} -h").stdout, re.M):
        assert re.search(rf"``{short}``,\s+``{long}\b", manual)
