# SPDX-License-Identifier: GPL-2.0
"""sdpctl top."""

import fcntl
import json
import os
import pty
import re
import select
import signal
import struct
import subprocess
import termios
import time
import unicodedata
from collections import namedtuple
from contextlib import contextmanager, suppress

import pytest

from faults.load import Streams
from support.sdpctl import Tree, build
from support.socket_tables import add_process, row, table, words
from support.tools import LIBSDP, SDPCTL, with_module
from support.transfers import PORT, be_patient

PATIENCE = 60
ENTER, LEAVE, CLEAR = "\x1b[?1049h", "\x1b[?1049l", "\x1b[H\x1b[J"
RATE = r"([\d.]+) (k?)b/s"
LONG_IPV6 = "2001:db8:1234:5678:9abc:def0:1234:5678"

# The totals are read before the rows and, as `later`, after them.
Reading = namedtuple("Reading", "rows totals later", defaults=({}, None))

setup_module = build


def carried(inode, port, bcopy=0, zcopy=0, tcp=0, why=None, kind="open",
            local="192.0.2.1", peer="192.0.2.2"):
    """It has sent by BCopy and TCP, and received by ZCopy."""
    path = f"tcp - {why}" if why else "ib mlx5_0 -"
    return row(inode, (local, 80), (peer, port), kind=kind,
               ours=f"both {path} {bcopy} 0 0 {zcopy} {tcp} 0")


@pytest.fixture
def tree(tmp_path):
    tree = Tree(tmp_path)
    for name in "sdp", "sdpstats":
        os.mkfifo(tmp_path / "proc/net" / name)
    add_process(tree, 10, "nginx", 1)
    add_process(tree, 11, "nginx", 2, 3)
    add_process(tree, 20, "redis-server", 4)
    return tree


def serve(program, path, text):
    """Be the file for one reading. A new pipe awaits the next."""
    deadline = time.monotonic() + PATIENCE
    fd = None
    while fd is None:
        assert program.poll() is None and time.monotonic() < deadline
        with suppress(OSError):
            fd = os.open(path, os.O_WRONLY | os.O_NONBLOCK)
        time.sleep(0.001)
    path.unlink()
    os.mkfifo(path)
    os.set_blocking(fd, True)
    with open(fd, "w") as pipe:
        pipe.write(text)


def feed(tree, program, *readings):
    def counters(values):
        return "".join(f"{name} : {value}\n" for name, value in values.items())

    net = tree.root / "proc/net"
    for rows, totals, later in readings:
        serve(program, net / "sdpstats", counters(totals))
        serve(program, net / "sdp", table(*rows) + "\n")
        serve(program, net / "sdpstats", counters(later or totals))


@contextmanager
def running(tree, options, **streams):
    with subprocess.Popen([SDPCTL, "top", *options.split()], text=True,
                          env=tree.environment, **streams) as program:
        try:
            yield program
        finally:
            program.kill()


def batches(tree, options, *readings):
    with running(tree, f"-i 0.1 -c {len(readings) - 1} {options}",
                 stdout=subprocess.PIPE) as program:
        feed(tree, program, *readings)
        text, _ = program.communicate(timeout=PATIENCE)
        assert program.returncode == 0
    return text


def intervals(tree, options, *readings):
    return [json.loads(line) for line in
            batches(tree, f"--json {options}", *readings).splitlines()]


def moved(interval, item):
    """The bytes that an item's rates come to."""
    return {name.removesuffix("_bytes"): round(rate * interval["seconds"])
            for name, rate in item["rates"].items() if rate}


def by_port(interval):
    return {each["peer_port"]: moved(interval, each)
            for each in interval["connections"]}


def workload(n):
    return Reading(
        [carried(1, 1, bcopy=(1 << 60) + 1000 * n, zcopy=5000 * n),
         carried(2, 2, tcp=300 * n, why="idle"),
         carried(3, 3, tcp=2000 * n, why="tcp_peer"),
         carried(4, 4, zcopy=7000 * n), carried(5, 5, bcopy=9)],
        {"bcopy_tx_bytes": 1000 * n, "zcopy_read_rx_bytes": 5000 * n,
         "zcopy_write_rx_bytes": 7000 * n, "tcp_tx_bytes": 2800 * n,
         "fallback_nat": 100 + n, "fallback_idle": 5 * n})


