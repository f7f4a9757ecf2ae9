# SPDX-License-Identifier: GPL-2.0
"""What is measured: kinds of traffic in rows, and transports in columns."""

from dataclasses import dataclass, replace
from enum import Enum, auto
from typing import Iterable, Iterator

KIB = 1024
MIB = 1024 * KIB
LEAST_THRESHOLD = 4 * KIB
# A smaller buffer is never advertised for Write.
LEAST_SINK = 16 * KIB
CROSSOVER_SIZES = [LEAST_THRESHOLD << shift for shift in range(5)]
STREAM_SIZES = [1, 64, 256, KIB, *CROSSOVER_SIZES, 256 * KIB, MIB, 16 * MIB]
# qperf runs for whole seconds, and counts only whole messages.
VERBS_SIZES = (64, 4 * KIB, 64 * KIB, MIB)
PARALLEL_SIZE = 256 * KIB
IDLE_CONNECTIONS = 200
BATCH_SIZE = 64 * KIB
# Each way.
DELAYS_MS = (0, 0.15, 1.5, 15)
DELAY_SIZES = {"stream": (32 * KIB, 128 * KIB, MIB, 16 * MIB),
               "pingpong": (32 * KIB, 128 * KIB, MIB)}
# Filling and draining the wire then takes a few percent of the timed part.
TIMED_ROUND_TRIPS = 50
# Windows must grow, and SDP must choose its path.
DELAY_WARM_UP_SHARE = 0.5

# In the order of measuring: in one guest, SMC-R leaves rdma_cm unusable.
COLUMNS = {
    "both": "both",
    "sdp": "SDP",
    "bcopy": "BCopy",
    "zcopy": "ZCopy",
    "read": "Read",
    "write": "Write",
    "verbs": "verbs",
    "verbs-read": "verbs Read",
    "tcp": "TCP",
    "ipoib-ud": "IPoIB datagram",
    "ipoib-cm": "IPoIB connected",
    "rsockets": "rsockets",
    "smc": "SMC-R",
}
SOCKETS = ("sdp", "tcp", "rsockets", "smc")
# Debian 12's rsockets hangs at the sixth connection of a process.
MANY_SOCKETS = ("sdp", "tcp", "smc")
FORCED_ZCOPY = ("zcopy", "read", "write")
# These have the policy sdp.
SDP_COLUMNS = ("sdp", "bcopy", *FORCED_ZCOPY)
BOTH_SIZES = (64, 4 * KIB, MIB)
VERBS = ("verbs", "verbs-read")
PATHS = ("bcopy", "zcopy")
# TCP over IPoIB, by the interface's mode.
IPOIB = {"ipoib-ud": "datagram", "ipoib-cm": "connected"}
PROGRAMS = {"redis": "Redis GET", "nginx": "nginx, wrk",
            "nginx-close": "nginx, wrk, closing", "curl": "nginx, curl",
            "postgres": "PostgreSQL COPY", "iperf3": "iperf3",
            "mpj": "MPJ Express"}


class Place(Enum):
    """Each needs a guest of its own."""

    PLAIN = auto()
    DELAY = auto()
    INFINIBAND = auto()
    PROGRAMS = auto()


@dataclass(frozen=True)
class Row:
    title: str
    # One of the tests of build/traffic, or of PROGRAMS.
    test: str
    size: int
    seconds: float
    columns: tuple[str, ...]
    connections: int = 1
    profiled: bool = False
    place: Place = Place.PLAIN
    delay_ms: float = 0
    # Of a stream's reader, if it takes more than a message at a time.
    read_size: int = 0
    huge_pages: bool = False


def stays_on_tcp(row: Row, column: str) -> bool:
    """Under the policy both, only a busy connection gets a link."""
    return column == "tcp" or (column == "both" and row.test in (
        "idle", "connect", "nginx-close"))


def size_title(size: int) -> str:
    for unit, name in (MIB, "MiB"), (KIB, "KiB"):
        if size >= unit:
            return f"{size // unit} {name}"
    return f"{size} B"


def stream_key(size: int) -> str:
    """As in 64, 4k and 1m."""
    return size_title(size).replace(" ", "").rstrip("iB").lower()


def round_trip_key(size: int) -> str:
    return f"rtt-{stream_key(size)}"


def _key(test: str, size: int) -> str:
    return stream_key(size) if test == "stream" else round_trip_key(size)


def delay_key(delay_ms: float, test: str, size: int) -> str:
    return f"delay{delay_ms:g}-{_key(test, size)}"


def traffic_title(test: str, size: int) -> str:
    kind = "stream" if test == "stream" else "round trip"
    return f"{size_title(size)} {kind}"


