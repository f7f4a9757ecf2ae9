# SPDX-License-Identifier: GPL-2.0
"""sdpctl stats."""

import json
import re
import subprocess

import pytest
from prometheus_client.parser import text_string_to_metric_families

from support.sdpctl import Tree, build
from support.tools import SDPCTL, with_module
from testbed.host import ROOT

COUNTERS = {
    "bcopy_tx_bytes": 1 << 30, "bcopy_rx_bytes": 0,
    "zcopy_read_tx_bytes": 0, "zcopy_read_rx_bytes": 3 << 30,
    "zcopy_write_tx_bytes": 0, "zcopy_write_rx_bytes": 0,
    "tcp_tx_bytes": 3 << 30, "tcp_rx_bytes": 1 << 30,
    "active_opens": 12, "new_thing": 2 ** 64 - 1,
    "zcopy_miss_memlock": 5, "zcopy_miss_pin": 0,
    "fallback_no_listener": 7, "fallback_policy": 0,
    "link_returns": 3, "recalled_bytes": 2048,
    "link_loss_silence": 4, "link_loss_device": 0,
    "host_buffer_bytes": 1 << 20,
}

setup_module = build


def table(counters):
    return "\n".join(f"{name:24} : {value}"
                     for name, value in counters.items())


@pytest.fixture
def tree(tmp_path):
    tree = Tree(tmp_path)
    tree.write("proc/net", sdpstats=table(COUNTERS))
    tree.write("proc/sys/net/sdp", zcopy_threshold=65536)
    return tree


def test_report(tree):
    text = " ".join(tree.run("stats").stdout.split())
    for part in ("BCopy 1.00 GiB 0 B 12%", "Read ZCopy 0 B 3.00 GiB 38%",
                 "TCP 3.00 GiB 1.00 GiB 50%",
                 "active_opens 12 connections made", f"new_thing {2**64 - 1}",
                 "host_buffer_bytes 1.00 MiB", "less than 64K are copied",
                 "5 a limit on locked memory", 'Fix: raise "ulimit -l"',
                 "7 the server does not listen for SDP",
                 "link_returns 3 links that", "recalled_bytes 2.00 KiB stream",
                 "Why links were lost 4 the peer fell silent over RDMA "
                 '(link_loss_silence) Fix: run "sdpctl check HOST"'):
        assert part in text
    assert "zcopy_miss_pin" not in text and "fallback_policy" not in text
    assert "link_loss_device" not in text


def test_zcopy_is_off(tree):
    tree.write("proc/sys/net/sdp", zcopy_threshold=0)
    assert "ZCopy is off" in tree.run("stats").stdout


def test_nothing_carried(tree):
    tree.write("proc/net", sdpstats=table(dict.fromkeys(COUNTERS, 0)))
    text = tree.run("stats").stdout
    assert text.startswith("RDMA has carried nothing") and "Why" not in text


def test_json(tree):
    stats = tree.json("stats")
    assert (stats["counters"], stats["zcopy_threshold"]) == (COUNTERS, 65536)
    assert [each["reason"] for each in stats["zcopy_misses"]] == ["memlock"]
    assert stats["fallbacks"] == [{
        "reason": "no_listener", "count": 7,
        "cause": "the server does not listen for SDP",
        "fix": 'start the server with "sdpctl run"'}]
    assert stats["link_losses"] == [{
        "reason": "silence", "count": 4,
        "cause": "the peer fell silent over RDMA",
        "fix": 'run "sdpctl check HOST"'}]


def metrics(text):
    return {(sample.name, *sample.labels.values()): (family.type, sample.value)
            for family in text_string_to_metric_families(text)
            for sample in family.samples}


def test_prometheus(tree):
    found = metrics(tree.run("stats --prometheus").stdout)
    assert len(found) == len(COUNTERS)
    assert found.items() >= {
        ("sdp_bytes_total", "zcopy_read", "rx"): ("counter", 3 << 30),
        ("sdp_tcp_tx_bytes_total",): ("counter", 3 << 30),
        ("sdp_zcopy_misses_total", "memlock"): ("counter", 5),
        ("sdp_fallbacks_total", "policy"): ("counter", 0),
        ("sdp_link_losses_total", "silence"): ("counter", 4),
        ("sdp_link_returns_total",): ("counter", 3),
        ("sdp_recalled_bytes_total",): ("counter", 2048),
        ("sdp_active_opens_total",): ("counter", 12),
        ("sdp_host_buffer_bytes",): ("gauge", 1 << 20)}.items()


