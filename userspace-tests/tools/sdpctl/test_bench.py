# SPDX-License-Identifier: GPL-2.0
"""sdpctl bench and tune. No test here depends on how fast anything is."""

import json
import re
import struct
import subprocess

import pytest

from support.sdpctl import build
from support.tools import PROGRAMS, SDPCTL, with_module

BENCH = f"{SDPCTL} bench --time 0.01"
TUNE = f"{SDPCTL} tune --time 0.01 --rounds 1"
THRESHOLD = "cat /proc/sys/net/sdp/zcopy_threshold"
PORT = 18527
GREETING_BYTES = 32
ERANGE = 34

setup_module = build


def verdict(arguments):
    return subprocess.check_output([PROGRAMS / "verdict", *arguments.split()],
                                   text=True)


@pytest.mark.parametrize("sdp_verbs_link_pcie_software, limit, words", [
    ("92 97 100 126 0", "link", "92% of its rate"),
    ("92 0 100 0 0", "link", "92% of its rate"),
    ("75 82 100 126 0", "link", "which fill it"),
    ("50 52 100 63 0", "host", "PCIe"),
    ("38 40 100 126 0", "host", "do not fill the link"),
    ("38 40 0 0 1", "host", "an adapter's work"),
    ("45 90 100 126 0", "sdp", "50% of raw verbs"),
    ("45 0 100 126 0", "unknown", "without raw verbs"),
])
def test_verdict_on_the_limit(sdp_verbs_link_pcie_software, limit, words):
    text = verdict(f"limit {sdp_verbs_link_pcie_software}")
    assert text.startswith(f"{limit}: ") and words in text


# ZCopy's speed and CPU, relative to BCopy's, and its share of the bytes.
CONTESTS = {"lose": "0.8 0.5 1", "draw": "1.02 0.9 1", "win": "1.2 1 1",
            "cooler": "0.99 0.5 1", "copied": "1.2 1 0.1"}


@pytest.mark.parametrize("contests, threshold", [
    ("lose lose win win", 3),
    ("win win win", 1),
    ("lose draw cooler cooler", 3),
    ("win lose win draw", 3),
    ("lose draw draw", 0),
    ("lose win lose", 0),
    ("copied copied", 0),
])
def test_verdict_on_the_threshold(contests, threshold):
    figures = " ".join(f"{size} {CONTESTS[name]}"
                       for size, name in enumerate(contests.split(), 1))
    assert verdict(f"threshold {figures}") == f"{threshold}\n"


def serve(guest, options=""):
    return guest.start(f"{SDPCTL} bench --server {options}",
                       user=True).wait_for_output("listening")


def refusal(guest, command, user=False):
    job = guest.run(command, check=False, user=user)
    assert (job.status, job.stdout) == (1, "")
    return job.stderr


@with_module
def test_bench(pair):
    server, client = pair
    client.set_sysctl("net.sdp.zcopy_grace_ms", 10000)
    server.set_sysctl("net.sdp.zcopy_grace_ms", 10000)
    log = serve(server, "--json")
    before = server.stats()
    job = client.run(f"{BENCH} --json --size 64K {server.address6}", user=True)
    moved = server.stats() - before

    report = json.loads(job.stdout)
    results = report["results"]
    assert (report["device"], report["transport"]) == ("rxe0", "roce")
    assert report["limit"] in ("host", "sdp")
    assert list(results) == ["bcopy", "zcopy", "tcp", "verbs"]
    for name, result in results.items():
        assert result["bytes_per_second"] > 0
        assert bool(result["round_trip_seconds"]) == (name != "zcopy")
        assert (result["zcopy_share"] > 0) == (name == "zcopy")
    assert moved["passive_opens"] == 3
    assert moved["bcopy_rx_bytes"] >= 65536 and moved.zcopy("rx") >= 65536
    assert job.stderr.startswith("[1/7] SDP BCopy") and "[7/7]" in job.stderr

    log.wait_for_output('"left"')
    assert [json.loads(line)["event"] for line in log.stdout.splitlines()] == [
        "listening", "connected", "left"]


