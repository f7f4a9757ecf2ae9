# SPDX-License-Identifier: GPL-2.0
"""Results as SVG plots, drawn by gnuplot."""

import tempfile
from pathlib import Path
from typing import Callable, Sequence

from testbed import host

from .plan import (COLUMNS, CROSSOVER_SIZES, DELAY_SIZES, ROWS, STREAM_SIZES,
                   Row, delay_key, round_trip_key, size_title, stream_key)
from .results import Results
from .tables import megabytes

# Okabe and Ito's colours, which the colour-blind can tell apart.
COLOURS = ("#d55e00", "#0072b2", "#009e73", "#cc79a7", "#000000")
STYLE = """
set terminal svg size 720,400 font 'sans,13' background 'white'
set logscale x 2
set grid ytics linecolor '#cccccc' dashtype solid
set border 3
set tics nomirror
set key bottom right
"""
PLOTTED_DELAY_MS = 1.5

Line = list[tuple[int, float]]


def _line(results: Results, column: str, keys: Sequence[str],
          value: Callable[[Row, float], float]) -> Line:
    return [(ROWS[key].size, value(ROWS[key], rate)) for key in keys
            if (rate := results.get(key, column))]


def _draw(path: Path, settings: str, sizes: Sequence[int],
          lines: dict[str, Line]) -> None:
    """Leave no file if no line has two points."""
    path.unlink(missing_ok=True)
    lines = {title: line for title, line in lines.items() if len(line) > 1}
    if not lines:
        return
    tics = ", ".join(f"'{size_title(size)}' {size}" for size in sizes)
    plots = ", ".join(
        f"'-' title '{title}' with linespoints linewidth 2 pointsize 0.5 "
        f"pointtype {5 + 2 * index} linecolor '{COLOURS[index]}'"
        for index, title in enumerate(lines))
    data = "".join("".join(f"{x} {y}\n" for x, y in line) + "e\n"
                   for line in lines.values())
    with tempfile.NamedTemporaryFile("w") as script:
        script.write(f"{STYLE}set xtics ({tics}) font ',11'\n{settings}\n"
                     f"plot {plots}\n{data}")
        script.flush()
        path.write_text(host.run("gnuplot", script.name))


def _streams(results: Results, path: Path) -> None:
    keys = [stream_key(size) for size in STREAM_SIZES]
    _draw(path, "set xlabel 'Size of a write'; set ylabel 'MB/s'\n"
          "set yrange [0:]", [16 ** power for power in range(7)],
          {COLUMNS[column]: _line(results, column, keys, megabytes)
           for column in ("sdp", "bcopy", "rsockets", "smc", "verbs")})


def _crossover(results: Results, path: Path) -> None:
    def gain(key: Callable[[int], str]) -> Line:
        return [(size, rate / copied) for size in CROSSOVER_SIZES
                if (rate := results.get(key(size), "zcopy"))
                and (copied := results.get(key(size), "bcopy"))]

    _draw(path, "set xlabel 'Size of a call'\n"
          "set ylabel 'Speed of ZCopy / speed of BCopy'",
          CROSSOVER_SIZES,
          {"Stream": gain(stream_key), "Round trip": gain(round_trip_key)})


def _delay(results: Results, path: Path) -> None:
    sizes = DELAY_SIZES["stream"]
    keys = [delay_key(PLOTTED_DELAY_MS, "stream", size) for size in sizes]
    _draw(path, f"set xlabel 'Size of a write, with {PLOTTED_DELAY_MS} ms of "
          "delay each way'; set ylabel 'MB/s'; set yrange [0:]", sizes,
          {COLUMNS[column]: _line(results, column, keys, megabytes)
           for column in ("sdp", "bcopy", "rsockets", "zcopy", "verbs")})


def draw(results: Results, folder: Path) -> None:
    _streams(results, folder / "streams.svg")
    _crossover(results, folder / "crossover.svg")
    _delay(results, folder / "delay.svg")
