# SPDX-License-Identifier: GPL-2.0
"""Where the benchmark runs: in one guest, in two, or on two real hosts."""

from contextlib import contextmanager
from dataclasses import dataclass
from typing import Callable, Iterator, Optional, Sequence

import workloads
from testbed import host, infiniband, namespaces
from testbed.boot import Config, boot
from testbed.guest import Guest

from .measure import TIMEOUT, Bench
from .nodes import Host, output
from .plan import IPOIB, Place, Row
from .profiler import Profiler

# The clock jumps while a file is fetched from the host, so fetch them early.
FETCH = """
programs=$(which {})
cat $programs $(ldd $programs | grep -o ' /[^ ]*' | sort -u) >/dev/null
"""
FETCH_PROGRAMS = (FETCH.format("build/traffic qperf")
                  + "cat /usr/lib/*/libibverbs/* >/dev/null\n")
FETCH_REAL_PROGRAMS = FETCH.format(
    "build/libsdp.so curl iperf3 nginx redis-benchmark redis-server wrk")
# A spinning rsocket would keep its peer off the processor.
NO_SPINNING = """
mkdir -p /etc/rdma/rsocket
echo 0 >/etc/rdma/rsocket/polling_time
"""
ENABLE_SMC = "modprobe smc; scripts/bench/smc enable"
# Or TCP would start with what it has learnt of another wire.
FORGETFUL_TCP = "echo 1 >/proc/sys/net/ipv4/tcp_no_metrics_save\n"
# The largest of each mode. The emulated subnet's groups have an MTU of 2048.
IPOIB_MTUS = {"datagram": 2044, "connected": 65520}


@dataclass
class Setting:
    description: str
    bench: Bench
    # Called before each measurement, with its row and its column.
    prepare: Callable[[Row, str], None] = lambda row, column: None


def _move_to_loopback(guest: Guest) -> None:
    """SMC-R looks for its device where the route leads, which here is lo."""
    guest.remove_device()
    guest.run(f"ip address delete {guest.address}/24 dev eth0\n"
              f"ip address add {guest.address}/24 dev lo\n"
              "rdma link add rxe0 type rxe netdev lo")


def _counted(guest: Guest, what: str) -> str:
    kernel = guest.run("uname -r").stdout.strip()
    return f"one QEMU guest, Linux {kernel}, {what}, 1 ns = 1 instruction"


def _one_guest(guests: Sequence[Guest]) -> Setting:
    guest, = guests
    on_loopback = False

    def prepare(_: Row, column: str) -> None:
        nonlocal on_loopback
        if column == "smc" and not on_loopback:
            _move_to_loopback(guest)
            on_loopback = True

    guest.run(ENABLE_SMC, TIMEOUT)
    return Setting(_counted(guest, "rxe"), Bench(guest, guest), prepare)


def _with_programs(guests: Sequence[Guest]) -> Setting:
    workloads.build()
    guests[0].run(FETCH_REAL_PROGRAMS, TIMEOUT)
    return _one_guest(guests)


def _two_guests(guests: Sequence[Guest]) -> Setting:
    for guest in guests:
        guest.run(ENABLE_SMC, TIMEOUT)
        # The test bed turns it off where the clock is the host's.
        guest.set_sysctl("net.sdp.zcopy_adaptive", 1)
    kernel = guests[0].run("uname -r").stdout.strip()
    return Setting(f"two QEMU guests, Linux {kernel}, rxe, wall-clock time",
                   Bench(guests[0], guests[1]))


def with_delay(guests: Sequence[Guest]) -> Setting:
    server, client = hosts = [guest for guest in guests
                              if isinstance(guest, namespaces.Host)]
    delay_ms: Optional[float] = None

    def prepare(row: Row, _: str) -> None:
        nonlocal delay_ms
        if row.delay_ms != delay_ms:
            delay_ms = row.delay_ms
            for each in hosts:
                each.shape(delay_ms)

    # ARP would double the first round trip of a connection.
    for each, other in (server, client), (client, server):
        mac = other.run("cat /sys/class/net/eth0/address").stdout.strip()
        each.run(f"{FORGETFUL_TCP}ip neighbour replace {other.address} "
                 f"lladdr {mac} dev eth0 nud permanent")
    return Setting(_counted(server, "rxe in two namespaces"),
                   Bench(server, client, machine=server.guest), prepare)


def on_infiniband(guests: Sequence[Guest]) -> Setting:
    server, = guests
    assert isinstance(server, infiniband.InfinibandGuest)
    client = server.add_second_host()
    mode = ""

    def prepare(_: Row, column: str) -> None:
        nonlocal mode
        wanted = IPOIB.get(column, "datagram")
        if wanted != mode:
            mode = wanted
            for each in server, client:
                each.run(f"{FORGETFUL_TCP}"
                         f"echo {mode} >/sys/class/net/{each.interface}/mode\n"
                         f"ip link set {each.interface} mtu {IPOIB_MTUS[mode]}"
                         f"\nip neighbour flush dev {each.interface}")

    return Setting(_counted(server, "two emulated InfiniBand adapters"),
                   Bench(server, client, machine=server), prepare)


PLACES = {
    Place.PLAIN: (Config(icount=True), _one_guest),
    Place.DELAY: (Config(namespaces.KERNEL, pair=True, namespaces=True,
                         icount=True), with_delay),
    Place.INFINIBAND: (Config(infiniband.KERNEL, "ib", icount=True,
                              check_dma=False), on_infiniband),
    Place.PROGRAMS: (Config(icount=True, packages=workloads.PACKAGES),
                     _with_programs),
}


@contextmanager
def in_guests(place: Place, pair: bool, profiling: bool) -> Iterator[Setting]:
    config, set_up = ((Config(pair=True), _two_guests) if pair
                      else PLACES[place])
    host.say(f"Booting {config} ...")
    with boot(config) as guests:
        for guest in guests:
            guest.run(FETCH_PROGRAMS + NO_SPINNING, TIMEOUT)
        setting = set_up(guests)
        if profiling:
            setting.bench.profiler = Profiler(guests[0])
        yield setting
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