@with_module
@pytest.mark.slow
def test_bench_goes_on_without_verbs_or_zcopy(pair):
    server, client = pair
    serve(server)
    job = client.run(f"ulimit -l 0; {BENCH} --size 64K {server.address}",
                     user=True)
    assert "Raw verbs failed" in job.stderr and "ulimit -l" in job.stderr
    assert re.search(r"^SDP BCopy +[\d.]+ .?s +[\d.]+ .b/s +\d+% +\d+% ",
                     job.stdout, re.MULTILINE)
    for words in "RoCE in software", "ZCopy carried only 0%", "is unknown":
        assert words in job.stdout


@with_module
@pytest.mark.slow
def test_bench_names_cause_and_cure(pair):
    server, client = pair
    assert "bench --server" in refusal(client, f"{BENCH} {server.address}")
    serve(server, "--size 64K --time 1")
    assert "--port" in refusal(server, f"{BENCH} --server")
    assert "RDMA interface" in refusal(server, f"{BENCH} -s 4K 127.0.0.1")
    assert "at most 64K and 1 s" in refusal(client,
                                            f"{BENCH} {server.address}")
    assert "LIBSDP_POLICY=tcp" in refusal(
        client, f"{SDPCTL} run {BENCH} {server.address}")
    assert "needs root" in refusal(client, f"{TUNE} -a {server.address}", True)


@with_module
@pytest.mark.slow
def test_server_bounds_its_clients(pair):
    server, client = pair
    log = serve(server, "--time 1")
    talk = f"socat -,ignoreeof TCP:{server.address}:{PORT}"
    # Transport, pattern, size and milliseconds.
    requests = [(5, 0, 1, 1), (0, 2, 1, 1), (0, 0, 0, 1), (4, 0, 1 << 30, 0),
                (0, 0, (16 << 20) + 1, 1), (0, 0, 1, 1001)]
    for request in requests:
        (client.share / "request").write_bytes(struct.pack("!4I", *request))
        client.run(f"{talk} </share/request >/share/answer")
        answer = (client.share / "answer").read_bytes()
        assert answer[GREETING_BYTES:] == struct.pack("!2I", ERANGE, 0)

    # This one asks for a stream, and never sends it.
    (client.share / "request").write_bytes(struct.pack("!4I", 0, 0, 1, 1))
    idler = client.start(f"{talk} </share/request")
    server.wait_until(lambda: log.stdout.count("connected") > len(requests),
                      log)
    assert "is busy" in refusal(client, f"{BENCH} {server.address}")
    idler.kill()
    log.wait_for_output("left")
    assert "come back" in client.run(f"{SDPCTL} check {server.address}").stdout


@with_module
@pytest.mark.slow
def test_tune(pair):
    server, client = pair
    for guest in pair:
        guest.set_sysctl("net.sdp.zcopy_grace_ms", 10000)
    client.set_sysctl("net.sdp.zcopy_threshold", 5000)
    serve(server)

    text = client.run(f"{TUNE} {server.address}").stdout
    sizes = re.findall(r"^ *(\w+)  BCopy .*\n +ZCopy ", text, re.MULTILINE)
    assert sizes == "4K 8K 16K 32K 64K 128K 256K 512K 1M".split()
    threshold = re.search(r"sysctl -w net.sdp.zcopy_threshold=(\d+)", text)[1]
    assert ("best turned off" in text) == (threshold == "0")
    assert client.run(THRESHOLD).stdout == "5000\n"

    report = json.loads(client.run(f"{TUNE} -aj {server.address}").stdout)
    assert (report["previous_threshold"], report["applied"]) == (5000, True)
    assert int(client.run(THRESHOLD).stdout) == report["zcopy_threshold"]
    for size in report["sizes"]:
        assert size["zcopy"]["zcopy_share"] > size["bcopy"]["zcopy_share"] == 0
