# SPDX-License-Identifier: GPL-2.0
"""sdpctl enable and disable against a made-up systemd, which cannot adopt.

apps/test_systemd.py has the real one.
"""

import json
import subprocess
import sys
from pathlib import Path

import pytest

from support import tools
from support.sdpctl import Tree
from support.tools import LIBSDP, SDPCTL, STATIC

MIB = 1 << 20
FOLDER = "/etc/systemd/system/web.service.d"
EARLY, LATE, VARIABLES = (f"{FOLDER}/{name}" for name in (
    "50-sdpctl.conf", "zz-sdpctl.conf", "zz-sdpctl.env"))

setup_module = tools.build


def command(program, *words, flags=()):
    return [[str(program), [str(program), *words], flags]]


class Systemd(Tree):
    def __init__(self, root):
        super().__init__(root)
        self.units = {}
        self.write("proc/net", sdp="")
        self.write("bin", busctl=f"#!/bin/sh\nexec {sys.executable} -S "
                   f"'{Path(__file__).with_name('busctl.py')}' \"$@\"")
        (root / "bin/busctl").chmod(0o755)
        self.environment["PATH"] = str(root / "bin")
        for folder in "run/systemd/system", "etc/systemd/system":
            (root / folder).mkdir(parents=True)
        self.add("web.service")

    def add(self, name, **facts):
        self.units[name] = {
            "LoadState": "loaded", "ExecStartEx": command("/bin/cat"),
            "LimitMEMLOCK": 8 * MIB, "LimitMEMLOCKSoft": 8 * MIB, **facts}
        self.write("", **{"units.json": json.dumps(self.units)})

    def files(self):
        return {f"/{path.relative_to(self.root)}": path.read_text()
                for path in self.root.glob("etc/systemd/system/*/*")}

    def lines(self, path):
        """Enable web.service, and return the settings in one of its files."""
        self.run("enable web")
        return [line for line in self.files()[path].splitlines()
                if line[0] not in "#["]

    def refusal(self, arguments):
        before = self.files()
        result = self.run(arguments, 1)
        assert self.files() == before and not result.stdout
        assert result.stderr.count("\n") == 1
        return result.stderr


@pytest.fixture
def systemd(tmp_path):
    return Systemd(tmp_path)


def test_enable_twice_and_disable_twice(systemd):
    dry = systemd.run("enable --dry-run web").stdout
    assert not systemd.files()
    assert systemd.lines(EARLY) == [f"Environment=LD_PRELOAD={LIBSDP}",
                                    "LimitMEMLOCK=256M"]
    assert f"# {EARLY}\n{systemd.files()[EARLY]}" in dry
    assert systemd.json("enable web.service") == {
        "dry_run": False, "restart": [], "restart_command": None,
        "units": [{"unit": "web.service", "method": "preload", "notes": [],
                   "changed": False, "files": systemd.files()}]}
    assert systemd.json("enable")["units"] == [
        {"unit": "web.service", "method": "preload", "running": [],
         "restart": []}]

    assert "would be disabled" in systemd.run("disable -n web").stdout
    for outcome in "disabled\nNo restart is needed.", "already disabled":
        assert systemd.run("disable web").stdout == (
            f"web.service: SDP {outcome}\n")
    assert not list(systemd.root.glob("etc/systemd/system/*"))
    assert (systemd.root / "reloads").read_text() == ".."


@pytest.mark.parametrize("name", [
    "", "..", "../web", "/etc/web.service", "web;id", "$(id)", "we b", "web*",
    "web\nExecStart=x", "--now", "@web", "%n", "é", "w" * 250, "web.timer"])
def test_bad_name(systemd, name):
    result = subprocess.run([SDPCTL, "enable", "--", "web", name], text=True,
                            env=systemd.environment, capture_output=True)
    assert result.returncode == 2 and result.stderr.count("\n") == 2
    assert not systemd.files()


def test_names(systemd):
    systemd.add("php8.2-fpm.service")
    systemd.add("alias.service", Id="web.service")
    systemd.add(r"db@a\x2db.service", ActiveState="active")
    systemd.add("db.service", ExecStartEx=command("/bin/true"),
                ConsistsOf=[r"db@a\x2db.service", "db.timer"])
    answer = systemd.json("enable php8.2-fpm alias web db")
    assert [each["unit"] for each in answer["units"]] == [
        "php8.2-fpm.service", "web.service", r"db@a\x2db.service"]
    assert answer["restart_command"] == (
        r"systemctl restart 'db@a\x2db.service'")

    # A part that has stopped, and a unit whose package has gone.
    systemd.add("db.service", ExecStartEx=command("/bin/true"))
    systemd.add("web.service", LoadState="not-found")
    systemd.run("disable db web php8.2-fpm")
    assert not systemd.files()


