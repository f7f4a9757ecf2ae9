# SPDX-License-Identifier: GPL-2.0
"""Unmodified programs, set up as for their tests, with both ends in a guest.

Each function returns a rate, and a number of bytes that certainly moved.
"""

import json
import re
from dataclasses import dataclass
from functools import partial
from typing import Callable

import workloads
from testbed import host
from testbed.guest import Guest

from .plan import KIB, MIB, Row

CLIENTS = 8
LAUNCHERS = {
    "both": f"env LD_PRELOAD={host.BUILD}/libsdp.so",
    "sdp": f"env LD_PRELOAD={host.BUILD}/libsdp.so LIBSDP_POLICY=sdp",
    "tcp": "",
    "smc": f"env LD_PRELOAD={host.BUILD}/smc-preload.so",
}
# What the slowest transport manages on a software device, to size a run.
BYTES_PER_SECOND = 50e6
MESSAGE_COST = 10 * KIB
IPERF3_PORT = 5201
TIMEOUT = 600


@dataclass
class Run:
    guest: Guest
    row: Row
    # What goes in front of each end's program.
    server: str
    client: str

    @property
    def messages(self) -> int:
        return max(round(self.row.seconds * BYTES_PER_SECOND
                         / (self.row.size + MESSAGE_COST)), 1)

    @property
    def whole_seconds(self) -> int:
        return max(round(self.row.seconds), 1)

    def output(self, command: str) -> str:
        """The clock would jump at each write to the host."""
        return self.guest.run(f"{command} >/tmp/output || status=$?\n"
                              "cat /tmp/output; exit ${status-0}",
                              TIMEOUT).stdout


def _redis(run: Run) -> tuple[float, float]:
    guest, size = run.guest, run.row.size
    workloads.start_redis(guest, run.server)
    workloads.redis_benchmark(guest, guest, run.server,
                              f"-t set -c 1 -n 1 -d {size}")
    rates = workloads.redis_benchmark(
        guest, guest, run.client, f"-t get -c {CLIENTS} -n {run.messages}")
    return rates["GET"], run.messages * size


def _serve_file(run: Run) -> str:
    """Return its URL. SMC-R refuses reuseport, so no column has it."""
    workloads.start_nginx(run.guest, run.server, reuseport=False)
    run.guest.run(
        f"head -c {run.row.size} /dev/urandom >{workloads.WEB_ROOT}/file")
    return f"http://{run.guest.address}/file"


def _wrk(run: Run, options: str = "") -> tuple[float, float]:
    text = run.output(f"{run.client} wrk --timeout 60s -t 1 -c {CLIENTS} "
                      f"-d {run.whole_seconds}s {options} {_serve_file(run)}")
    report = re.search(r"(\d+) requests in.*\nRequests/sec: +([\d.]+)", text)
    # wrk lists errors between those two lines.
    if not report:
        raise run.guest.error(f"requests have failed:\n{text}")
    return float(report[2]), int(report[1]) * run.row.size


def _curl(run: Run) -> tuple[float, float]:
    """One connection fetches the file many times. The first is a warm-up."""
    text = run.output(
        f"{run.client} curl --fail --silent --show-error --output /dev/null "
        r"--write-out '%{size_download} %{time_total}\n' "
        f"'{_serve_file(run)}?[0-{run.messages}]'")
    times = re.findall(rf"^{run.row.size} ([\d.]+)$", text, re.MULTILINE)
    if len(times) != run.messages + 1:
        raise run.guest.error(f"requests have failed:\n{text}")
    return (run.messages / sum(map(float, times[1:])),
            len(times) * run.row.size)


def _postgres(run: Run) -> tuple[float, float]:
    """A message is a row of COPY's output. The first COPY is a warm-up."""
    guest, size = run.guest, run.row.size
    rows = max(round(run.row.seconds * BYTES_PER_SECOND / size), 1)
    copies = " ".join(
        f"-c \"copy (select repeat('x', {size - 1}) "
        f"from generate_series(1, {count})) to stdout\""
        for count in (rows // 4, rows))
    # The host's own files show in /tmp, but not in /run.
    if not guest.run("mkdir /run/has-database", check=False).status:
        workloads.create_database(guest)
    server = workloads.start_postgres(
        guest, run.server, "-c autovacuum=off -c authentication_timeout=600")
    try:
        text = run.output(
            f"{workloads.postgres_client(guest, run.client, 'psql')} -X "
            rf"-v ON_ERROR_STOP=1 -o /dev/null -c '\timing on' {copies}")
    finally:
        # Its children leave the process group, so they must be told to end.
        server.kill("INT").wait()
    milliseconds = float(re.findall(r"Time: ([\d.]+) ms", text)[-1])
    return 1000 * rows / milliseconds, (rows // 4 + rows) * size


def _iperf3(run: Run) -> tuple[float, float]:
    server = run.guest.start(
        f"exec {run.server} iperf3 --server --one-off "
        f"--bind {run.guest.address} >/dev/null")
    run.guest.wait_for_listener(IPERF3_PORT)
    received = json.loads(run.output(
        f"{run.client} iperf3 --client {run.guest.address} --json "
        f"--time {run.whole_seconds} --length {run.row.size}"
    ))["end"]["sum_received"]
    server.wait()
    # It ends by a reset, so the sender does not hear of the last Reads.
    return (received["bytes"] / run.row.size / received["seconds"],
            received["bytes"] - MIB)


def _mpj(run: Run) -> tuple[float, float]:
    rounds, size = max(run.messages // 2, 1), run.row.size
    workloads.start_mpj([run.guest], run.server)
    # The first size is there to have the code compiled.
    times = workloads.mpj_ping_pong([run.guest], run.client, rounds,
                                    (size + 1, size))
    return 1e9 / times[size], 4 * rounds * size


RUNNERS: dict[str, Callable[[Run], tuple[float, float]]] = {
    "redis": _redis, "nginx": _wrk, "curl": _curl, "postgres": _postgres,
    "nginx-close": partial(_wrk, options="-H 'Connection: close'"),
    "iperf3": _iperf3, "mpj": _mpj}


def run(guest: Guest, row: Row, column: str,
        wrapper: str = "") -> tuple[float, float]:
    """`wrapper` goes in front of the client that is timed."""
    launcher = LAUNCHERS[column]
    try:
        return RUNNERS[row.test](
            Run(guest, row, launcher, f"{wrapper} {launcher}"))
    finally:
        guest.tidy()
