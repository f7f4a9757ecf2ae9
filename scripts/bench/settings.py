# SPDX-License-Identifier: GPL-2.0
"""Where the benchmark runs: in one guest, in two, or on two real hosts."""

from contextlib import contextmanager
from dataclasses import dataclass
from typing import Callable, Iterator, Sequence

import workloads
from testbed import host
from testbed.boot import Config, boot
from testbed.guest import Guest

from .measure import TIMEOUT, Bench
from .nodes import Host, output
from .profiler import Profiler
from .results import COUNTED

# The clock jumps while a file is fetched from the host, so fetch them early.
FETCH_PROGRAMS = """
programs="build/traffic /usr/bin/qperf"
cat $programs $(ldd $programs | grep -o ' /[^ ]*') >/dev/null
cat /usr/lib/*/libibverbs/* >/dev/null
"""
# A spinning rsocket would keep its peer off the processor.
NO_SPINNING = """
mkdir -p /etc/rdma/rsocket
echo 0 >/etc/rdma/rsocket/polling_time
"""
ENABLE_SMC = "modprobe smc; scripts/bench/smc enable"


@dataclass
class Setting:
    description: str
    bench: Bench
    # Called before a column's first measurement.
    prepare: Callable[[str], None] = lambda column: None


def _move_to_loopback(guest: Guest) -> None:
    """SMC-R looks for its device where the route leads, which here is lo."""
    guest.remove_device()
    guest.run(f"ip address delete {guest.address}/24 dev eth0\n"
              f"ip address add {guest.address}/24 dev lo\n"
              "rdma link add rxe0 type rxe netdev lo")


def describe(guests: Sequence[Guest]) -> str:
    kernel = guests[0].run("uname -r").stdout.strip()
    if len(guests) > 1:
        return f"two QEMU guests, Linux {kernel}, rxe, wall-clock time"
    return f"one QEMU guest, Linux {kernel}, rxe, {COUNTED}"


@contextmanager
def in_guests(pair: bool, profiling: bool,
              programs: bool) -> Iterator[Setting]:
    if programs:
        workloads.build()
    host.say("Booting ...")
    with boot(Config(pair=pair, icount=not pair,
                     packages=workloads.PACKAGES if programs else ())
              ) as guests:
        def prepare(column: str) -> None:
            if column == "smc" and not pair:
                _move_to_loopback(guests[0])

        for guest in guests:
            guest.run(FETCH_PROGRAMS + NO_SPINNING + ENABLE_SMC, TIMEOUT)
        profiler = Profiler(guests[0]) if profiling else None
        yield Setting(describe(guests),
                      Bench(guests[0], guests[-1], profiler), prepare)
        for guest in guests:
            guest.check_kernel()


@contextmanager
def on_hosts(ssh: Sequence[str], address: str) -> Iterator[Setting]:
    """This machine is the client. Nothing is set up on either."""
    server, client = Host(ssh, address), Host(("sh", "-c"))
    machines = [output(node, "ls build/traffic >/dev/null\n"
                       "echo Linux $(uname -r) $(ls /sys/class/infiniband)"
                       ).strip() for node in (client, server)]
    yield Setting(f"two hosts, {' and '.join(machines)}",
                  Bench(server, client))
