# SPDX-License-Identifier: GPL-2.0
"""The benchmark's machinery. No test here judges a speed."""

import json
import shutil
import subprocess
from dataclasses import replace

import pytest

from bench import proof, targets
from bench.measure import Bench
from bench.plan import MIB, ROWS
from bench.profiler import Profile
from bench.results import Results
from testbed import host
from testbed.guest import Counters

RUN = host.ROOT / "scripts/bench/run"
PUBLISH = host.ROOT / "scripts/bench/publish"
PUBLISHED = host.ROOT / "Documentation/performance"

in_a_guest = pytest.mark.configs("6.12-rxe")


def run(*command):
    return subprocess.run(command, text=True, capture_output=True)


def verdicts(rates):
    results = Results("")
    for (row, column), rate in rates.items():
        results.put(row, column, {"per_second": rate})
    return {line[0]: line[-1] for line in targets.verdicts(results).lines}


@in_a_guest
@pytest.mark.parametrize("row, column, figure", [
    ("256k", "write", "by_write"),
    ("x8", "bcopy", "most_share"),
    ("connect", "sdp", "per_second"),
    ("rtt-1", "rsockets", "per_second"),
])
def test_measurement(guest, row, column, figure):
    cell = Bench(guest, guest).measure(replace(ROWS[row], seconds=0.2), column)
    assert cell[figure] > 0


@in_a_guest
@pytest.mark.slow
def test_two_hosts(guest):
    job = guest.run(f"{RUN} --server {guest.address} --ssh 'sh -c' "
                    "--output /share/bench 64k read")
    results = Results.load(guest.share / "bench/bench.json")
    assert results.setting.startswith("two hosts")
    assert results.get("64k", "read", "by_read") > 0
    assert "64 KiB stream, MB/s" in job.stdout


@in_a_guest
def test_wrong_bytes_are_noticed(guest):
    server = guest.start(f"exec build/traffic sdp stream 8 1 {guest.address}")
    port = server.wait_for_output("is the port").stdout.split()[0]
    guest.run(r"printf '\1wrong..\1wrong..' | "
              "LD_PRELOAD=build/libsdp.so "
              f"socat -t 60 - TCP:{guest.address}:{port} >/dev/null")
    assert server.wait(check=False).status == 1
    assert "Bad message" in server.stderr


@pytest.mark.parametrize("column, counted, complaint", [
    ("tcp", {"OutOctets": 0}, "IP carried"),
    ("tcp", {}, "RDMA was idle"),
    ("rsockets", {"rdma_packets": 10}, "the RDMA device carried"),
    ("smc", {"smcr_tx_bytes": 0}, "SMC-R carried"),
    ("sdp", {"bcopy_tx_bytes": MIB - 1}, "SDP carried"),
])
def test_a_fallback_is_no_result(column, counted, complaint):
    moved = Counters(OutOctets=MIB, rdma_packets=1000, zcopy_read_tx_bytes=0,
                     zcopy_write_tx_bytes=0)
    moved.update(counted)
    with pytest.raises(host.Error, match=complaint):
        proof.carried(column, moved, MIB)


def test_a_target_needs_the_better_peer():
    title = "4 KiB stream / better of rsockets and SMC-R"
    rates = {("4k", "sdp"): 100, ("4k", "rsockets"): 50}
    assert verdicts(rates) == {}
    assert verdicts({**rates, ("4k", "smc"): 100}) == {title: "met"}
    assert verdicts({**rates, ("4k", "smc"): 101}) == {title: "MISSED"}


def test_a_completion_handler_is_not_the_device():
    profile = Profile()
    engine = ["rxe_completer [rdma_rxe]", "do_task [rdma_rxe]"]
    profile.add(["memcpy", *engine])
    profile.add(["try_to_wake_up", "sdp_link_cq_interrupt [ib_sdp]", *engine])
    profile.add(["rxe_post_send [rdma_rxe]", "sdp_link_kick [ib_sdp]"])
    assert list(profile.device) == ["memcpy"]
    assert len(profile.outside) == 2


@pytest.mark.parametrize("arguments, complaint", [
    (["1g"], "1g is none of"),
    (["--scale", "nan"], "--scale must be"),
    (["--ssh", "ssh"], "--ssh needs --server"),
    (["64", "zcopy"], "not measured"),
    (["mpj-1m"], "not measured"),
])
def test_bad_arguments(arguments, complaint):
    result = run(RUN, *arguments)
    assert result.returncode == 2
    assert complaint in result.stderr


@pytest.fixture
def figures(tmp_path):
    for path in PUBLISHED.glob("*.json"):
        shutil.copy(path, tmp_path)
    return tmp_path


def test_the_manual_shows_its_json(figures):
    subprocess.run([PUBLISH, figures], check=True)
    assert ({path.name for path in figures.iterdir()}
            == {path.name for path in PUBLISHED.iterdir()})
    for table in figures.glob("*.txt"):
        assert table.read_text() == (PUBLISHED / table.name).read_text()


def test_a_failed_run_is_not_published(figures):
    path = figures / "bench.json"
    path.write_text(json.dumps({**json.loads(path.read_text()),
                                "failures": ["1m smc"]}))
    assert "has failures: 1m smc" in run(PUBLISH, figures).stderr
    assert not list(figures.glob("*.txt"))
