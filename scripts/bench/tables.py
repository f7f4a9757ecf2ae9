# SPDX-License-Identifier: GPL-2.0
"""Results as tables, for the terminal and the manual alike."""

import math
from dataclasses import dataclass, field
from typing import Callable, Iterator, Sequence

from .plan import COLUMNS, FORCED_ZCOPY, MIB, PROGRAMS, ROWS, Row
from .results import Cell, Results

MOSTLY = 0.9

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
        yield "Instructions/B, device", _plain("device_per_byte")
        yield "Instructions/B, outside", _plain("outside_per_byte")
    elif row.test == "idle":
        yield "KiB per idle end", _plain("kib_per_end")
        yield (f"{row.connections} idle, wake-ups/s",
               _plain("wakeups_per_second"))
        yield f"{row.connections} idle, % CPU", _plain("cpu_percent")
    elif row.test in ("redis", "nginx"):
        yield f"{row.title}, requests/s", _plain("per_second")
    elif row.test == "mpj":
        yield f"{row.title} round trip, us", _rate(row, microseconds)
    elif row.test == "pingpong":
        yield f"{row.title}, us", _rate(row, microseconds)
    elif row.test == "connect":
        yield f"{row.title}/s", _plain("per_second")
    else:
        yield f"{row.title}, MB/s", _rate(row, megabytes)
        if row.size == 64:
            yield "64 B writes/s", _plain("per_second")
        if row.connections > 1:
            yield f"{row.connections} streams, fair shares", lambda cell: (
                f"{cell['least_share']:.2f}-{cell['most_share']:.2f}")
    if row.test in PROGRAMS and row.size >= MIB:
        yield f"{row.title}, % by ZCopy", lambda cell: (
            number(100 * cell["by_zcopy"]) if "by_zcopy" in cell else "")


def _text(show: Format, column: str, cell: Cell) -> str:
    """Brackets mark a forced path that fewer than MOSTLY of the bytes took."""
    if column in FORCED_ZCOPY and cell[f"by_{column}"] < MOSTLY:
        return f"[{show(cell)}]"
    return show(cell)


def figures(results: Results, wanted: Sequence[str] = tuple(COLUMNS),
            keys: Sequence[str] = tuple(ROWS)) -> Table:
    rows = {key: results.cells[key] for key in keys if key in results.cells}
    columns = [column for column in wanted
               if any(column in cells for cells in rows.values())]
    return Table(["Traffic", *(COLUMNS[column] for column in columns)], [
        [title, *(_text(show, column, cells[column]) if column in cells else ""
                  for column in columns)]
        for key, cells in rows.items() for title, show in formats(ROWS[key])])
