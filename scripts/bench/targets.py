# SPDX-License-Identifier: GPL-2.0
"""The project's targets, with default settings unless a method is named.

The policy is sdp, unless it is said to be both.
"""

import operator
from dataclasses import dataclass
from functools import partial
from typing import Callable, Iterator

from .plan import (COLUMNS, CROSSOVER_SIZES, IDLE_CONNECTIONS, PARALLEL_SIZE,
                   ROWS, STREAM_SIZES, round_trip_key, size_title, stream_key)
from .results import COUNTED, Results
from .tables import Table, number

PEERS = ("rsockets", "smc")
COMPARISONS = {"at least": operator.ge, "above": operator.gt,
               "at most": operator.le, "below": operator.lt}
# The kernel's own timers are never quite the same in two windows. A timer for
# each connection would go over these if it fired once.
IDLE_WAKEUPS = IDLE_CONNECTIONS / ROWS["idle"].seconds
IDLE_CPU_PERCENT = 0.01

# Messages a second in version 0.1, instruction-counted, by row and method.
VERSION_0_1 = {
    ("rtt-1", "bcopy"): 12444.4,
    ("rtt-16k", "bcopy"): 1987.92,
    ("rtt-4k", "read"): 4049.68,
    ("64", "bcopy"): 340803,
    ("4k", "bcopy"): 18156,
    ("64k", "read"): 1366.02,
    ("64k", "write"): 1348.76,
    ("1m", "bcopy"): 75.5526,
    ("1m", "read"): 81.8268,
    ("1m", "write"): 87.605,
}
# Rows and columns that are held against those, and the method that each uses.
ON_A_LINK = [
    ("rtt-1", "sdp", "bcopy"), ("rtt-1", "both", "bcopy"),
    ("rtt-16k", "bcopy", "bcopy"), ("rtt-4k", "zcopy", "read"),
    ("64", "sdp", "bcopy"), ("64", "both", "bcopy"),
    ("4k", "sdp", "bcopy"), ("4k", "both", "bcopy"),
    ("64k", "read", "read"), ("64k", "write", "write"),
    ("1m", "bcopy", "bcopy"), ("1m", "sdp", "read"), ("1m", "both", "read"),
    ("1m", "write", "write"),
]


@dataclass(frozen=True)
class Target:
    title: str
    # Raises KeyError if the run left out what it needs.
    figure: Callable[[Results], float]
    comparison: str
    bound: float


def _figure(row: str, name: str, results: Results,
            column: str = "sdp") -> float:
    return results.cells[row][column][name]


def _against(row: str, others: tuple[str, ...], results: Results,
             column: str = "sdp") -> float:
    return results.rate(row, column) / max(results.rate(row, other)
                                           for other in others)


def _against_0_1(row: str, column: str, method: str) -> Target:
    def figure(results: Results) -> float:
        if not results.setting.endswith(COUNTED):
            raise KeyError("only counts of instructions compare")
        return results.rate(row, column) / VERSION_0_1[row, method]

    policy = ", both" if column == "both" else ""
    return Target(f"{ROWS[row].title} by {COLUMNS[method]}{policy} / 0.1's",
                  figure, "at least", 0.97)


def _outside(results: Results) -> float:
    return (_figure("cpu", "outside_per_byte", results)
            / results.cells["cpu"]["bcopy"]["outside_per_byte"])


def _against_one(row: str, results: Results) -> float:
    return (results.rate(row, "sdp")
            / results.rate(stream_key(PARALLEL_SIZE), "sdp"))


def _parallel(streams: int) -> Iterator[Target]:
    row = f"x{streams}"
    yield Target(f"{streams} streams / one stream",
                 partial(_against_one, row), "at least", 0.95)
    yield Target(f"{streams} streams, least / fair share",
                 partial(_figure, row, "least_share"), "at least", 0.5)
    yield Target(f"{streams} streams, most / fair share",
                 partial(_figure, row, "most_share"), "at most", 2)


TARGETS = [
    Target("1 MiB stream, share of bytes by ZCopy",
           partial(_figure, "1m", "by_zcopy"), "at least", 0.9),
    Target("1 MiB stream / BCopy",
           partial(_against, "1m", ("bcopy",)), "above", 1),
    Target("1 MiB stream / verbs Read",
           partial(_against, "1m", ("verbs-read",)), "at least", 0.9),
    Target("1 MiB stream by Write / verbs",
           partial(_against, "1m", ("verbs",), column="write"),
           "at least", 0.97),
    Target("Instructions outside the device / BCopy's",
           _outside, "at most", 0.1),
    *(Target(f"{size_title(size)} stream / better of rsockets and SMC-R",
             partial(_against, stream_key(size), PEERS), "at least", 1)
      for size in STREAM_SIZES if size >= 64),
    Target("64 B writes / SMC-R",
           partial(_against, "64", ("smc",)), "at least", 1.2),
    Target("1 B round trips / better of rsockets and SMC-R",
           partial(_against, "rtt-1", PEERS), "at least", 1),
    *_parallel(8),
    *_parallel(64),
    *(_against_0_1(*each) for each in ON_A_LINK),
    Target("Connect, echo, close, both / TCP",
           partial(_against, "connect", ("tcp",), column="both"),
           "at least", 0.9),
    Target("Connect, echo, close, kept link / SMC-R",
           partial(_against, "connect", ("smc",)), "at least", 1.6),
    Target("KiB per idle end, both",
           partial(_figure, "idle", "kib_per_end", column="both"),
           "at most", 8),
    Target("KiB per idle end",
           partial(_figure, "idle", "kib_per_end"), "at most", 136),
    Target(f"{IDLE_CONNECTIONS} idle connections, wake-ups/s",
           partial(_figure, "idle", "wakeups_per_second"), "below",
           IDLE_WAKEUPS),
    Target(f"{IDLE_CONNECTIONS} idle connections, % CPU",
           partial(_figure, "idle", "cpu_percent"), "below", IDLE_CPU_PERCENT),
    Target("MPJ Express, 1 MiB, share of bytes by ZCopy",
           partial(_figure, "mpj-1m", "by_zcopy"), "at least", 0.9),
]


def verdicts(results: Results) -> Table:
    table = Table(["SDP with default settings", "Figure", "Target", "Verdict"])
    for target in TARGETS:
        try:
            figure = target.figure(results)
        except KeyError:
            continue
        met = COMPARISONS[target.comparison](figure, target.bound)
        table.lines.append([target.title, number(figure, digits=4),
                            f"{target.comparison} {target.bound:g}",
                            "met" if met else "MISSED"])
    return table


def _crossover(key: Callable[[int], str], column: str,
               results: Results) -> str:
    """The least size from which a column beats BCopy at every size."""
    least = "never"
    for size in reversed(CROSSOVER_SIZES):
        if results.rate(key(size), column) <= results.rate(key(size), "bcopy"):
            break
        least = size_title(size)
    return least


def crossovers(results: Results) -> Table:
    table = Table(["ZCopy beats BCopy in a", "from"])
    for title, key in ("stream", stream_key), ("round trip", round_trip_key):
        try:
            table.lines.append([title, _crossover(key, "zcopy", results)])
        except KeyError:
            continue
    return table