def test_json(tree):
    first, second = intervals(tree, "", *map(workload, (1, 2, 4)))
    assert list(by_port(first).items()) == [
        (4, {"zcopy_rx": 7000}), (1, {"bcopy_tx": 1000, "zcopy_rx": 5000}),
        (3, {"tcp_tx": 2000}), (2, {"tcp_tx": 300})]
    assert first["connections"][2].items() >= {
        "transport": "tcp", "fallback": "tcp_peer",
        "fallback_cause": "the client does not use SDP",
        "processes": [{"pid": 11, "name": "nginx"}]}.items()
    assert [(each["name"], each["busy"], each["fallback"], moved(first, each))
            for each in first["programs"]] == [
        ("nginx", 3, "tcp_peer",
         {"bcopy_tx": 1000, "zcopy_rx": 5000, "tcp_tx": 2300}),
        ("redis-server", 1, None, {"zcopy_rx": 7000})]
    assert moved(second, second["total"]) == {
        "bcopy_tx": 2000, "zcopy_rx": 24000, "tcp_tx": 5600}
    assert moved(second, second["closed"]) == {"tcp_tx": 1000}
    assert second["closed"]["fallback"] == "idle"


def test_text(tree):
    text = batches(tree, "", *map(workload, (1, 2, 3)))
    lines = words(re.sub(RATE, "R", text))
    assert re.fullmatch(r"[\d:]{8} Busy: 2 programs, 4 connections\. .* s\.",
                        lines[0])
    assert lines[1:len(lines) // 2] == lines[len(lines) // 2 + 2:] == [
        "",
        "Program Busy TCP BCopy ZCopy Sent Received Why TCP",
        "nginx 3 R R R R R tcp_peer",
        "redis-server 1 - - R - R",
        "All SDP sockets R R R R R",
        "short or closed R - - R - idle",
        "",
        "Process Local Peer TCP BCopy ZCopy Sent Received Why TCP",
        "redis-server[20] 192.0.2.1:80 192.0.2.2:4 - - R - R",
        "nginx[10] 192.0.2.1:80 192.0.2.2:1 - R R R R",
        "nginx[11] 192.0.2.1:80 192.0.2.2:3 R - - R - tcp_peer",
        "nginx[11] 192.0.2.1:80 192.0.2.2:2 R - - R - idle",
        "",
        "tcp_peer: the client does not use SDP",
        'Fix: start the client with "sdpctl run"',
        "idle: it is not busy enough for RDMA",
        "Fix: to move sooner, lower net.sdp.attach_bytes or attach_calls"]

    seconds = float(re.search(r"over ([\d.]+) s", text)[1])
    rates = re.search(r"nginx +3 (.*)", text)[1]
    for (rate, kilo), count in zip(re.findall(RATE, rates), (
            2300, 1000, 5000, 3300, 5000), strict=True):
        assert count * 8 / float(rate) / 1000 ** len(kilo) == pytest.approx(
            seconds, abs=0.05 + seconds / 100)


@pytest.mark.parametrize("before, after, expected", [
    pytest.param([], [carried(1, 1, 70)], 70, id="begun"),
    pytest.param([carried(1, 1, 70)], [], 0, id="ended"),
    pytest.param([carried(1, 1, 50)], [carried(2, 1, 70)], 70, id="same-ends"),
    pytest.param([carried(1, 2, 50)], [carried(1, 1, 70)], 70, id="same-file"),
    pytest.param([carried(1, 1, 90)], [carried(1, 1, 70)], 0, id="count-fell"),
    pytest.param([carried(0, 1, 50, kind="unaccepted")], [carried(1, 1, 70)],
                 20, id="accepted"),
    pytest.param([carried(1, 1, 50)], [carried(0, 1, 70, kind="orphan")],
                 20, id="orphaned"),
    pytest.param([], [carried(0, 1, 70, kind="orphan")], 0, id="new-orphan"),
    pytest.param([carried(0, 1, 50, kind="orphan")], [carried(1, 1, 70)],
                 70, id="after-orphan"),
    pytest.param([carried(1, 1, 50)],
                 [carried(1, 1, 70), carried(0, 1, 70, kind="orphan")],
                 20, id="read-twice")])
