# SPDX-License-Identifier: GPL-2.0
"""Results as tables, for the terminal and the manual alike."""

import math
from dataclasses import dataclass, field
from typing import Callable, Iterator, Mapping, Sequence

from .plan import (COLUMNS, DELAY_SIZES, DELAYS_MS, FORCED_ZCOPY, KIB, MIB,
                   PATHS, ROWS, Place, Row, delay_key, keys_in, traffic_title)
from .results import Cell, Results

MOSTLY = 0.9
LARGE = 128 * KIB
# Figures of a cell that are counts for each message, and their titles.
INSTRUCTIONS = {"client": "Sender", "server": "Receiver", "shared": "Shared",
                "outside": "All", "device": "(Device)"}
ADAPTER = {"mappings": "Mappings", "synced": "Synced, B",
           "registrations": "Registrations", "posts": "Posts",
           "receives": "Receives", "doorbells": "Doorbells",
           "interrupts": "Interrupts", "commands": "Commands"}

Format = Callable[[Cell], str]


@dataclass
class Table:
    """Prints as one of reStructuredText's simple tables."""

    header: list[str]
    lines: list[list[str]] = field(default_factory=list)

    def __str__(self) -> str:
        widths = [max(map(len, column))
                  for column in zip(self.header, *self.lines)]
        rule = ["=" * width for width in widths]
        return "\n".join(
            "  ".join([line[0].ljust(widths[0]),
                       *map(str.rjust, line[1:], widths[1:])]).rstrip()
            for line in (rule, self.header, rule, *self.lines, rule))


def number(value: float, digits: int = 3) -> str:
    magnitude = math.floor(math.log10(abs(value))) if value else digits
    return f"{value:,.{min(max(digits - 1 - magnitude, 0), 4)}f}"


def megabytes(row: Row, per_second: float) -> float:
    return per_second * row.size / 1e6


def microseconds(_: Row, per_second: float) -> float:
    return 1e6 / per_second


def _plain(figure: str) -> Format:
    return lambda cell: number(cell[figure])


def _rate(row: Row, convert: Callable[[Row, float], float]) -> Format:
    return lambda cell: number(convert(row, cell["per_second"]))


def formats(row: Row) -> Iterator[tuple[str, Format]]:
    """A row's lines: their titles, and how they show a cell."""
    if row.profiled:
        yield f"{row.title}, instructions outside", _plain("outside")
    elif row.test == "idle":
        yield "KiB per idle end", _plain("kib_per_end")
        yield (f"{row.connections} idle, wake-ups/s",
               _plain("wakeups_per_second"))
        yield f"{row.connections} idle, % CPU", _plain("cpu_percent")
    elif row.test in ("redis", "nginx", "nginx-close", "curl"):
        yield f"{row.title}, requests/s", _plain("per_second")
    elif row.test == "mpj":
        yield f"{row.title} round trip, us", _rate(row, microseconds)
    elif row.test == "pingpong":
        yield f"{row.title}, us", _rate(row, microseconds)
    elif row.test == "connect":
        yield f"{row.title}/s", _plain("per_second")
    else:
        yield f"{row.title}, MB/s", _rate(row, megabytes)
        if row.size == 64 and not row.read_size:
            yield "64 B writes/s", _plain("per_second")
        if row.connections > 1:
            yield f"{row.connections} streams, fair shares", lambda cell: (
                f"{cell['least_share']:.2f}-{cell['most_share']:.2f}")
    if row.place is Place.PROGRAMS and (row.size >= LARGE
                                        or row.test == "postgres"):
        yield f"{row.title}, % by ZCopy", lambda cell: (
            number(100 * cell["by_zcopy"]) if "by_zcopy" in cell else "")


def _text(show: Format, column: str, cell: Cell) -> str:
    """Brackets mark a forced path that fewer than MOSTLY of the bytes took."""
    if column in FORCED_ZCOPY and cell[f"by_{column}"] < MOSTLY:
        return f"[{show(cell)}]"
    return show(cell)


def figures(results: Results, keys: Sequence[str],
            wanted: Sequence[str] = tuple(COLUMNS),
            heading: str = "Traffic") -> Table:
    rows = {key: results.cells[key] for key in keys if key in results.cells}
    columns = [column for column in wanted
               if any(column in cells for cells in rows.values())]
    return Table([heading, *(COLUMNS[column] for column in columns)], [
        [title, *(_text(show, column, cells[column]) if column in cells else ""
                  for column in columns)]
        for key, cells in rows.items() for title, show in formats(ROWS[key])])


def against_better_path(results: Results, key: str) -> float:
    """The speed of the defaults over BCopy's or ZCopy's, or KeyError."""
    return results.rate(key, "sdp") / max(results.rate(key, path)
                                          for path in PATHS)


def _by_delay(heading: str, figure: Callable[[str], float]) -> Table:
    """`figure` takes a row's key, and raises KeyError if it is missing."""
    def text(key: str) -> str:
        try:
            return f"{figure(key):.2f}"
        except KeyError:
            return ""

    lines = [[traffic_title(test, size),
              *(text(delay_key(delay, test, size)) for delay in DELAYS_MS)]
             for test, sizes in DELAY_SIZES.items() for size in sizes]
    return Table([heading, *(f"{delay:g} ms" for delay in DELAYS_MS)],
                 [line for line in lines if any(line[1:])])


def _counts(results: Results, keys: Sequence[str], heading: str,
            titles: Mapping[str, str], unit: int = 0) -> Table:
    """Counts for each message, or else for each `unit` bytes of a stream."""
    table = Table([heading, "Transport", *titles.values()])
    for key in keys:
        row = ROWS[key]
        if unit and row.test != "stream":
            continue
        scale = unit / row.size if unit else 1
        table.lines += [
            [row.title, COLUMNS[column],
             *(number(cell[name] * scale) for name in titles)]
            for column, cell in results.cells.get(key, {}).items()]
    return table


def special(results: Results) -> dict[str, Table]:
    """The tables of the rows that are profiled, delayed or on InfiniBand."""
    profiled = keys_in(Place.PLAIN, profiled=True)
    infiniband = keys_in(Place.INFINIBAND)
    return {
        "instructions-message": _counts(
            results, profiled, "Instructions/message", INSTRUCTIONS),
        "instructions-byte": _counts(
            results, profiled, "Instructions/B", INSTRUCTIONS, 1),
        "delay": figures(results, keys_in(Place.DELAY),
                         heading="Delay and traffic"),
        "delay-speed": _by_delay(
            "SDP / better of BCopy and ZCopy",
            lambda key: against_better_path(results, key)),
        "delay-share": _by_delay(
            "SDP's share by ZCopy",
            lambda key: results.cells[key]["sdp"]["by_zcopy"]),
        "ipoib": figures(results, infiniband, heading="On InfiniBand"),
        "adapter-message": _counts(
            results, infiniband, "For each message", ADAPTER),
        "adapter-mib": _counts(
            results, infiniband, "For each MiB", ADAPTER, MIB),
    }
