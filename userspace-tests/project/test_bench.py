# SPDX-License-Identifier: GPL-2.0
"""The benchmark's machinery. No test here judges a speed."""

import json
import shutil
import subprocess
from dataclasses import replace

import pytest

from bench import proof, settings, tables, targets
from bench.measure import Bench, instructions
from bench.plan import MIB, ROWS, Place, keys_in
from bench.profiler import Profile, Profiler
from bench.results import Results
from bench.settings import FETCH_PROGRAMS, NO_SPINNING
from testbed import host
from testbed.guest import Counters

RUN = host.ROOT / "scripts/bench/run"
PUBLISH = host.ROOT / "scripts/bench/publish"
PUBLISHED = host.ROOT / "Documentation/performance"
SECONDS = 0.3
WARM_UP_SHARE = 0.25

in_a_guest = pytest.mark.configs("6.12-rxe")
counting_instructions = pytest.mark.configs("6.12-rxe", icount=True)


def run(*command):
    return subprocess.run(command, text=True, capture_output=True)


def verdicts(rates):
    results = Results()
    for (row, column), rate in rates.items():
        results.put(row, column, {"per_second": rate})
    return {line[0]: line[-1] for line in targets.verdicts(results).lines}


def measure(guest, row, column):
    """Return the cell, SDP's counters, and the messages that the rate implies.
    """
    guest.run(FETCH_PROGRAMS + NO_SPINNING)
    before = guest.stats()
    cell = Bench(guest, guest).measure(replace(ROWS[row], seconds=SECONDS),
                                       column)
    return (cell, guest.stats() - before,
            cell["per_second"] * SECONDS * (1 + WARM_UP_SHARE))


def about(count):
    """A run overshoots its time by what is in flight."""
    return pytest.approx(count, rel=0.25)


@counting_instructions
def test_measurement_of_a_stream(guest):
    cell, moved, messages = measure(guest, "256k", "write")
    assert messages * ROWS["256k"].size == about(moved.total("tx"))
    assert cell["by_write"] == (moved["zcopy_write_tx_bytes"]
                                / moved.total("tx")) > 0.9


@counting_instructions
@pytest.mark.slow
def test_measurement_of_parallel_streams(guest):
    cell, moved, messages = measure(guest, "x8", "sdp")
    assert messages * ROWS["x8"].size == about(moved.total("tx"))
    assert moved["active_opens"] == 8
    # An even share is 1.
    assert 0.5 < cell["least_share"] <= 1 <= cell["most_share"] < 1.5


@counting_instructions
@pytest.mark.slow
def test_measurement_of_connects(guest):
    _, moved, messages = measure(guest, "connect", "sdp")
    assert messages == about(moved["active_opens"])


@counting_instructions
@pytest.mark.slow
def test_measurement_of_connects_that_need_no_link(guest):
    _, moved, messages = measure(guest, "connect", "both")
    assert 2 * messages == about(moved["tcp_tx_bytes"])
    assert moved["attaches"] == moved.total("tx") == 0


@counting_instructions
@pytest.mark.slow
def test_measurement_after_a_switch(guest):
    _, moved, round_trips = measure(guest, "rtt-1", "both")
    assert 2 * round_trips == about(moved["bcopy_tx_bytes"])
    assert moved["switches"] == 2


@counting_instructions
@pytest.mark.slow
def test_a_connection_that_never_switches_is_no_result(guest):
    guest.set_sysctl("net.sdp.attach_calls", 1 << 30)
    with pytest.raises(host.Error, match="a link was attached for all"):
        measure(guest, "rtt-1", "both")


@counting_instructions
@pytest.mark.slow
def test_measurement_without_zcopy(guest):
    cell, moved, messages = measure(guest, "64k", "bcopy")
    assert messages * ROWS["64k"].size == about(moved["bcopy_tx_bytes"])
    assert cell["by_zcopy"] == moved.zcopy("tx") == 0


@counting_instructions
@pytest.mark.slow
def test_measurement_of_a_rival(guest):
    before = guest.rxe_counters()
    _, moved, round_trips = measure(guest, "rtt-1", "rsockets")
    # Each way has a message and its acknowledgement.
    assert 4 * round_trips == about(
        (guest.rxe_counters() - before)["sent_pkts"])
    assert moved["active_opens"] == 0


@counting_instructions
@pytest.mark.slow
def test_measurement_with_large_reads(guest):
    _, moved, messages = measure(guest, "64-batch", "sdp")
    assert messages * 64 == about(moved["bcopy_tx_bytes"])


@counting_instructions
@pytest.mark.slow
def test_each_end_is_charged_its_copy(guest):
    bench = Bench(guest, guest, Profiler(guest))
    row = replace(ROWS["cpu-huge"], seconds=0.1)
    counts = instructions(measure(guest, "cpu-huge", "bcopy")[0],
                          bench.profile(row, "bcopy"))
    # A copy costs an instruction a byte.
    assert min(counts["client"], counts["server"]) > 0.9 * MIB
    assert counts["shared"] < MIB < counts["device"]


def measure_in(setting, key, column):
    setting.prepare(ROWS[key], column)
    return setting.bench.measure(ROWS[key], column)


@pytest.mark.configs("newest-rxe", namespaces=True, icount=True)
@pytest.mark.slow
@pytest.mark.parametrize("column", ["bcopy", "verbs", "tcp"])
def test_measurement_with_delay(pair, column):
    pair[0].run(FETCH_PROGRAMS)
    setting = settings.with_delay(pair)
    for delay_ms in 15, 1.5:
        cell = measure_in(setting, f"delay{delay_ms}-rtt-32k", column)
        assert 2 * delay_ms < 1000 / cell["per_second"] < 4 * delay_ms