def test_connections_that_come_and_go(tree, before, after, expected):
    interval, = intervals(tree, "", Reading(before, {"bcopy_tx_bytes": 100}),
                          Reading(after, {"bcopy_tx_bytes": 200}))
    assert [moved(interval, each) for each in interval["connections"]] == (
        [{"bcopy_tx": expected}] if expected else [])
    assert moved(interval, interval["closed"]) == {"bcopy_tx": 100 - expected}


def test_bytes_during_a_reading_are_not_taken_for_closed_sockets(tree):
    interval, = intervals(
        tree, "", *(Reading([carried(1, 1, own)], {"bcopy_tx_bytes": first},
                            {"bcopy_tx_bytes": last})
                    for first, own, last in ((0, 40, 50), (100, 110, 150))))
    assert moved(interval, interval["total"]) == {"bcopy_tx": 100}
    assert not moved(interval, interval["closed"])


@pytest.mark.parametrize("options, ports, busy", [
    ("--process nginx --port 2-4", [3, 2], 2), ("--fallback", [3, 2], 2),
    ("--address 198.51.100.0/24", [], 0), ("--rows 1", [4], 4)])
def test_filters_leave_the_totals(tree, options, ports, busy):
    interval, = intervals(tree, options, workload(1), workload(2))
    assert (list(by_port(interval)), interval["busy"]) == (ports, busy)
    assert len(interval["programs"]) == bool(ports)
    assert moved(interval, interval["total"])["zcopy_rx"] == 12000
    assert moved(interval, interval["closed"]) == {"tcp_tx": 500}


class Terminal:
    def __init__(self):
        self.ours, self.theirs = pty.openpty()
        self.modes = termios.tcgetattr(self.theirs)
        self.received = b""

    def resize(self, columns, lines):
        fcntl.ioctl(self.ours, termios.TIOCSWINSZ,
                    struct.pack("4H", lines, columns, 0, 0))

    def until(self, pattern):
        """Take what has come, up to the end of a match."""
        while not (found := re.search(pattern.encode(), self.received, re.S)):
            assert select.select([self.ours], [], [], PATIENCE)[0], (
                self.received)
            self.received += os.read(self.ours, 65536)
        text = self.received[:found.end()].decode()
        self.received = self.received[found.end():]
        return text

    def screen(self):
        """The next frame with a heading. A key makes it end."""
        self.until(re.escape(CLEAR) + r"(?=\x1b\[1m\d\d:)")
        os.write(self.ours, b" ")
        text = self.until(f"(?={re.escape(CLEAR)})")
        self.until(re.escape(CLEAR))
        return re.sub(r"\x1b\[\d+m", "", text).split("\r\n")

    def is_restored(self):
        self.until(re.escape(f"\x1b[?7h\x1b[?25h{LEAVE}"))
        return termios.tcgetattr(self.theirs) == self.modes


@contextmanager
def live(tree, *readings, options="-i 86400"):
    """top on its own controlling terminal, of 80 by 24."""
    terminal = Terminal()
    terminal.resize(80, 24)
    with open(terminal.ours), open(terminal.theirs) as tty, running(
            tree, options, stdin=tty, stdout=tty, stderr=tty,
            start_new_session=True,
            preexec_fn=lambda: fcntl.ioctl(0, termios.TIOCSCTTY, 0)) as top:
        feed(tree, top, *readings)
        terminal.until(re.escape(ENTER))
        yield terminal, top


@pytest.mark.parametrize("ending", [b"q", b"\x03", signal.SIGTERM])
def test_terminal_is_left_as_it_was(tree, ending):
    with live(tree, workload(1), workload(2)) as (terminal, top):
        assert termios.tcgetattr(terminal.theirs) != terminal.modes
        if isinstance(ending, bytes):
            os.write(terminal.ours, ending)
        else:
            top.send_signal(ending)
        assert top.wait(PATIENCE) == 0 and terminal.is_restored()


def test_suspending_leaves_the_screen_and_returns(tree):
    with live(tree, workload(1), workload(2)) as (terminal, top):
        top.send_signal(signal.SIGTSTP)
        terminal.until(f"{re.escape(LEAVE)}.*{re.escape(ENTER)}")
        assert "4 connections" in terminal.screen()[0]


def test_error_outlasts_the_screen(tree):
    with live(tree, workload(1), options="-i 0.1") as (terminal, top):
        serve(top, tree.root / "proc/net/sdpstats", "nonsense\n")
        assert top.wait(PATIENCE) == 1 and terminal.is_restored()
        assert "unknown format" in terminal.until("\n")


