# SPDX-License-Identifier: GPL-2.0
"""One measurement: a row's traffic over a column's transport."""

import json
import math
import re
from dataclasses import dataclass, replace
from typing import Any, Optional

from testbed import host, infiniband
from testbed.guest import Counters, Guest

from . import programs, proof
from .nodes import Node, output
from .plan import (DELAY_WARM_UP_SHARE, IPOIB, KIB, SDP_COLUMNS, VERBS, Place,
                   Row, stays_on_tcp)
from .profiler import ENDS, RECORD, Profile, Profiler
from .results import Cell

TIMEOUT = 600
# Only a few samples in a hundred fall outside the device.
PROFILE_STRETCH = 3
QPERF_ATTEMPTS = 3
# For a busy connection to get the first link between two hosts.
ATTACH_SECONDS = 0.1
QPERF_TESTS = {
    ("verbs", "pingpong"): "rc_lat",
    ("verbs", "stream"): "rc_bw",
    ("verbs-read", "stream"): "rc_rdma_read_bw",
}


def _options(row: Row, transport: str) -> str:
    """For build/traffic."""
    options = ["-H"] if row.huge_pages else []
    if row.read_size:
        options.append(f"-r {row.read_size}")
    if row.place is Place.DELAY:
        options.append(f"-w {row.seconds * DELAY_WARM_UP_SHARE}")
    elif transport == "both":
        options.append(f"-w {ATTACH_SECONDS}")
    if row.place is Place.INFINIBAND:
        options += [f"-c {infiniband.PARAMETERS}/{name}"
                    for name in ("datagrams", *infiniband.COSTS)]
    return " ".join(options)


def _uses_qperf(row: Row, column: str) -> bool:
    """It has no warm-up, and runs for whole seconds, so not with delay."""
    return column in VERBS and row.place is not Place.DELAY


@dataclass
class Bench:
    server: Node
    client: Node
    # Only an instruction-counted guest has one.
    profiler: Optional[Profiler] = None
    # The guest, if the client is only a namespace in it.
    machine: Optional[Node] = None

    def _traffic(self, row: Row, column: str, wrapper: str = "") -> Any:
        transport = "tcp" if column in IPOIB else column
        command = (f"build/traffic {_options(row, transport)} {transport} "
                   f"{row.test} {row.size} {row.connections} "
                   f"{self.server.address}")
        server = self.server.start(f"exec {command}")
        try:
            port, pid = re.findall(
                r"\d+", server.wait_for_output("the process").stdout)
            report = output(self.client, f"exec {wrapper} {command} {port} "
                            f"{row.seconds}", TIMEOUT + 3 * row.seconds)
            server.wait()
        finally:
            server.kill()
        return {**json.loads(report), "server_pid": int(pid)}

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
        if row.test == "pingpong":
            proof.require(cell["per_second"] * 2 * row.delay_ms < 1000,
                          "the wire had its delay")
        if row.place is Place.INFINIBAND:
            timed = Counters(report["counters"])
            proof.kind_of_queue_pair(column, timed)
            cell.update({name: timed[name] / report["messages"]
                         for name in infiniband.COSTS})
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

    def _program(self, row: Row, column: str,
                 wrapper: str = "") -> tuple[Cell, float]:
        assert isinstance(self.client, Guest)
        per_second, size = programs.run(self.client, row, column, wrapper)
        return {"per_second": per_second}, size

    def _run(self, row: Row, column: str) -> tuple[Cell, float]:
        """Return the figures, and a number of bytes that certainly moved."""
        if row.place is Place.PROGRAMS:
            return self._program(row, column)
        if _uses_qperf(row, column):
            return self._verbs(row, column)
        return self._sockets(row, column)

    def measure(self, row: Row, column: str) -> Cell:
        machine = self.machine or self.client
        with_links = (column in ("both", *SDP_COLUMNS)
                      and not stays_on_tcp(row, column))
        # A kept link has the size that suited the wire when it was made.
        new_link = row.place is Place.DELAY
        if new_link or not with_links:
            output(machine, proof.AWAIT_NO_LINKS)
        before = proof.counters(self.client, machine, column)
        cell, size = self._run(row, column)
        moved = proof.counters(self.client, machine, column) - before
        if stays_on_tcp(row, column):
            proof.stayed_on_tcp(column, moved, size)
        else:
            proof.carried(column, moved, size)
        if row.huge_pages:
            proof.pages_were_huge(moved)
        if with_links and new_link:
            proof.require(moved["links_made"], "the link was a new one")
        if with_links and row.test == "connect":
            proof.links_were_kept(moved)
        if with_links:
            cell.update(proof.zcopy_shares(column, moved))
        return cell

    def profile(self, row: Row, column: str) -> Optional[Profile]:
        """Run a row again, as sampling slows it down."""
        if not self.profiler or _uses_qperf(row, column) or row.test == "idle":
            return None
        if row.place is Place.PROGRAMS:
            self._program(row, column, RECORD)
            return self.profiler.collect({})
        report = self._traffic(
            replace(row, seconds=row.seconds * PROFILE_STRETCH), column,
            RECORD)
        return self.profiler.collect(
            {report["pid"]: "client", report["server_pid"]: "server"},
            report["start"], report["end"])


def instructions(cell: Cell, profile: Profile) -> Cell:
    """Split the instructions for each message of a run that was not sampled.
    """
    each = 1e9 / cell["per_second"]
    return {"device": each * profile.share(profile.device),
            "outside": each * profile.share(profile.outside),
            **{end: each * profile.ends[end] / profile.samples
               for end in ENDS}}