@pytest.mark.configs("6.12-ib", icount=True, check_dma=False)
@pytest.mark.slow
@pytest.mark.spoils_guest
def test_measurements_on_infiniband(guest):
    guest.run(FETCH_PROGRAMS)
    setting = settings.on_infiniband([guest])
    stream = measure_in(setting, "ib-64k", "zcopy")
    cells = {column: measure_in(setting, "ib-rtt-1", column)
             for column in ROWS["ib-rtt-1"].columns}
    # A round trip is a message each way, and connecting is left out.
    for cell in cells.values():
        for name in "posts", "receives", "doorbells":
            assert cell[name] == about(2)
        assert cell["interrupts"] > 1
        assert cell["registrations"] == cell["commands"] == 0
    assert cells["ipoib-ud"]["mappings"] > 3
    assert stream["registrations"] >= 1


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
    ("both", {"bcopy_tx_bytes": 1, "tcp_tx_bytes": MIB}, "a link carried"),
    ("both", {"bcopy_tx_bytes": MIB - 2, "tcp_tx_bytes": 1}, "SDP carried"),
    ("rsockets", {"rdma_packets": 10}, "the RDMA device carried"),
    ("ipoib-cm", {"bcopy_tx_bytes": 1}, "IP carried"),
    ("ipoib-ud", {"rdma_packets": 10}, "the RDMA device carried"),
    ("smc", {"smcr_tx_bytes": 0}, "SMC-R carried"),
    ("sdp", {"bcopy_tx_bytes": MIB - 1}, "SDP carried"),
])
def test_a_fallback_is_no_result(column, counted, complaint):
    moved = Counters(OutOctets=MIB, rdma_packets=1000, zcopy_read_tx_bytes=0,
                     zcopy_write_tx_bytes=0)
    moved.update(counted)
    with pytest.raises(host.Error, match=complaint):
        proof.carried(column, moved, MIB)


@pytest.mark.parametrize("column, counted, complaint", [
    ("tcp", {"OutOctets": 0}, "IP carried"),
    ("tcp", {"rdma_packets": 1000}, "RDMA was idle"),
    ("both", {"tcp_tx_bytes": 0}, "SDP's sockets carried"),
    ("both", {"attaches": 1}, "SDP's sockets carried"),
])
def test_a_link_is_no_result_for_tcp(column, counted, complaint):
    moved = Counters(OutOctets=MIB, rdma_packets=0, tcp_tx_bytes=MIB,
                     attaches=0)
    moved.update(counted)
    with pytest.raises(host.Error, match=complaint):
        proof.stayed_on_tcp(column, moved, MIB)


@pytest.mark.parametrize("column, datagrams", [
    ("ipoib-ud", 50), ("ipoib-cm", 50), ("sdp", 100)])
def test_the_other_mode_is_no_result(column, datagrams):
    with pytest.raises(host.Error, match="the mode was"):
        proof.kind_of_queue_pair(column,
                                 Counters(posts=100, datagrams=datagrams))


def test_small_pages_are_no_result_for_huge_ones():
    with pytest.raises(host.Error, match="the pages were huge"):
        proof.pages_were_huge(
            Counters(thp_fault_alloc=3, thp_fault_fallback=1))


def test_the_worst_delay_needs_every_row():
    title = "Worst size and delay / better of BCopy and ZCopy"
    rates = {(key, column): rate for key in keys_in(Place.DELAY)
             for column, rate in (("sdp", 90), ("bcopy", 100), ("zcopy", 10))}
    assert verdicts(rates) == {title: "met"}
    assert verdicts({**rates, ("delay15-1m", "zcopy"): 101}) == {
        title: "MISSED"}
    del rates["delay0.15-rtt-32k", "sdp"]
    assert verdicts(rates) == {}


def test_every_target_names_cells_that_are_measured():
    class Figures(dict):
        def __missing__(self, name):
            return 1

    results = Results(cells={key: dict.fromkeys(row.columns, Figures())
                             for key, row in ROWS.items()})
    assert len(targets.verdicts(results).lines) == len(targets.TARGETS)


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


def test_an_interrupt_belongs_to_neither_end():
    profile = Profile()
    profile.add(["_copy_from_iter", "tcp_sendmsg"], 3, "client")
    profile.add(["tcp_v4_rcv", "handle_softirqs", "tcp_sendmsg"], 2, "client")
    profile.add(["_copy_to_iter", "tcp_recvmsg"], 4, "server")
    profile.add(["crc32", "do_task [rdma_rxe]"], 1, "server")
    assert instructions({"per_second": 1e6}, profile) == pytest.approx({
        "client": 300, "server": 400, "shared": 200, "outside": 900,
        "device": 100})


def test_counts_are_scaled_to_their_unit():
    results = Results()
    for key in "ib-rtt-1", "ib-64k":
        results.put(key, "sdp",
                    dict.fromkeys(("per_second", *tables.ADAPTER), 2))
    shown = tables.special(results)
    assert [line[2] for line in shown["adapter-message"].lines] == ["2.00"] * 2
    assert [line[:3] for line in shown["adapter-mib"].lines] == [
        ["64 KiB stream", "SDP", "32.0"]]


@pytest.mark.parametrize("arguments, complaint", [
    (["1g"], "1g is none of"),
    (["--scale", "nan"], "--scale must be"),
    (["--ssh", "ssh"], "--ssh needs --server"),
    (["64", "zcopy"], "not measured"),
    (["mpj-1m"], "not measured"),
    (["delay15-*", "smc"], "not measured"),
    (["--pair", "ib-1m"], "not measured"),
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