def test_reasons_are_in_the_order_of_the_header():
    """sdpctl check finds a reason's words by its number."""
    header = (ROOT / "include/uapi/linux/sdp.h").read_text()
    source = (ROOT / "tools/sdpctl/common/reasons.c").read_text()
    assert ["none", *re.findall(r'{ "(\w+)"', source.partition("{ 0 }")[0])
            ] == re.findall(r"\tsdp_fallback_(\w+),", header.lower())


def test_every_cause_of_a_loss_has_words(tree: Tree) -> None:
    header = (ROOT / "include/uapi/linux/sdp.h").read_text()
    _, *causes = re.findall(r"\tsdp_loss_(\w+),", header.lower())
    tree.write("proc/net", sdpstats=table(
        {f"link_loss_{cause}": 1 for cause in causes}))
    assert causes and causes == [
        each["reason"] for each in tree.json("stats")["link_losses"]
        if each["fix"]]


def test_rates_add_up(tree):
    tree.write("proc/net", later=table(
        COUNTERS | {"bcopy_rx_bytes": 5000, "active_opens": 2}))
    with subprocess.Popen([SDPCTL, "stats", "-j", "-i", "0.01"],
                          env=tree.environment,
                          stdout=subprocess.PIPE) as program:
        lines = map(json.loads, program.stdout)
        assert not any(next(lines)["rates"].values())
        (tree.root / "proc/net/later").rename(tree.root / "proc/net/sdpstats")
        line = next(each for each in lines if any(each["rates"].values()))
        program.terminate()
    # A counter that goes back belongs to a module that was loaded anew.
    assert {name: round(rate * line["seconds"])
            for name, rate in line["rates"].items() if rate} == {
                "bcopy_rx_bytes": 5000, "active_opens": 2}


def test_rates_tell_of_losses_and_returns(tree: Tree) -> None:
    tree.write("proc/net", later=table(COUNTERS | {
        "link_loss_silence": 6, "link_loss_device": 1, "link_returns": 4}))
    with subprocess.Popen([SDPCTL, "stats", "-i", "0.01", "-c", "3000"],
                          env=tree.environment, text=True,
                          stdout=subprocess.PIPE) as program:
        program.stdout.readline()
        (tree.root / "proc/net/later").rename(tree.root / "proc/net/sdpstats")
        line = next(each for each in program.stdout if "lost" in each)
        after = program.stdout.readline()
        program.terminate()
    assert line.endswith("0  2 lost (silence)  1 lost (device)  1 regained\n")
    assert after.split() == ["0"] * 8


def test_count_of_lines(tree):
    header, *lines = tree.run("stats -i 0.01 -c 3").stdout.splitlines()
    assert "ZCopy out" in header and len(header) <= 80
    assert [line.split() for line in lines] == [["0"] * 8] * 3


@pytest.mark.parametrize("line", ["a", "a :", "a : -1", "a : 1x", 'a" : 1'])
def test_unknown_format(tree, line):
    tree.write("proc/net", sdpstats=line)
    assert "sdpstats:1: unknown format" in tree.run("stats", 1).stderr


@pytest.mark.parametrize("option", ["--prometheus", "--interval=0.01"])
def test_full_disk_is_an_error(tree, option):
    with open("/dev/full", "w") as full:
        result = subprocess.run([SDPCTL, "stats", option], stdout=full,
                                env=tree.environment, stderr=subprocess.PIPE)
    assert result.returncode == 1 and b"No space left" in result.stderr


@with_module
def test_every_counter_of_the_module_has_words(guest, tmp_path):
    names = guest.stats()
    assert (json.loads(guest.run(f"{SDPCTL} stats --json").stdout)["counters"]
            .keys() == names.keys())

    tree = Tree(tmp_path)
    tree.write("proc/net", sdpstats=table(dict.fromkeys(names, 1)))
    stats = tree.json("stats")
    for each in (stats["zcopy_misses"] + stats["fallbacks"]
                 + stats["link_losses"]):
        assert each["cause"] != each["reason"]
    assert [each["reason"] for each in stats["fallbacks"]
            if not each["fix"]] == ["loopback"]
    text = tree.run("stats --prometheus").stdout
    assert len(metrics(text)) == len(names)
    assert not re.findall(r"# HELP \w+ \w+\n", text)
