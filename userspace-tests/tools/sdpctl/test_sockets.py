# SPDX-License-Identifier: GPL-2.0
"""sdpctl sockets, and sdpnetstat."""

import json
import time

import pytest

from support.sdpctl import Tree, build
from support.socket_tables import (FIN_WAIT1, LISTEN, TIME_WAIT, add_process,
                                   row, set_table, table, tcp_row, words)
from support.tools import AWAIT_LINK, DYNAMIC, SDPCTL, STATIC, with_module
from support.tools import build as build_programs
from support.transfers import PEER, PORT

SDPNETSTAT = SDPCTL.with_name("sdpnetstat")
BUSY = 256 << 10

setup_module = build


@pytest.fixture
def tree(tmp_path):
    tree = Tree(tmp_path)
    set_table(
        tree,
        row(1, ("::", 5432), ("::", 0), LISTEN, "both - - - 0 0 0 0 0 0"),
        row(2),
        row(3, ours="both tcp - no_listener 0 0 0 0 5 7"))
    tree.write("proc/net", tcp=table(tcp_row(2), tcp_row(3)),
               tcp6="  sl\n" + tcp_row(1, ("::", 5432), ("::", 0), LISTEN))
    add_process(tree, 100, "postgres", 1, 2, 2)
    add_process(tree, 99, "psql", 2, 3)
    return tree


def test_table(tree):
    assert words(tree.run("sockets").stdout) == [
        "State Recv-Q Send-Q Local Peer Transport Device BCopy ZCopy TCP "
        "Process Why TCP Lost links",
        "LISTEN 3 16 [::]:5432 [::]:* RDMA,TCP - - - - postgres[100]",
        "ESTAB 3 16 192.0.2.1:5432 192.0.2.2:40000 InfiniBand mlx5_0 1.00 KiB "
        "3.00 MiB 2.00 KiB psql[99]+1",
        "ESTAB 3 16 192.0.2.1:5432 192.0.2.2:40000 TCP - - - 12 B psql[99] "
        "the server does not listen for SDP"]


@pytest.mark.parametrize("option, inodes", [
    ("-anp", [1, 2, 3]), ("--listening", [1]), ("--fallback", [3])])
def test_choice_of_rows(tree, option, inodes):
    assert [each["inode"] for each in
            tree.json(f"sockets {option}")["sockets"]] == inodes
    assert tree.run(f"sockets -H {option}").stdout.count("\n") == len(inodes)


@pytest.fixture
def varied(tree):
    """Each row can be told by its peer's port."""
    on_tcp = "both tcp - idle 0 0 0 0 0 0"
    set_table(
        tree,
        row(1, ("::", 80), ("::", 0), LISTEN, "both - - - 0 0 0 0 0 0"),
        row(2, ("::ffff:192.0.2.1", 80), ("::ffff:192.0.2.130", 2)),
        row(3, ("fd00::1", 80), ("fd00:0:0:1::2", 3), ours=on_tcp),
        row(4, ("192.0.2.1", 5432), ("198.51.100.7", 4), 8),
        row(0, ("192.0.2.1", 5432), ("192.0.2.2", 5), kind="unaccepted"),
        row(0, ("192.0.2.1", 443), ("192.0.2.2", 6), FIN_WAIT1, kind="orphan"),
        row(0, ("192.0.2.1", 443), ("192.0.2.2", 7), FIN_WAIT1, on_tcp,
            kind="orphan"))
    tree.write("proc/net", tcp6=table(), tcp=table(
        tcp_row(0, ("192.0.2.1", 5432), ("192.0.2.2", 5)),
        *(tcp_row(0, ("192.0.2.1", 443), ("192.0.2.2", port), state) for
          port, state in ((6, FIN_WAIT1), (7, FIN_WAIT1), (8, TIME_WAIT)))))
    add_process(tree, 300, "a-name-that-was", 4)
    return tree


