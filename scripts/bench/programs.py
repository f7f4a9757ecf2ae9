# SPDX-License-Identifier: GPL-2.0
"""Unmodified programs, set up as for their tests, with both ends in a guest.

Each function returns a rate, and a number of bytes that certainly moved.
"""

import re

import workloads
from testbed import host
from testbed.guest import Guest

from .plan import KIB, Row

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


def _messages(row: Row) -> int:
    return max(round(row.seconds * BYTES_PER_SECOND
                     / (row.size + MESSAGE_COST)), 1)


def _redis(guest: Guest, launcher: str, row: Row) -> tuple[float, float]:
    count = _messages(row)
    workloads.start_redis(guest, launcher)
    rates = workloads.redis_benchmark(
        guest, guest, launcher,
        f"-t set,get -c {CLIENTS} -n {count} -d {row.size}")
    return rates["GET"], 2 * count * row.size


def _nginx(guest: Guest, launcher: str, row: Row) -> tuple[float, float]:
    workloads.start_nginx(guest, launcher)
    job = guest.run(
        f"head -c {row.size} /dev/urandom >{workloads.WEB_ROOT}/file\n"
        f"{launcher} wrk --timeout 60s -t 1 -c {CLIENTS} "
        f"-d {max(round(row.seconds), 1)}s http://{guest.address}/file")
    report = re.search(r"(\d+) requests in.*\nRequests/sec: +([\d.]+)",
                       job.stdout)
    # wrk lists errors between those two lines.
    if not report:
        raise guest.error(f"requests have failed:\n{job}")
    return float(report[2]), int(report[1]) * row.size


def _mpj(guest: Guest, launcher: str, row: Row) -> tuple[float, float]:
    rounds = max(_messages(row) // 2, 1)
    workloads.start_mpj([guest], launcher)
    # The first size is there to have the code compiled.
    times = workloads.mpj_ping_pong([guest], launcher, rounds,
                                    (row.size + 1, row.size))
    return 1e9 / times[row.size], 4 * rounds * row.size


def run(guest: Guest, row: Row, column: str) -> tuple[float, float]:
    program = {"redis": _redis, "nginx": _nginx, "mpj": _mpj}[row.test]
    try:
        return program(guest, LAUNCHERS[column], row)
    finally:
        guest.tidy()