def _stream(size: int) -> Row:
    wanted = {
        "both": size in BOTH_SIZES,
        "bcopy": size >= LEAST_THRESHOLD,
        "zcopy": size in CROSSOVER_SIZES,
        "read": size >= LEAST_SINK,
        "write": size >= LEAST_SINK,
        "verbs": size in VERBS_SIZES,
        "verbs-read": size == MIB,
    }
    return Row(traffic_title("stream", size), "stream", size,
               0.35 if size >= PARALLEL_SIZE else 0.1,
               (*SOCKETS, *(column for column in wanted if wanted[column])))


def _round_trip(size: int, columns: Iterable[str]) -> Row:
    return Row(traffic_title("pingpong", size), "pingpong", size, 0.05,
               tuple(columns))


def _parallel(streams: int, seconds: float) -> Row:
    return Row(f"{streams} streams of {size_title(PARALLEL_SIZE)}", "stream",
               PARALLEL_SIZE, seconds, MANY_SOCKETS, streams)


def _profiled(test: str, size: int, seconds: float,
              columns: tuple[str, ...]) -> Row:
    return Row(traffic_title(test, size), test, size, seconds, columns,
               profiled=True)


def _delayed() -> Iterator[tuple[str, Row]]:
    # The only kernel whose rxe works in namespaces has no SMC.
    columns = ("sdp", *PATHS, "verbs", "tcp", "rsockets")
    for delay_ms in DELAYS_MS:
        for test, sizes in DELAY_SIZES.items():
            for size in sizes:
                seconds = max(0.35 if size >= MIB else 0.2,
                              TIMED_ROUND_TRIPS * 2 * delay_ms / 1000)
                yield delay_key(delay_ms, test, size), Row(
                    f"{delay_ms:g} ms, {traffic_title(test, size)}", test,
                    size, seconds, columns, place=Place.DELAY,
                    delay_ms=delay_ms)


def _on_infiniband(test: str, size: int, seconds: float,
                   paths: tuple[str, ...] = ()) -> tuple[str, Row]:
    return f"ib-{_key(test, size)}", Row(
        traffic_title(test, size), test, size, seconds,
        ("sdp", *paths, *IPOIB), place=Place.INFINIBAND)


def _program(name: str, size: int, seconds: float) -> tuple[str, Row]:
    # SMC-R does not carry the connections of MPJ Express.
    columns = ("sdp", "tcp") if name == "mpj" else MANY_SOCKETS
    return f"{name}-{stream_key(size)}", Row(
        f"{PROGRAMS[name]}, {size_title(size)}", name, size, seconds,
        ("both", *columns), place=Place.PROGRAMS)


ROWS = {
    # First, before a transport has buffers to reuse.
    "idle": Row("idle", "idle", 1, 20, ("both", *MANY_SOCKETS),
                IDLE_CONNECTIONS),
    "rtt-1": _round_trip(1, ("both", *SOCKETS, "verbs")),
    **{round_trip_key(size): _round_trip(size, PATHS)
       for size in CROSSOVER_SIZES},
    **{stream_key(size): _stream(size) for size in STREAM_SIZES},
    "64-batch": replace(
        _stream(64), title=f"64 B stream, {size_title(BATCH_SIZE)} reads",
        columns=SOCKETS, read_size=BATCH_SIZE),
    "cpu-rtt-1": _profiled("pingpong", 1, 0.05, SOCKETS),
    "cpu-4k": _profiled("stream", 4 * KIB, 0.1, SOCKETS),
    "cpu-1m": _profiled("stream", MIB, 0.7, (*SOCKETS, *PATHS)),
    "cpu-huge": replace(_profiled("stream", MIB, 0.7, ("sdp", *PATHS)),
                        title="1 MiB, huge pages", huge_pages=True),
    "x8": _parallel(8, 0.35),
    "x64": _parallel(64, 1.2),
    "connect": Row("Connect, echo, close", "connect", 1, 0.2,
                   ("both", *SOCKETS)),
    **dict(_delayed()),
    **dict([_on_infiniband("pingpong", 1, 0.05),
            _on_infiniband("stream", 4 * KIB, 0.1),
            _on_infiniband("stream", 64 * KIB, 0.2, PATHS),
            _on_infiniband("stream", MIB, 0.5, PATHS)]),
    **dict([_program("redis", 64, 0.5), _program("redis", MIB, 2),
            _program("nginx", KIB, 1), _program("nginx-close", KIB, 1),
            _program("nginx", MIB, 3), _program("curl", MIB, 1),
            _program("postgres", KIB, 0.5), _program("iperf3", 128 * KIB, 2),
            _program("mpj", 1, 0.15), _program("mpj", MIB, 0.35)]),
}


def keys_in(place: Place, profiled: bool = False) -> list[str]:
    return [key for key, row in ROWS.items()
            if row.place is place and row.profiled == profiled]
