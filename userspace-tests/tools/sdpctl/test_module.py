# SPDX-License-Identifier: GPL-2.0
"""sdpctl links, holders and --version."""

import json
import os

import pytest

from support.sdpctl import Tree, build
from support.tools import SDPCTL, with_module
from support.transfers import PEER, PORT
from testbed import host

VERSION = (host.ROOT / "VERSION").read_text().strip()
MODULE = "sys/module/ib_sdp"
ATTACHED = "7 192.0.2.1 192.0.2.2 80 50000 attached peer ib mlx5_0 1 31 " \
    "7200000 0 0.2.0"
FREE = "9 2001:db8::1 2001:db8::2 0 0 free local roce rxe0 1 63 130000 4100 " \
    "10.0.1 later"
DIALLING = "12 192.0.2.1 192.0.2.3 0 0 dialling - - - 0 31 8 0 -"

setup_module = build


@pytest.fixture
def tree(tmp_path):
    tree = Tree(tmp_path)
    tree.write("proc/net", sdp="")
    tree.write(MODULE, initstate="live", version=VERSION, srcversion="AA",
               refcnt=0)
    return tree


def set_links(tree, *rows):
    tree.write("proc/net", sdplinks="\n".join(("titles", *rows)))


def link_to(address, version):
    return f"1 192.0.2.1 {address} 0 0 free local ib mlx5_0 1 31 9 9 {version}"


def test_links(tree):
    set_links(tree, ATTACHED, FREE, DIALLING)
    lines = tree.run("links").stdout.splitlines()
    assert [" ".join(line.split()) for line in lines] == [
        "Link State Local Peer Device Age Idle Version",
        "7 attached 192.0.2.1:80 192.0.2.2:50000 mlx5_0/1 2h - 0.2.0",
        "9 free 2001:db8::1 2001:db8::2 rxe0/1 2m 4s 10.0.1",
        "12 dialling 192.0.2.1 192.0.2.3 - 0s - -"]
    assert tree.run("links -H").stdout.split()[0] == "7"

    attached, free, dialling = tree.json("links")["links"]
    assert attached == {
        "link": 7, "state": "attached", "local_address": "192.0.2.1",
        "local_port": 80, "peer_address": "192.0.2.2", "peer_port": 50000,
        "owner": "peer", "transport": "ib", "device": "mlx5_0",
        "device_port": 1, "depth": 31, "age_ms": 7200000, "idle_ms": None,
        "peer_version": "0.2.0"}
    assert (free["idle_ms"], free["local_port"]) == (4100, None)
    assert dialling["device"] is dialling["peer_version"] is None


def test_many_links(tree):
    set_links(tree, *(link_to(f"2001:db8::{n:x}", "0.2.0")
                      for n in range(1, 20001)))
    assert len(tree.run("links -H").stdout.splitlines()) == 20000
    assert len(tree.json("links")["links"]) == 20000
    assert tree.json("--version")["peers"][0]["count"] == 20000


@pytest.mark.parametrize("row", [ATTACHED.rpartition(" ")[0],
                                 ATTACHED.replace(" 31 ", " 3x ")])
def test_table_that_is_not_understood(tree, row):
    set_links(tree, FREE, row)
    result = tree.run("links", 1)
    assert "sdplinks:3: unknown format" in result.stderr and not result.stdout


def test_module_without_a_table(tree):
    assert "sdpctl --version" in tree.run("links", 1).stderr


def install(tree, folder="updates", **info):
    """An object file that has only what modinfo reads."""
    release = os.uname().release
    path = tree.root / "lib/modules" / release / folder / "ib_sdp.ko"
    path.parent.mkdir(parents=True)
    text = "".join(f"{key}={value}\\0" for key, value in info.items())
    source = tree.root / "module.c"
    source.write_text('char info[] __attribute__((section(".modinfo"))) = '
                      f'"{text}license=GPL";\n')
    host.run("cc", "-c", "-o", path, source)
    host.run("/sbin/depmod", "-b", tree.root, release)
    return path


def mismatches(tree):
    """Those of --version, which check must have too."""
    def lines(report):
        return ["{check}: {message} | {fix}".format(**finding)
                for finding in report["findings"] if finding["status"] != "ok"]

    found = lines(tree.json("--version"))
    assert set(found) <= set(lines(tree.json("check", 1)))
    return found


def test_versions_that_agree(tree):
    install(tree, version=VERSION, srcversion="AA")
    set_links(tree, link_to("192.0.2.2", VERSION), DIALLING)
    assert tree.run("--version").stdout.splitlines() == [
        f"sdpctl {VERSION}", f"Loaded module:    {VERSION}",
        f"Installed module: {VERSION}",
        f"Peers' modules:   {VERSION} on 192.0.2.2"]
    report = json.loads(tree.run("--json --version").stdout)
    assert report["sdpctl"] == VERSION
    assert report["loaded"] == report["installed"] == {
        "version": VERSION, "srcversion": "AA"}
    assert not mismatches(tree)


@pytest.mark.parametrize("info, message", [
    ({"version": "9.0.0"}, f"9.0.0 is installed, but {VERSION} is still"),
    ({}, f"0.1 is installed, but {VERSION} is still"),
    ({"version": VERSION, "srcversion": "BB"}, "built from other source"),
])
def test_reload_that_is_due(tree, info, message):
    install(tree, **info)
    [line] = mismatches(tree)
    assert message in line and "sdpctl holders" in line
    assert "modprobe -r ib_sdp" in tree.run("--version").stdout