def crowd(n):
    reasons = "no_resources", "no_listener", "idle", "nat", None
    return Reading([
        carried(100 + i, 40000 + i, n << 30, n << 30, (n << 30) - i * n,
                reasons[i % 5], local=LONG_IPV6, peer=LONG_IPV6)
        for i in range(60)])


def test_frame_fits_each_size(tree):
    names = ["\x1b[2J\n%n\x9b".encode(), ("\u6f22" * 5).encode(), b"\xff" * 15]
    for i in range(60):
        add_process(tree, 4000000 + i, names[i] if i < 3 else f"program-{i}",
                    100 + i)
    with live(tree, crowd(1), crowd(2)) as (terminal, top):
        terminal.screen()
        for columns, lines in (140, 50), (100, 12), (200, 30), (80, 24):
            terminal.resize(columns, lines)
            screen = terminal.screen()
            assert len(screen) == lines
            for line in screen:
                assert line.isprintable() and columns >= sum(
                    1 + (unicodedata.east_asian_width(each) == "W")
                    for each in line)
            first, = (line for line in screen if ":40000 " in line)
            assert "[4000000] " in first and first.endswith(" no_resources")
            assert first.count(LONG_IPV6) == {200: 2, 140: 1}.get(columns, 0)


def test_count_on_a_terminal_stays_visible(tree):
    for name in "sdp", "sdpstats":
        (tree.root / "proc/net" / name).unlink()
    tree.write("proc/net", sdp=table(), sdpstats="tcp_tx_bytes : 1")
    text = tree.on_terminal("top -c 1 -i 0.1").decode()
    assert "No open connection is busy" in text and ENTER not in text


def watch(guest, options, condition):
    """The first interval that meets the condition."""
    found = []

    def met():
        found[:] = [json.loads(guest.run(
            f"{SDPCTL} top -j -c 1 -i 0.5 {options}").stdout)]
        return condition(found[0])

    guest.wait_until(met, found)
    return found[0]


@with_module
@pytest.mark.slow
def test_real_traffic_by_rdma(guest):
    be_patient(guest)
    streams = Streams(guest, guest).flowing()
    interval = watch(guest, "--process checked-traffic", lambda each: {
        "bcopy_tx", "bcopy_rx", "zcopy_tx", "zcopy_rx"} <= {
        name for program in each["programs"] for name in moved(each, program)})
    assert not moved(interval, interval["closed"]).keys() - {
        "tcp_tx", "tcp_rx"}
    assert {each["device"] for each in interval["connections"]} >= {"rxe0"}
    streams.finish().intact()


@with_module
@pytest.mark.slow
@pytest.mark.parametrize("client, reason", [
    pytest.param(f"{SDPCTL} run socat -u /dev/zero TCP:$to:{PORT}",
                 "no_listener", id="sdp"),
    # It has sent a byte, so it can no longer be adopted.
    pytest.param(f'bash -c "exec >/dev/tcp/$to/{PORT}; echo; '
                 f'LD_PRELOAD={LIBSDP} exec socat -u /dev/zero -"',
                 "plain", id="plain")])
def test_real_traffic_by_tcp(guest, client, reason):
    be_patient(guest)
    guest.start(f"socat -u TCP-LISTEN:{PORT},reuseaddr /dev/null")
    guest.wait_for_listener(PORT)
    guest.start(f"to={guest.address}; {client}")
    interval = watch(guest, f"--port {PORT}", lambda each: [reason] == [
        program["fallback"] for program in each["programs"]])
    connection, = interval["connections"]
    assert connection["peer_port"] == PORT
    assert connection["processes"][0]["name"] == "socat"
    assert moved(interval, connection).keys() == {"tcp_tx"}


@with_module
@pytest.mark.slow
def test_real_short_connections_are_in_the_total(guest):
    guest.start(f"socat -u TCP-LISTEN:{PORT},reuseaddr,fork /dev/null")
    guest.wait_for_listener(PORT)
    guest.start(f"while echo | {SDPCTL} run socat -u - "
                f"TCP:{guest.address}:{PORT}; do :; done")
    interval = watch(guest, "", lambda each: each["closed"]["fallback"])
    assert interval["closed"]["fallback"] == "idle"
    assert (0 < moved(interval, interval["closed"])["tcp_tx"]
            <= moved(interval, interval["total"])["tcp_tx"])
