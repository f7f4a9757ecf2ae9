# SPDX-License-Identifier: GPL-2.0
"""The project's targets for SDP with its default settings."""

import operator
from dataclasses import dataclass
from functools import partial
from typing import Callable, Iterator

from .plan import (CROSSOVER_SIZES, IDLE_CONNECTIONS, PARALLEL_SIZE, ROWS,
                   STREAM_SIZES, round_trip_key, size_title, stream_key)
from .results import Results
from .tables import Table, number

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


def _figure(row: str, name: str, results: Results) -> float:
    return results.cells[row]["sdp"][name]


def _against(row: str, others: tuple[str, ...], results: Results) -> float:
    return results.rate(row, "sdp") / max(results.rate(row, other)
                                          for other in others)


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
    Target("1 MiB stream / verbs",
           partial(_against, "1m", ("verbs",)), "at least", 0.97),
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
    Target("Connect, echo, close / SMC-R",
           partial(_against, "connect", ("smc",)), "at least", 0.7),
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