def test_installed_module_is_the_one_that_modprobe_prefers(tree):
    install(tree, "kernel/net", version="1.0.0")
    install(tree, "updates", version="2.0.0")
    assert tree.json("--version")["installed"]["version"] == "2.0.0"


def test_installed_module_that_is_damaged(tree):
    install(tree, version=VERSION).write_text("no object")
    [line] = mismatches(tree)
    assert line.startswith("installed: no ib_sdp is installed for Linux")


def test_nothing_loaded_or_installed(tmp_path):
    result = Tree(tmp_path).run("--version")
    assert (result.stdout.count(" none\n"), result.stderr) == (2, "")


def test_peers_of_other_versions(tree):
    set_links(tree, link_to("192.0.2.10", "0.1.9"), link_to("::2", "10.0.0"),
              *[link_to("192.0.2.9", "0.1.9")] * 2)
    older, newer = mismatches(tree)
    assert "0.1.9 runs on 192.0.2.9 and 1 more" in older
    assert "upgrade there" in older and "upgrade this host" in newer


def add_process(tree, pid, name, inodes, cgroup="/", namespace=1):
    """Sockets from inode 100 on are SDP's, by their fdinfo."""
    tree.write(f"proc/{pid}", comm=name, cgroup=f"0::{cgroup}")
    tree.link(f"proc/{pid}/ns/net", f"net:[{namespace}]")
    tree.link(f"proc/{pid}/fd/0", "/dev/null")
    for fd, inode in enumerate(inodes, 3):
        tree.link(f"proc/{pid}/fd/{fd}", f"socket:[{inode}]")
        tree.write(f"proc/{pid}/fdinfo", **{
            str(fd): "pos:\t0" + "\nsdp_policy:\tboth" * (inode >= 100)})


def test_holders(tree):
    assert tree.run("holders").stdout == "Nothing holds ib_sdp.\n"
    add_process(tree, 1, "systemd", [100], "/init.scope")
    add_process(tree, 20, "web", [100, 101, 101, 5],
                "/system.slice/web.service/worker")
    add_process(tree, 9, "plain", [6])
    add_process(tree, 300, "a\n\x1b[2J", [7], namespace=2)
    tree.write("proc/300/net", sdp="titles\n0: 00000000:0050 00000000:0000 0 "
               "7 00000002:00000000 0A both")
    tree.write(MODULE, refcnt=5)
    assert tree.json("holders") == {
        "loaded": True, "references": 5, "cgroups": [], "unaccepted": 2,
        "unexplained": 0, "processes": [
            {"pid": 1, "name": "systemd", "unit": "init.scope", "sockets": 1},
            {"pid": 20, "name": "web", "unit": "web.service", "sockets": 2},
            {"pid": 300, "name": "a\n\x1b[2J", "unit": None, "sockets": 1}]}
    text = tree.run("holders").stdout
    assert ".socket units" in text and "\x1b" not in text
    assert "unexplained" not in text

    tree.write(MODULE, refcnt=8)
    assert "unexplained: 3." in tree.run("holders").stdout


def test_holders_without_the_module(tmp_path):
    assert Tree(tmp_path).run("holders").stdout == "ib_sdp is not loaded.\n"


def sdpctl(guest, command, **options):
    return json.loads(guest.run(f"{SDPCTL} -j {command}", **options).stdout)


@with_module
def test_real_links_and_holders(guest):
    server = guest.start(f"{PEER} hold {guest.address} {PORT}")
    server.wait_for_output("holding")
    # It is in no table, and in another namespace.
    idle = guest.start("exec unshare --net python3 -ESc 'import _socket, time;"
                       "s = _socket.socket(27); print(1, flush=True);"
                       "time.sleep(999)'").wait_for_output("1")
    waiting = guest.start(f"exec socat -u TCP:{guest.address}:{PORT + 1},"
                          "forever,interval=0.1 -")
    lazy = guest.start(f"{PEER} hold_listeners {guest.address} {PORT + 1} 1 "
                       "both")
    guest.wait_for(f"{SDPCTL} -j holders | grep -q 'unaccepted.:1'")

    # A reference of an earlier test may be slow to go.
    guest.wait_for("grep -qx 6 /sys/module/ib_sdp/refcnt")
    report = sdpctl(guest, "holders")
    assert {each["pid"]: each["sockets"] for each in report["processes"]} == {
        server.pid: 3, idle.pid: 1, lazy.pid: 1}
    assert (report["references"], report["unexplained"]) == (6, 0)
    assert waiting.status is None
    assert "as root" in guest.run(f"{SDPCTL} holders", user=True).stdout

    assert [link["peer_version"] for link in sdpctl(guest, "links")["links"]
            if PORT in (link["local_port"], link["peer_port"])
            ] == [VERSION] * 2
    assert sdpctl(guest, "--version")["loaded"]["version"] == VERSION


@with_module
def test_adopted_cgroup_is_a_holder(guest):
    group = "/sys/fs/cgroup/held"
    guest.run("mountpoint -q /sys/fs/cgroup || "
              "mount -t cgroup2 none /sys/fs/cgroup\n"
              f"mkdir {group}; {SDPCTL} adopt {group}")
    guest.wait_for("grep -qx 1 /sys/module/ib_sdp/refcnt")
    report = sdpctl(guest, "holders")
    assert (report["cgroups"], report["unexplained"]) == ([group], 0)
    assert f"\n  {group}\n" in guest.run(f"{SDPCTL} holders").stdout
    guest.run(f"{SDPCTL} adopt --undo {group}; rmdir {group}")
    guest.wait_for(f"{SDPCTL} holders | grep -qx 'Nothing holds ib_sdp.'")
