# SPDX-License-Identifier: GPL-2.0
"""sdpctl bench and tune. No test here depends on how fast anything is."""

import json
import re
import socket
import struct
import subprocess

import pytest

from support.sdpctl import Tree, build
from support.tools import INSTALL_LOADER, PROGRAMS, SDPCTL, with_module

BENCH = f"{SDPCTL} bench --time 0.01"
TUNE = f"{SDPCTL} tune --time 0.01 --rounds 1"
THRESHOLD = "cat /proc/sys/net/sdp/zcopy_threshold"
PORT = 18527
GREETING_BYTES = 32
ERANGE = 34
VERBS = 3
KEPT = "/etc/sysctl.d/90-sdpctl-tune.conf"
SETTING = "net.sdp.zcopy_threshold = 8192"
NO_QPERF = "! grep -sqx qperf /proc/[0-9]*/comm"
# Seconds: less than qperf's own time limit.
PROMPTLY = 20
# It forks, as qperf's server does, and never ends.
STUCK_QPERF = """#!/bin/sh
[ "$1" != --version ] || exec echo qperf 0.4.11
(echo "$(id -u) $*" >>/tmp/qperf.log; while :; do sleep 1; done) &
wait
"""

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


def serve(guest, options="", prefix=""):
    return guest.start(f"{prefix} {SDPCTL} bench --server {options}",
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
    job = client.run(f"{BENCH} --json --size 64K {server.address}", user=True)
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
    for guest in pair:
        guest.wait_for(NO_QPERF, PROMPTLY)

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
    assert "qperf failed here" in job.stderr and "ulimit -l" in job.stderr
    assert re.search(r"^SDP BCopy +[\d.]+ .?s +[\d.]+ .b/s +\d+% +\d+% ",
                     job.stdout, re.MULTILINE)
    for words in "RoCE in software", "ZCopy carried only 0%", "is unknown":
        assert words in job.stdout


@with_module
@pytest.mark.slow
def test_bench_says_why_verbs_are_left_out(guest):
    def reason(address, prefix=""):
        job = guest.run(f"{prefix} {BENCH} --json --size 4K {address}")
        report = json.loads(job.stdout)
        assert list(report["results"]) == ["bcopy", "zcopy", "tcp"]
        assert report["limit"] == "unknown"
        line, = re.findall("^sdpctl: (.*)", job.stderr, re.MULTILINE)
        assert line.startswith("raw verbs are left out: ")
        return line

    guest.run("mkdir -p /tmp/bare; ln -sf /usr/bin/timeout /tmp/bare")
    bare = "PATH=/tmp/bare"
    serve(guest, "--port 7001", bare)
    serve(guest, "--port 7002 --time 0.5")
    serve(guest)
    assert "this host has no qperf" in reason(guest.address, bare)
    assert "the server has no qperf" in reason(f"-p 7001 {guest.address}")
    assert "at most 16M and 0.5 s" in reason(f"-p 7002 {guest.address}")
    assert "IPv4 address" in reason(guest.address6)
    assert "ibverbs-providers" in reason(
        guest.address, "unshare --mount sh -c 'mount -t tmpfs none "
        "/dev/infiniband; exec \"$0\" \"$@\"'")


@with_module
@pytest.mark.slow
def test_qperf_is_bounded_and_ends_with_the_client(guest):
    stuck = guest.share / "stuck/qperf"
    stuck.parent.mkdir()
    stuck.write_text(STUCK_QPERF)
    stuck.chmod(0o755)
    path = "env PATH=/share/stuck:$PATH"
    guest.run("install -m 666 /dev/null /tmp/qperf.log")
    serve(guest, guest.address, path)
    client = guest.start(f"exec {path} {BENCH} --size 4K {guest.address}")
    guest.wait_for("[ $(wc -l </tmp/qperf.log) = 2 ]")

    # The client is root's. The server's qperf is no server.
    here, there = guest.run("sort /tmp/qperf.log").stdout.splitlines()
    port = re.fullmatch(r"0 --listen_port (\d+)", here)[1]
    assert there.split(" ", 1)[1].startswith(
        f"{guest.address} --listen_port {port} --time 1 --msg_size 4096 ")
    guest.run(f"if {NO_QPERF}; then exit 1; fi; kill -KILL {client.pid}")
    guest.wait_for(NO_QPERF, PROMPTLY)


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
                (0, 0, (16 << 20) + 1, 1), (0, 0, 1, 1001),
                (VERBS, 0, 1, 999), (VERBS, 0, 1, 2000),
                (VERBS, 0, (16 << 20) + 1, 1000)]
    for request in requests:
        (client.share / "request").write_bytes(struct.pack("!4I", *request))
        client.run(f"{talk} </share/request >/share/answer")
        answer = (client.share / "answer").read_bytes()
        assert answer[GREETING_BYTES:] == struct.pack("!2I", ERANGE, 0)

    # qperf is not sent to a port of the system's.
    requests.append((VERBS, 0, 1, 1000, 0, 1023))
    (client.share / "request").write_bytes(struct.pack("!6I", *requests[-1]))
    client.run(f"{talk} </share/request >/share/answer")
    assert (client.share / "answer").read_bytes()[GREETING_BYTES:] == bytes(8)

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


