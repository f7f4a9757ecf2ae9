# SPDX-License-Identifier: GPL-2.0
"""One measurement: a row's traffic over a column's transport."""

import json
import math
import re
from dataclasses import dataclass, replace
from typing import Any, Optional

from testbed import host
from testbed.guest import Guest

from . import programs, proof
from .nodes import Node, output
from .plan import KIB, PROGRAMS, SDP_COLUMNS, VERBS, Row, stays_on_tcp
from .profiler import RECORD, Profile, Profiler
from .results import Cell

TIMEOUT = 600
# Only a few samples in a hundred fall outside the device.
PROFILE_STRETCH = 3
QPERF_ATTEMPTS = 3
QPERF_TESTS = {
    ("verbs", "pingpong"): "rc_lat",
    ("verbs", "stream"): "rc_bw",
    ("verbs-read", "stream"): "rc_rdma_read_bw",
}


@dataclass
class Bench:
    server: Node
    client: Node
    # Only an instruction-counted guest has one.
    profiler: Optional[Profiler] = None

    def _traffic(self, row: Row, column: str, wrapper: str = "") -> Any:
        command = (f"build/traffic {column} {row.test} {row.size} "
                   f"{row.connections} {self.server.address}")
        server = self.server.start(f"exec {command}")
        try:
            port = server.wait_for_output("is the port").stdout.split()[0]
            report = output(self.client, f"exec {wrapper} {command} {port} "
                            f"{row.seconds}", TIMEOUT + 3 * row.seconds)
            server.wait()
        finally:
            server.kill()
        return json.loads(report)

    def _sockets(self, row: Row, column: str) -> tuple[Cell, float]:
        report = self._traffic(row, column)
        if row.test == "idle":
            ends = row.connections * (2 if self.server is self.client else 1)
            return {"kib_per_end": report["memory"] / ends / KIB,
                    "wakeups_per_second": report["wakeups"] / row.seconds,
                    "cpu_percent": report["cpu_ns"] / row.seconds / 1e7,
                    }, report["bytes"]
        proof.require(not report["tcp_bytes"],
                      "a link was attached for all of the timed part")
        cell = {"per_second":
                report["messages"] / (report["end"] - report["start"])}
        if row.connections > 1:
            cell["least_share"] = report["least_share"]
            cell["most_share"] = report["most_share"]
        return cell, report["bytes"]

    def _qperf(self, options: str, seconds: int) -> str:
        """Its server names its RDMA port just before it listens there."""
        command = (f"qperf {self.server.address} --use_cm 1 --wait_server "
                   f"{TIMEOUT} --time {seconds} {options}")
        server = self.server.start("exec qperf")
        try:
            for _ in range(QPERF_ATTEMPTS - 1):
                try:
                    return output(self.client, command, TIMEOUT + seconds)
                except host.Error as error:
                    if "rejected" not in str(error):
                        raise
            return output(self.client, command, TIMEOUT + seconds)
        finally:
            server.kill()

    def _verbs(self, row: Row, column: str) -> tuple[Cell, float]:
        seconds = math.ceil(3 * row.seconds)
        report = self._qperf(
            f"--unify_units --precision 6 --msg_size {row.size} "
            f"{QPERF_TESTS[column, row.test]}", seconds)
        figures = {name: float(value) for name, value in re.findall(
            r"(\w+) += +([\d.]+)", report)}
        # qperf's latency is half a round trip, in nanoseconds.
        per_second = (5e8 / figures["latency"] if row.test == "pingpong"
                      else figures["bw"] / row.size)
        return {"per_second": per_second}, per_second * row.size * seconds

    def _program(self, row: Row, column: str) -> tuple[Cell, float]:
        assert isinstance(self.client, Guest)
        per_second, size = programs.run(self.client, row, column)
        return {"per_second": per_second}, size

    def measure(self, row: Row, column: str) -> Cell:
        with_links = (column in ("both", *SDP_COLUMNS)
                      and not stays_on_tcp(row, column))
        if not with_links:
            output(self.client, proof.AWAIT_NO_LINKS)
        before = proof.counters(self.client, column)
        cell, size = (self._program if row.test in PROGRAMS
                      else self._verbs if column in VERBS
                      else self._sockets)(row, column)
        moved = proof.counters(self.client, column) - before
        if stays_on_tcp(row, column):
            proof.stayed_on_tcp(column, moved, size)
        else:
            proof.carried(column, moved, size)
        if with_links and row.test == "connect":
            proof.links_were_kept(moved)
        if with_links:
            cell.update(proof.zcopy_shares(column, moved))
        return cell

    def profile(self, row: Row, column: str) -> Optional[Profile]:
        """Run a row again, as sampling slows it down."""
        if not self.profiler or column in VERBS or row.test == "idle":
            return None
        report = self._traffic(
            replace(row, seconds=row.seconds * PROFILE_STRETCH), column,
            RECORD)
        return self.profiler.collect(report["start"], report["end"])


def instructions(row: Row, cell: Cell, profile: Profile) -> Cell:
    """Split the instructions per byte of a run that was not sampled."""
    per_byte = 1e9 / cell["per_second"] / row.size
    return {"device_per_byte": per_byte * profile.share(profile.device),
            "outside_per_byte": per_byte * profile.share(profile.outside)}