@pytest.mark.parametrize("options, peers", [
    ("--port 80", [0, 2, 3]), ("--port 3", [3]), ("--port 81", []),
    ("--port 2-4,443", [2, 3, 4, 6, 7]), ("--port 2 --port 5", [2, 5]),
    ("--address 192.0.2.1", [2, 4, 5, 6, 7]),
    ("--address 192.0.2.129/25", [2]), ("--address ::ffff:198.51.100.7", [4]),
    ("--address 0.0.0.0/0", [2, 4, 5, 6, 7]), ("--address ::/0", [0, 3]),
    ("--address [FD00::1],198.51.0.0/16", [3, 4]),
    ("--address fd00:0:0:1::/64", [3]), ("--address fd00:0:0:2::/63", []),
    ("--process 100", [0, 2]), ("--process psql", [2, 3]),
    ("--process psq", []), ("--process /usr/bin/psql,300", [2, 3, 4]),
    ("--process a-name-that-was-cut", [4]),
    ("--state listening", [0]), ("--state ESTAB", [2, 3, 5]),
    ("--state CLOSE_WAIT,fin-wait-1", [4, 6, 7]),
    ("--state open", [0, 2, 3, 4]), ("--state orphan,unaccepted", [5, 6, 7]),
    ("--port 80 --process psql --address fd00::/8 --state established", [3]),
    ("-f --state orphan", [7]), ("-l --port 5432", [])])
def test_filters(varied, options, peers):
    assert [each["peer_port"] for each in
            varied.json(f"sockets {options}")["sockets"]] == peers
    assert varied.run(f"sockets -H {options}").stdout.count("\n") == len(peers)


@pytest.mark.parametrize("option, values, message", [
    ("port", ["0", "65536", "http", "-1", "9-8", "8-", "80,", "", "9" * 30],
     "a port from 1 to 65535"),
    ("address", ["", "[", "peer", "192.0.2", "192.0.2.1:80", "fe80::1%ib0"],
     "a numeric address"),
    ("address", ["192.0.2.0/33", "192.0.2.0/", "192.0.2.0/255.0.0.0"],
     "a prefix from 0 to 32"),
    ("address", ["::/129", "::/-1"], "a prefix from 0 to 128"),
    ("process", ["", "0", "9" * 30, "bin/"], "a pid or a name"),
    ("state", ["", "-", "busy", "fin-wait", "unknown"], "listen, establ")])
def test_bad_filter(tree, option, values, message):
    for value in values:
        result = tree.run(f"sockets --{option}={value}", 2)
        assert result.stderr.startswith(f'sdpctl: --{option} "')
        assert f"expected {message}" in result.stderr and not result.stdout


def test_which_holder_is_named(tree):
    add_process(tree, 1, "systemd", 1)
    assert " postgres[100]+1\n" in tree.run("sockets -l").stdout
    assert " systemd[1]+1\n" in tree.run("sockets --process 1").stdout


def test_sockets_without_a_file(varied):
    assert [line.split()[-1] for line in words(varied.run(
        "sockets -H --port 5,6").stdout)] == ["(unaccepted)", "(orphan)"]
    assert [(each["kind"], each["inode"], each["processes"])
            for each in varied.json("sockets --port 5,6")["sockets"]] == [
        ("unaccepted", 0, []), ("orphan", 0, [])]


def test_sdpnetstat_has_each_socket_without_a_file_once(varied):
    lines = map(str.split, words(varied.run("", program=SDPNETSTAT).stdout))
    assert [(protocol, peer) for protocol, *_, peer, _ in lines
            if peer.startswith("192.0.2.2:")] == [
        ("tcp", "192.0.2.2:7"), ("tcp", "192.0.2.2:8"),
        ("sdp", "192.0.2.2:5"), ("sdp", "192.0.2.2:6")]


def test_json(tree):
    assert tree.json("sockets")["sockets"][1] == {
        "state": "ESTABLISHED", "local_address": "192.0.2.1",
        "local_port": 5432, "peer_address": "192.0.2.2", "peer_port": 40000,
        "recv_queue": 3, "send_queue": 16, "policy": "sdp", "transport": "ib",
        "device": "mlx5_0", "fallback": None, "fallback_cause": None,
        "bcopy_tx_bytes": 1000, "bcopy_rx_bytes": 24,
        "zcopy_tx_bytes": 3145728, "zcopy_rx_bytes": 0,
        "tcp_tx_bytes": 2000, "tcp_rx_bytes": 48,
        "losses": 0, "returns": 0, "last_loss": None, "last_loss_cause": None,
        "uid": 0, "inode": 2, "kind": "open",
        "processes": [{"pid": 99, "name": "psql"},
                      {"pid": 100, "name": "postgres"}]}