@pytest.fixture
def tree(tmp_path):
    tree = Tree(tmp_path)
    tree.write("proc/net", sdp="")
    tree.write("proc/sys/net/sdp", zcopy_threshold=32768)
    return tree


def persist_without_a_server(tree):
    """Return the complaints, after which no file may have changed."""
    def files():
        return {path: path.read_bytes() for path in tree.root.rglob("*")
                if path.is_file()}

    before = files()
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        text = tree.run(f"tune --persist -p {closed.getsockname()[1]} "
                        "127.0.0.1", 1).stderr
    assert files() == before
    return text


@pytest.mark.parametrize("files, winner", [
    ({"etc/sysctl.d/60-sdp.conf": SETTING, KEPT[1:]: SETTING}, None),
    ({"etc/sysctl.d/99-a.conf": f"#{SETTING}\n; {SETTING}",
      "etc/sysctl.d/99-b.conf.old": SETTING}, None),
    ({"etc/sysctl.d/99-a.conf": "", "run/sysctl.d/99-a.conf": SETTING}, None),
    ({"etc/sysctl.d/95-a.conf": SETTING,
      "usr/lib/sysctl.d/a b.conf": " -net/sdp/zcopy_threshold=0\r"},
     "/usr/lib/sysctl.d/a b.conf"),
    ({"etc/sysctl.d/z.conf": SETTING, "etc/sysctl.conf": SETTING},
     "/etc/sysctl.conf"),
])
def test_persist_names_the_file_that_overrides_it(tree, files, winner):
    tree.write(".", **files)
    text = persist_without_a_server(tree)
    assert "bench --server" in text
    assert re.findall("sdpctl: (.*) will override", text) == (
        [winner] if winner else [])


@pytest.mark.parametrize("links, words", [
    ({KEPT[1:]: "/dev/null"}, "not a plain file"),
    ({"etc/sysctl.d": "missing"}, f"cannot write {KEPT}"),
    ({"proc/1/ns/net": "net:[1]", "proc/self/ns/net": "net:[2]"}, "namespace"),
])
def test_persist_refuses_before_it_measures(tree, links, words):
    for path, target in links.items():
        tree.link(path, target)
    line, = persist_without_a_server(tree).splitlines()
    assert words in line


@with_module
@pytest.mark.slow
@pytest.mark.spoils_guest
def test_persisted_threshold_comes_back(guest):
    def tune(options):
        guest.set_sysctl("net.sdp.zcopy_grace_ms", 10000)
        server = serve(guest)
        text = guest.run(f"{TUNE} {options} {guest.address}").stdout
        server.kill()
        return text

    def reload():
        guest.wait_for("rmmod ib_sdp")
        return int(guest.run(f"modprobe ib_sdp; {THRESHOLD}").stdout)

    # The default, here, is none that tune can choose.
    guest.run(f"""{INSTALL_LOADER}
        mkdir -p /etc/modprobe.d
        echo options ib_sdp sdp_zcopy_thresh=5000 >/etc/modprobe.d/ib_sdp.conf
        modprobe ib_sdp""")
    persist = f"{TUNE} --persist {guest.address}"
    assert "--persist needs root" in refusal(guest, persist, user=True)
    assert "Read-only file system" in refusal(
        guest, "unshare --mount sh -c 'mount -t tmpfs -r none /etc/sysctl.d; "
        f"{persist}'")

    report = json.loads(tune("--persist --json"))
    assert (report["previous_threshold"], report["applied"],
            report["persisted"], report["overridden_by"]) == (
        5000, True, True, None)
    assert int(guest.run(THRESHOLD).stdout) == report["zcopy_threshold"]
    assert reload() == report["zcopy_threshold"]
    assert guest.run(f"stat -c %a {KEPT}*").stdout == "644\n"

    # The administrator's lines stay, and a later file wins as foretold.
    remark = guest.run(f"head -n 1 {KEPT}").stdout
    guest.run(f"printf '# Mine.\\nnet.sdp.idle_ms = 77' >>{KEPT}\n"
              "echo net.sdp.zcopy_threshold = 6000 >/etc/sysctl.d/99-z.conf")
    assert "/etc/sysctl.d/99-z.conf overrides" in tune("--persist")
    threshold = int(guest.run(THRESHOLD).stdout)
    assert guest.run(f"cat {KEPT}").stdout == (
        f"# Mine.\nnet.sdp.idle_ms = 77\n{remark}"
        f"-net.sdp.zcopy_threshold = {threshold}\n")
    assert reload() == 6000
    guest.run("rm /etc/sysctl.d/99-z.conf")
    assert reload() == threshold
    assert guest.run("sysctl -n net.sdp.idle_ms").stdout == "77\n"
