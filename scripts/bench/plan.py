# SPDX-License-Identifier: GPL-2.0
"""What is measured: kinds of traffic in rows, and transports in columns."""

from dataclasses import dataclass, replace
from typing import Iterable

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
PROGRAMS = {"redis": "Redis GET", "nginx": "nginx GET", "mpj": "MPJ Express"}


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


def stays_on_tcp(row: Row, column: str) -> bool:
    """Under the policy both, only a busy connection gets a link."""
    return column == "tcp" or (column == "both"
                               and row.test in ("idle", "connect"))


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
    return Row(f"{size_title(size)} stream", "stream", size,
               0.35 if size >= PARALLEL_SIZE else 0.1,
               (*SOCKETS, *(column for column in wanted if wanted[column])))


def _round_trip(size: int, columns: Iterable[str]) -> Row:
    return Row(f"{size_title(size)} round trip", "pingpong", size, 0.05,
               tuple(columns))


def _parallel(streams: int, seconds: float) -> Row:
    return Row(f"{streams} streams of {size_title(PARALLEL_SIZE)}", "stream",
               PARALLEL_SIZE, seconds, MANY_SOCKETS, streams)


def _program(name: str, size: int, seconds: float) -> tuple[str, Row]:
    # SMC-R refuses SO_REUSEPORT, which nginx is set up with, and does not
    # carry the connections of MPJ Express.
    columns = MANY_SOCKETS if name == "redis" else ("sdp", "tcp")
    return f"{name}-{stream_key(size)}", Row(
        f"{PROGRAMS[name]}, {size_title(size)}", name, size, seconds,
        ("both", *columns))


ROWS = {
    # First, before a transport has buffers to reuse.
    "idle": Row("idle", "idle", 1, 20, ("both", *MANY_SOCKETS),
                IDLE_CONNECTIONS),
    "rtt-1": _round_trip(1, ("both", *SOCKETS, "verbs")),
    **{round_trip_key(size): _round_trip(size, ("bcopy", "zcopy"))
       for size in CROSSOVER_SIZES},
    **{stream_key(size): _stream(size) for size in STREAM_SIZES},
    "cpu": replace(_stream(MIB), columns=("sdp", "bcopy"), profiled=True),
    "x8": _parallel(8, 0.35),
    "x64": _parallel(64, 1.2),
    "connect": Row("Connect, echo, close", "connect", 1, 0.2,
                   ("both", *SOCKETS)),
    **dict([_program("redis", 64, 0.5), _program("redis", MIB, 1),
            _program("nginx", KIB, 1), _program("nginx", MIB, 1),
            _program("mpj", 1, 0.15), _program("mpj", MIB, 0.35)]),
}