MAPPED = "7f00-7f10 r-xp 00000000 08:01 7 /usr/lib/libsdp.so"
PRELOADED = "A=b\0LD_PRELOAD=libm.so.6:/usr/lib/libsdp.so\0"


@pytest.mark.parametrize("files, reasons", [
    ({"maps": MAPPED}, ["plain"]),
    ({"environ": PRELOADED, "status": "Seccomp:\t2"}, ["plain"]),
    ({"environ": PRELOADED, "status": "Seccomp:\t0"}, ["unreached"]),
    ({"environ": "NOTE=LD_PRELOAD=libsdp.so", "status": "Seccomp:\t2"}, []),
])
def test_plain_sockets_of_programs_under_libsdp(tree, files, reasons):
    tree.write("proc/net", tcp=table(tcp_row(2), tcp_row(4)))
    add_process(tree, 1, "systemd", 4)
    add_process(tree, 200, "server", 2, 4)
    tree.write("proc/200", **files)
    rows = tree.json("sockets")["sockets"]
    assert [each["inode"] for each in rows] == [4] * len(reasons) + [1, 2, 3]
    assert [(each["fallback"], each["policy"], each["tcp_rx_bytes"])
            for each in rows[:-3]] == [(why, None, None) for why in reasons]
    assert tree.run("sockets -fH").stdout.count("\n") == len(reasons) + 1


def test_lost_links(tree: Tree) -> None:
    set_table(
        tree, row(4, lost="2 2 device"),
        row(5, ours="both tcp - link_lost 9 0 0 0 5 0", lost="3 2 silence"),
        row(6, ours="sdp - - link_lost 9 0 0 0 0 0", lost="1 0 error"),
        row(7, ours="both tcp - blocked 9 0 0 0 5 0"))
    assert [line.partition(":40000 ")[2]
            for line in words(tree.run("sockets -H").stdout)] == [
        "InfiniBand mlx5_0 1.00 KiB 3.00 MiB 2.00 KiB - "
        "2 lost, 2 regained: the device, port or address went away",
        "TCP - 9 B - 5 B - its RDMA link has failed "
        "3 lost, 2 regained: the peer fell silent over RDMA",
        "waiting - 9 B - - - its RDMA link has failed "
        "1 lost, 0 regained: the queue pair failed",
        "TCP - 9 B - 5 B - its TCP packets no longer pass"]

    on_tcp, blocked = tree.json("sockets --fallback")["sockets"]
    assert on_tcp.items() >= {
        "inode": 5, "losses": 3, "returns": 2, "last_loss": "silence",
        "last_loss_cause": "the peer fell silent over RDMA"}.items()
    assert (blocked["fallback"], blocked["losses"]) == ("blocked", 0)


@pytest.mark.parametrize("name, shown", [
    (b"\x1b[2J\x7f", r"\x1b[2J\x7f"),
    (b'a\n"b\\%n', r'a\x0a"b\x5c%n'),
    (b"\xff\xe2\x80", r"\xff\xe2\x80"),
    ("\x9b\u202e".encode(), r"\xc2\x9b\xe2\x80\xae"),
    ("caf\xe9\U0001f600".encode(), "caf\xe9\U0001f600")])
def test_process_name_stays_text(tree, name, shown):
    tree.write("proc/100", comm=name)
    assert f" {shown}[100]\n" in tree.run("sockets -l").stdout
    assert f" 100/{shown}\n" in tree.run("-lp", program=SDPNETSTAT).stdout

    text = tree.run("sockets -l --json").stdout
    assert text.isascii() and text[:-1].isprintable()
    found = json.loads(text)["sockets"][0]["processes"][0]["name"]
    assert found == ("\ufffd" * 3 if b"\xff" in name else name.decode())


def test_colour_only_on_a_terminal(tree):
    assert "\x1b" not in tree.run("sockets").stdout
    assert b"\x1b[32mInfiniBand" in tree.on_terminal("sockets")
    tree.environment["NO_COLOR"] = "1"
    assert b"\x1b" not in tree.on_terminal("sockets")