def test_template_and_instances(systemd):
    systemd.add("db@sdpctlinstance.service")
    systemd.add("db@1.service", ActiveState="active")
    systemd.add("db@2.service", Environment=["LD_PRELOAD=own.so"])
    systemd.write("etc/systemd/system/db@2.service.d", **{"own.conf": ""})
    before = systemd.files()
    answer = systemd.json("enable db@")
    assert answer["restart"] == ["db@1.service"]
    assert [(each["unit"], "own.so" in str(each["files"]))
            for each in answer["units"]] == [
        ("db@.service", False), ("db@2.service", True)]
    assert "db@.service; disable that" in systemd.refusal("disable db@1")
    systemd.run("disable db@")
    assert systemd.files() == before


def test_disable_tells_of_a_preload_that_is_not_its_own(systemd):
    systemd.add("web.service", Environment=["LD_PRELOAD=libsdp.so"])
    assert "still preloads libsdp.so" in systemd.run("disable web").stderr


@pytest.mark.parametrize("facts, cause", [
    ({"LoadState": "not-found"}, "no unit bad.service"),
    ({"LoadState": "masked"}, "masked"),
    ({"Transient": True}, "transient"),
    ({"ExecStartEx": command("/bin/true")}, "such as bad@INSTANCE"),
    ({"RootDirectory": "/nowhere"}, f"RootDirectory= keeps the unit from "
                                    f"{LIBSDP}"),
    ({"InaccessiblePaths": [f"-{LIBSDP.parent}"]}, "InaccessiblePaths="),
    ({"UnsetEnvironment": ["LD_PRELOAD"]}, "UnsetEnvironment="),
    ({"ExecStartEx": [[str(STATIC), ["other"], []]]}, "prefix @"),
    ({"ExecStartEx": command(STATIC, flags=["new"])}, "unknown prefix"),
    ({"ExecStartEx": command(STATIC), "SystemCallFilter": [True, ["read"]]},
     "SystemCallFilter="),
])
def test_one_refusal_stops_all(systemd, facts, cause):
    systemd.add("bad.service", **facts)
    assert cause in systemd.refusal("enable web bad")


def test_files_of_others_stay(systemd):
    systemd.write(FOLDER[1:], **{"50-sdpctl.conf": "[Service]\nNice=1"})
    before = systemd.files()
    assert "not written by sdpctl" in systemd.refusal("enable web")
    systemd.run("disable web")
    assert systemd.files() == before


def test_without_systemd(systemd):
    (systemd.root / "run/systemd/system").rmdir()
    assert "systemd is not running" in systemd.refusal("enable web")


@pytest.mark.parametrize("soft, hard, lines", [
    (0, 2**64 - 1, ["LimitMEMLOCK=256M:infinity"]),
    (256 * MIB, 257 * MIB, ["LimitMEMLOCK=256M:257M"]),
    (257 * MIB, 257 * MIB, []), (2**64 - 1, 2**64 - 1, [])])
def test_limit_is_never_lowered(systemd, soft, hard, lines):
    systemd.add("web.service", LimitMEMLOCKSoft=soft, LimitMEMLOCK=hard)
    assert systemd.lines(EARLY)[1:] == lines


@pytest.mark.parametrize("text, own", [
    ("", "unit.so:"),
    ("LD_PRELOAD=", ""),
    ("LD_PRELOAD=a.so\r\n;LD_PRELOAD=b.so\r\nLD_PRELOAD_2=c", "a.so:"),
    ("LD_PRELOAD=a.so\n\t LD_PRELOAD = 'b.so c.so' ", "b.so:c.so:"),
    ("LD_PRELOAD=a\\\n.so libsdp.so\nX=\"\nLD_PRELOAD=b.so\"", "a.so:"),
    ("# it's\nLD_PRELOAD=\"/usr/\\$LIB/a.so\"\nexport LD_PRELOAD=b.so",
     r"/usr/\$LIB/a.so:"),
])
def test_own_preload_is_kept(systemd, text, own):
    systemd.write("etc/default", web=text)
    systemd.add("web.service", Environment=["LD_PRELOAD=unit.so"],
                EnvironmentFiles=[["/etc/default/w*", False],
                                  ["/etc/missing", True], [VARIABLES, True]])
    for _ in range(2):
        assert systemd.lines(VARIABLES) == [f'LD_PRELOAD="{own}{LIBSDP}"']
    assert systemd.lines(LATE) == [f"EnvironmentFile=-{VARIABLES}"]

    systemd.add("web.service")
    systemd.run("enable web")
    assert list(systemd.files()) == [EARLY]
