# SPDX-License-Identifier: GPL-2.0
"""The project's targets, with default settings unless a method is named.

The policy is sdp, unless it is said to be both.
"""

import operator
from dataclasses import dataclass
from functools import partial
from typing import Callable, Iterator

from .plan import (CROSSOVER_SIZES, IDLE_CONNECTIONS, IPOIB, KIB,
                   PARALLEL_SIZE, ROWS, STREAM_SIZES, Place, keys_in,
                   round_trip_key, size_title, stream_key)
from .results import Results
from .tables import Table, against_better_path, number

PEERS = ("rsockets", "smc")
COMPARISONS = {"at least": operator.ge, "above": operator.gt,
               "at most": operator.le, "below": operator.lt}
# The kernel's own timers are never quite the same in two windows. A timer for
# each connection would go over these if it fired once.
IDLE_WAKEUPS = IDLE_CONNECTIONS / ROWS["idle"].seconds
IDLE_CPU_PERCENT = 0.01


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


def _outside(row: str, results: Results) -> float:
    return (_figure(row, "outside", results)
            / _figure(row, "outside", results, "bcopy"))


def _worst_with_delay(results: Results) -> float:
    return min(against_better_path(results, key)
               for key in keys_in(Place.DELAY))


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
    Target("Worst size and delay / better of BCopy and ZCopy",
           _worst_with_delay, "at least", 0.9),
    Target("1 MiB stream, share of bytes by ZCopy",
           partial(_figure, "1m", "by_zcopy"), "at least", 0.9),
    Target("1 MiB stream / BCopy",
           partial(_against, "1m", ("bcopy",)), "above", 1),
    Target("1 MiB stream / verbs Read",
           partial(_against, "1m", ("verbs-read",)), "at least", 0.98),
    Target("1 MiB stream by Write / verbs",
           partial(_against, "1m", ("verbs",), column="write"),
           "at least", 0.98),
    Target("Instructions outside the device / BCopy's",
           partial(_outside, "cpu-1m"), "at most", 0.1),
    Target("The same with huge pages",
           partial(_outside, "cpu-huge"), "at most", 0.05),
    *(Target(f"{size_title(size)} stream / better of rsockets and SMC-R",
             partial(_against, stream_key(size), PEERS), "at least",
             1.1 if size == 64 * KIB else 1)
      for size in STREAM_SIZES if size >= 64),
    Target(f"{ROWS['64-batch'].title} / SMC-R",
           partial(_against, "64-batch", ("smc",)), "at least", 1.3),
    Target("1 B round trips / better of rsockets and SMC-R",
           partial(_against, "rtt-1", PEERS), "at least", 1.1),
    *_parallel(8),
    *_parallel(64),
    *(Target(f"{ROWS[row].title} / better mode of IPoIB",
             partial(_against, row, tuple(IPOIB)), "above", 1)
      for row in ("ib-1m", "ib-rtt-1")),
    *(Target(f"{ROWS[row].title}, firmware commands a message",
             partial(_figure, row, "commands"), "at most", 0)
      for row in keys_in(Place.INFINIBAND)),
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
    Target("Redis GET, 1 MiB / SMC-R",
           partial(_against, "redis-1m", ("smc",)), "at least", 1.1),
    *(Target(f"{ROWS[row].title}, share of bytes by ZCopy",
             partial(_figure, row, "by_zcopy"), "at least", 0.9)
      for row in ("nginx-1m", "curl-1m")),
    Target("nginx, closing, 1 KiB, both / TCP",
           partial(_against, "nginx-close-1k", ("tcp",), column="both"),
           "at least", 0.95),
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