def test_ten_thousand_sockets(tree):
    inodes = range(20000, 10000, -1)
    set_table(tree, *map(row, inodes))
    add_process(tree, 7, "nginx", *sorted(inodes))
    assert tree.run("sockets").stdout.count(" nginx[7]\n") == len(inodes)


def test_newer_module(tree):
    set_table(tree, row(2, ours="both tcp - sunspots 0 0 0 0 0 0",
                        lost="1 0 mice", kind="open new words"))
    assert words(tree.run("sockets").stdout)[1].endswith(
        " sunspots 1 lost, 0 regained: mice")


@pytest.mark.parametrize("line", [
    row(2, ours="sdp"), row("two"), row(2, lost="1 0"),
    row(2, lost="x 0 -"), "0: 123:0 123:0", ""])
def test_unknown_format(tree, line):
    set_table(tree, row(1), line)
    assert "sdp:3: unknown format" in tree.run("sockets", 1).stderr


def test_table_of_version_0_1(tree):
    set_table(tree, " ".join(row(1).split()[:15]))
    [socket] = tree.json("sockets")["sockets"]
    assert (socket["state"], socket["losses"]) == ("ESTABLISHED", 0)


CONNECTION = "3 16 192.0.2.1:5432 192.0.2.2:40000 ESTABLISHED"


@pytest.mark.parametrize("options, rows", [
    ("-S", [f"sdp {CONNECTION}"]),
    ("-t", [f"tcp {CONNECTION}"]),
    ("-Sl", ["sdp 3 16 :::5432 :::* LISTEN"]),
    ("-anp", [f"tcp {CONNECTION} 99/psql",
              "tcp6 3 16 :::5432 :::* LISTEN 100/postgres",
              "sdp 3 16 :::5432 :::* LISTEN 100/postgres",
              f"sdp {CONNECTION} 99/psql"])])
def test_sdpnetstat(tree, options, rows):
    lines = words(tree.run(options, program=SDPNETSTAT).stdout)
    assert lines[1].startswith(
        "Proto Recv-Q Send-Q Local Address Foreign Address State")
    assert lines[2:] == rows


def test_sdpnetstat_shows_tcp_without_the_module(tree):
    (tree.root / "proc/net/sdp").unlink()
    assert words(tree.run("-t", program=SDPNETSTAT).stdout)[2:] == [
        f"tcp {CONNECTION}"] * 2


class Stream:
    """A connection under `both` that carries bytes only when it is told to."""

    def __init__(self, guest):
        self.guest, self.sent = guest, 0
        guest.set_sysctl("net.sdp.fallback_timeout_ms", 10000)
        guest.set_sysctl("net.sdp.idle_ms", 600000)
        guest.run("rm -f /tmp/feed; mkfifo /tmp/feed")
        guest.start(f"{SDPCTL} run socat -u TCP-LISTEN:{PORT},reuseaddr - "
                    ">/tmp/fed")
        guest.wait_for_listener(PORT)
        guest.start(f"{SDPCTL} run socat -u - TCP:{guest.address}:{PORT} "
                    "<>/tmp/feed")

    def send(self, size):
        self.sent += size
        self.guest.run(f"head -c {size} /dev/zero >/tmp/feed")
        self.guest.wait_for(f"[ $(stat -c %s /tmp/fed) = {self.sent} ]")

    def get_link(self):
        self.send(BUSY)
        self.guest.run(AWAIT_LINK)

    def server(self):
        row, = (each for each in json.loads(
            self.guest.run(f"{SDPCTL} sockets --json").stdout)["sockets"]
            if (each["local_port"], each["state"], each["kind"])
            == (PORT, "ESTABLISHED", "open"))
        return row


@with_module
@pytest.mark.slow
def test_connection_that_moves_to_a_link(guest):
    stream = Stream(guest)
    stream.send(5)
    assert stream.server().items() >= {
        "transport": "tcp", "fallback": "idle", "tcp_rx_bytes": 5,
        "fallback_cause": "it is not busy enough for RDMA"}.items()

    stream.get_link()
    before = stream.server()
    stream.send(1000)
    assert stream.server() == before | {
        "transport": "roce", "device": "rxe0", "fallback": None,
        "bcopy_rx_bytes": before["bcopy_rx_bytes"] + 1000}
    assert before["tcp_rx_bytes"] + before["bcopy_rx_bytes"] == 5 + BUSY


@with_module
@pytest.mark.slow
def test_connection_that_loses_its_link_and_returns(guest):
    guest.set_sysctl("net.sdp.fallback_cache_ms", 0)
    stream = Stream(guest)
    stream.get_link()
    stream.send(1000)

    guest.remove_device()
    stream.send(1000)
    lost = stream.server()
    guest.add_device()
    assert lost.items() >= {
        "transport": "tcp", "losses": 1, "returns": 0}.items()
    # The client's end of the link may be the first to hear of the removal.
    assert lost["last_loss"] in ("device", "peer")

    deadline = time.monotonic() + 60
    while not stream.server()["returns"] and time.monotonic() < deadline:
        stream.send(BUSY)
    assert (f"1 lost, 1 regained: {lost['last_loss_cause']}"
            in guest.run(f"{SDPCTL} sockets").stdout)
    stats = json.loads(guest.run(f"{SDPCTL} stats --json").stdout)
    assert "device" in [each["reason"] for each in stats["link_losses"]]


@with_module
def test_real_sockets(guest):
    program = guest.start(f"{PEER} hold {guest.address} {PORT}")
    *inodes, port, _ = program.wait_for_output("holding").stdout.split()
    found = {str(each["inode"]): each for each in json.loads(
        guest.run(f"{SDPCTL} sockets --json").stdout)["sockets"]}
    listener, client, server = (found[inode] for inode in inodes)

    assert (listener["state"], listener["local_port"]) == ("LISTEN", PORT)
    assert client["bcopy_tx_bytes"] == 8
    assert server.items() >= {
        "peer_address": guest.address, "peer_port": int(port), "recv_queue": 3,
        "transport": "roce", "device": "rxe0",
        "processes": [{"pid": program.pid, "name": "python3"}]}.items()

    ends = f"{guest.address}:{PORT} {guest.address}:{port}"
    assert [line for line in words(guest.run(f"{SDPNETSTAT} -anp").stdout)
            if ends in line] == [
                f"sdp 3 0 {ends} ESTABLISHED {program.pid}/python3"]
    assert "only root" in guest.run(f"{SDPCTL} sockets", user=True).stderr


@with_module
def test_real_sockets_without_a_file(guest):
    """The server never accepts, so the client closes with bytes unsent."""
    job = guest.start(f"""exec {SDPCTL} run --policy sdp python3 -c '
import signal, socket
server = socket.socket()
server.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 4096)
server.bind(("{guest.address}", 0))
server.listen()
with socket.socket() as client:
    client.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, 1 << 20)
    client.connect(server.getsockname())
    client.send(bytes(1 << 22), socket.MSG_DONTWAIT)
print(server.getsockname()[1], "closed", flush=True)
signal.pause()'""").wait_for_output("closed")
    port = job.stdout.split()[0]

    def rows(state):
        return json.loads(guest.run(f"{SDPCTL} sockets -j --port {port} "
                                    f"--state {state}").stdout)["sockets"]

    guest.wait_until(lambda: any(each["recv_queue"] for each in
                                 rows("unaccepted")), "the bytes")
    (child,), (orphan,) = rows("unaccepted"), rows("orphan")
    assert orphan["send_queue"] and orphan["processes"] == []
    assert child["peer_port"] == orphan["local_port"]
    assert [line.split()[0] for line in words(guest.run(
        f"{SDPNETSTAT}").stdout) if f":{port} " in line] == ["sdp", "sdp"]


@with_module
@pytest.mark.parametrize("command, reason", [
    pytest.param(f"{DYNAMIC} mptcp4", "mptcp", id="mptcp"),
    pytest.param(f"{STATIC} uring-socket", "plain", id="io_uring"),
    pytest.param(f"env {STATIC} tcp4", "unreached", id="static-child"),
])
def test_real_socket_that_cannot_use_sdp(guest, command, reason):
    build_programs()
    guest.start(f"{SDPCTL} run {command} bind=0.0.0.0:{PORT} listen accept")
    guest.wait_for_listener(PORT)
    listener, = json.loads(
        guest.run(f"{SDPCTL} sockets -l --json").stdout)["sockets"]
    assert (listener["local_port"], listener["fallback"]) == (PORT, reason)
