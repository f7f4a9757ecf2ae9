# SPDX-License-Identifier: GPL-2.0
"""Faults within one guest. Each leaves the guest as it found it."""

import re
import time
from collections import Counter
from contextlib import contextmanager

from support.transfers import CHECKED, drop_links
from testbed.guest import KERNEL_REPORT

from .load import (GRACE_MS, KEEPALIVE, PATHS, TIMEOUT, Rounds, Streams,
                   check_none_broke, check_works, start_switching)

DEBUGFS = "/sys/kernel/debug"
ALLOCATOR_WARNING = re.compile("vmalloc error|page allocation failure")
RELOADS = 3
SWITCHES = 10
NEAR, FAR = "198.51.100.1", "198.51.100.2"


def sender_killed(guest):
    streams = Streams(guest, guest).flowing()
    streams.sender.kill("TERM")
    sent, received = streams.ended()
    assert sent == {"killed"} and received <= {"eof", "ECONNRESET"}


def receiver_killed(guest):
    streams = Streams(guest, guest).flowing()
    streams.receiver.kill("TERM")
    sent, received = streams.ended()
    assert received == {"killed"} and sent <= {"ECONNRESET", "EPIPE"}


def switched(guest):
    """With no other fault, nothing may fail."""
    before = guest.stats()
    churn = Rounds(guest, "churn").flowing()
    streams = Streams(guest, guest).flowing()
    guest.wait_until(lambda: (guest.stats() - before)["switches"] >= SWITCHES,
                     "the streams to switch", TIMEOUT)
    streams.finish().intact()
    counted = churn.finish().ended()
    assert counted["broken"] == counted["refused"] == 0
    lenient = streams.received()["both"]
    assert 0 < lenient.on_path < lenient.bytes
    assert (guest.stats() - before)["protocol_errors"] == 0


def stopped(guest):
    """Each in turn, for longer than a send pins its pages."""
    streams = Streams(guest, guest).flowing()
    for job in streams.sender, streams.receiver:
        job.kill("STOP")
        time.sleep(GRACE_MS / 1000 + 1)
        job.kill("CONT")
    streams.finish().intact()


def killed_while_peer_is_stopped(guest):
    """Dying needs no help from the peer's program."""
    for victim, peer in ("sender", "receiver"), ("receiver", "sender"):
        streams = Streams(guest, guest).flowing()
        getattr(streams, peer).kill("STOP")
        getattr(streams, victim).kill("TERM").wait()
        getattr(streams, peer).kill("CONT")
        assert {"killed"} in streams.ended()


def stopped_past_user_timeout(guest):
    """As on TCP, the time-out also covers a reader that takes nothing."""
    streams = Streams(guest, guest, send="--user-timeout 8000").flowing()
    streams.receiver.kill("STOP")
    stopped_at = time.monotonic()
    streams.sender.wait()
    assert time.monotonic() - stopped_at > 4
    streams.receiver.kill("CONT")
    assert streams.ended() == ({"ETIMEDOUT"}, {"ECONNRESET"})


def buffer_unmapped(guest):
    Streams(guest, guest,
            "--meddle unmap --count 2").flowing().finish().intact()


def forked(guest):
    Streams(guest, guest,
            "--meddle fork --count 2").flowing().finish().intact()


def closed_under_send(guest):
    streams = Streams(guest, guest, send="--meddle close").flowing().finish()
    assert streams.ended() == ({"closed"}, {"eof"})


def closed_under_recv(guest):
    # The pause makes sure that the receivers block.
    streams = Streams(guest, guest, send="--pause 50",
                      receive="--meddle close").flowing()
    streams.receiver.kill("USR1")
    sent, received = streams.ended()
    assert received == {"closed"} and sent <= {"ECONNRESET", "EPIPE"}


def _everything(guest, **where):
    """Connections that transfer, that open and close, and that wait."""
    parked = Rounds(guest, "park", **where).flowing()
    churn = Rounds(guest, "churn", **where).flowing()
    return Streams(guest, guest, KEEPALIVE, **where).flowing(), churn, parked


def add_interface(guest, name, address):
    """Commands that give an interface its address and an RDMA device."""
    return (f"ip link set {name} mtu 4200 up\n"
            f"ip address add {address}/24 dev {name}\n"
            f"rdma link add {guest.device}_{name} type {guest.device} "
            f"netdev {name}\n")


def _outlive(guest, before, streams, churn, parked):
    """RDMA is back. Only connects under `sdp` can have failed meanwhile."""
    streams.finish().intact()
    check_none_broke(parked.finish().ended())
    check_none_broke(churn.finish().ended())
    counted = guest.stats() - before
    assert min(counted.losses(), counted["link_returns"]) >= 2 * len(PATHS)


def device_removed(guest, next_device=None):
    streams, churn, parked = loads = _everything(guest)
    before = guest.stats()
    # Stopped programs cannot be what the removal waits for.
    parked.job.kill("STOP")
    guest.remove_device()
    parked.job.kill("CONT")

    guest.device = next_device or guest.device
    if next_device:
        guest.set_sysctl("net.sdp.iwarp", 1)
    guest.add_device()
    _outlive(guest, before, *loads)
    check_works(guest)


def interface_removed(guest):
    add = "ip link add spare type dummy\n"
    add += add_interface(guest, "spare", NEAR)
    guest.run(add)
    loads = _everything(guest, address=NEAR)
    before = guest.stats()
    guest.run("ip link delete spare")
    guest.wait_for(f"[ ! -e /sys/class/infiniband/{guest.device}_spare ]",
                   TIMEOUT)
    guest.run(add)
    _outlive(guest, before, *loads)
    check_works(guest, address=NEAR)
    guest.run("ip link delete spare")


def _revive(guest, device, interface):
    """rxe's management queue pair dies of one packet that has no route."""
    if "type GSI state ERR" in guest.run("rdma resource show qp").stdout:
        guest.run(f"rdma link delete {device}\n"
                  f"rdma link add {device} type rxe netdev {interface}")


def port_goes_down(guest):
    guest.run("ip link add spare type dummy\n"
              + add_interface(guest, "spare", NEAR))
    loads = _everything(guest, address=NEAR)
    before = guest.stats()
    guest.run("ip link set spare down; sleep 3; ip link set spare up")
    _revive(guest, "rxe_spare", "spare")
    _outlive(guest, before, *loads)
    guest.run("ip link delete spare")


def bond_fails_over(guest):
    """It keeps its hardware address, so rdma_cm says nothing."""
    guest.run(f"""ip link add bond up mtu 4200 type bond mode active-backup
        for n in 0 1; do
            ip link add slave$n master bond type dummy
            rdma link add rxe_slave$n type rxe netdev slave$n
        done
        ip address add {NEAR}/24 dev bond""")
    loads = _everything(guest, address=NEAR)
    before = guest.stats()

    def devices():
        return {row["device"] for row in guest.sockets()} - {"-"}

    assert devices() == {"rxe_slave0"}
    guest.run("ip link set bond type bond active_slave slave1")
    guest.wait_until(lambda: devices() == {"rxe_slave1"}, "the links to move")
    _outlive(guest, before, *loads)
    guest.run("for name in bond slave0 slave1; do ip link delete $name; done")


def namespace_removed(guest):
    """Its programs die, and it stays until their orphans have delivered."""
    inside = "nsenter --net=/run/netns/box"
    guest.run("ip netns add box\n"
              "ip link add near type veth peer name far netns box\n"
              f"{add_interface(guest, 'near', NEAR)}"
              f"{inside} sh -ec 'ip link set lo up\n"
              f"sysctl -q net.sdp.zcopy_grace_ms={GRACE_MS} "
              "net.sdp.read_wait_ms=10000 "
              "net.sdp.keep_ms=1000 net.sdp.fallback_timeout_ms=7000\n"
              f"{add_interface(guest, 'far', FAR)}'")
    doomed = [Rounds(guest, command, address=FAR, prefix=inside).flowing()
              for command in ("park", "churn --pause 500")]
    streams = Streams(guest, guest, address=NEAR, prefix=inside).flowing()
    streams.receiver.kill("STOP")
    guest.run("ip netns delete box")
    for rounds in doomed:
        rounds.job.kill()
    streams.sender.kill("TERM").wait()
    streams.receiver.kill("CONT")
    assert streams.ended()[1] <= {"eof", "ECONNRESET"}
    guest.wait_for("[ ! -e /sys/class/net/near ]")


def namespace_without_rdma_removed(guest):
    """Its service has to let it go."""
    inside = "nsenter --net=/run/netns/box"
    guest.run("ip netns add box\n"
              "ip link add near up type veth peer name far netns box\n"
              f"{inside} sh -ec 'ip link set lo up; ip link set far up\n"
              f"ip address add {FAR}/24 dev far\n"
              "sysctl -q net.sdp.attach_calls=1'")
    churn = Rounds(guest, "churn", address=FAR, prefix=inside).flowing()
    guest.run("ip netns delete box")
    churn.job.kill()
    guest.wait_for("[ ! -e /sys/class/net/near ]")


def address_removed(guest):
    loads = _everything(guest)
    before = guest.stats()
    guest.run(f"ip address delete {guest.address}/24 dev eth0; sleep 3\n"
              f"ip address add {guest.address}/24 dev eth0")
    _revive(guest, guest.device_name, "eth0")
    _outlive(guest, before, *loads)
    check_works(guest)


def module_reloaded(guest):
    reader = guest.start("while :; do grep -rs '' /proc/net/sdp "
                         "/proc/net/sdpstats /proc/sys/net/sdp || :\n"
                         "done >/dev/null")
    churn = Rounds(guest, "churn", "--pause 100").flowing()
    for _ in range(RELOADS):
        guest.run(f"{CHECKED} unload", TIMEOUT)
        guest.load_module()
        start_switching(guest)
        guest.wait_for("grep -q '^passive_opens *: [1-9]' /proc/net/sdpstats")
    counted = churn.finish().ended()
    reader.kill()
    assert counted["intact"] > 0 and counted["refused"] > 0


@contextmanager
def _settings(guest, values):
    """Change files in debugfs, in order, and restore them afterwards."""
    def write(pairs):
        return "\n".join(f"echo {value} >{name}" for name, value in pairs)

    old = guest.run(f"cd {DEBUGFS}; cat {' '.join(values)}\n"
                    f"{write(values.items())}").stdout.split()
    try:
        yield
    finally:
        guest.run(f"cd {DEBUGFS}\n{write(reversed([*zip(values, old)]))}")


def _failing(guest, chances, **more):
    """Inject failures, with a chance in percent for each fault attribute."""
    return _settings(guest, {
        f"{name}/{key.replace('_', '-')}": value
        for name, chance in chances.items()
        for key, value in {"verbose": 0, "times": -1, **more,
                           "probability": chance}.items()})


@contextmanager
def _allocator_warnings(guest):
    """Excuse the back trace that the kernel logs for a failed allocation."""
    guest.check_kernel()
    guest.run("dmesg --console-level err")
    yield
    log = guest.run("dmesg --console-level info; dmesg --read-clear").stdout
    reports = Counter(KERNEL_REPORT.findall(log))
    reports["Call Trace:"] -= len(ALLOCATOR_WARNING.findall(log))
    (guest.console.parent / "allocations.log").write_text(log)
    assert not +reports, f"see {guest.console.parent}/allocations.log"


def _sparing_fins(guest):
    """TCP never sends a FIN for which it once found no memory."""
    start, end = guest.run("grep -A1 ' T tcp_send_fin$' /proc/kallsyms |"
                           "cut -d' ' -f1").stdout.split()
    return _settings(guest, {
        f"{name}/reject-{edge}": f"0x{address}"
        for name in ("failslab", "fail_page_alloc")
        for edge, address in (("start", start), ("end", end))})


def each_allocation_fails(guest):
    """Those of the calling task, with its copies, pins and posts."""
    guest.set_sysctl("net.sdp.zcopy_grace_ms", GRACE_MS)
    with _allocator_warnings(guest), _sparing_fins(guest), _settings(guest, {
            "failslab/ignore-gfp-wait": "N", "failslab/verbose": 0,
            "fail_page_alloc/ignore-gfp-wait": "N",
            "fail_page_alloc/verbose": 0, "fail_usercopy/verbose": 0}):
        counted = Rounds(guest, "fail-nth").ended(3 * TIMEOUT)
    assert counted["injected"] > 50 and counted["refused"] > 0
    assert all(counted[path] for path in PATHS)


def _suffer(guest, failures, enough):
    """Run streams and churn under `failures` until `enough(counters)`."""
    churn = Rounds(guest, "churn").flowing()
    streams = Streams(guest, guest, KEEPALIVE).flowing()
    before = guest.stats()
    with failures:
        guest.wait_until(lambda: enough(guest.stats() - before),
                         "the failures to take effect", TIMEOUT)
    return streams.finish(), churn.finish().ended()


def workers_lack_memory(guest):
    """Any allocation with the module in its stack may fail, rdma_cm's too.

    Not for siw, whose own error paths free memory twice.
    """
    guest.set_sysctl("net.sdp.keep_ms", 0)
    size, start = guest.run("awk '$1 == \"ib_sdp\" { print $2, $6 }' "
                            "/proc/modules").stdout.split()
    failures = _failing(guest, {"failslab": 3}, ignore_gfp_wait="N",
                        require_start=start,
                        require_end=hex(int(start, 16) + int(size)))
    with _allocator_warnings(guest), _sparing_fins(guest):
        streams, churn = _suffer(
            guest, failures, lambda counted: counted["connect_failures"] >= 10)
    streams.ended()
    assert churn["refused"] > 0


def pins_and_registrations_fail(guest):
    """The bytes are copied instead, and no program can tell."""
    streams, churn = _suffer(
        guest, _failing(guest, {"ib_sdp/fail_pin": 20, "ib_sdp/fail_mr": 30}),
        lambda counted: counted["zcopy_miss_pin"] >= 40)
    streams.intact()
    assert churn["broken"] == churn["refused"] == 0


def mappings_and_posts_fail(guest):
    """That costs links, and no connection."""
    streams, churn = _suffer(
        guest, _failing(guest, {"ib_sdp/fail_map": 3, "ib_sdp/fail_post": 3}),
        lambda counted: counted.losses() >= 20)
    streams.intact()
    check_none_broke(churn)


def lesser_device(guest):
    """Short page lists, no inline data and no remote invalidation."""
    # A link that was made earlier has the whole device.
    drop_links(guest)
    with _settings(guest, {"ib_sdp/max_mr_pages": 8, "ib_sdp/no_inline": "Y",
                           "ib_sdp/no_remote_invalidate": "Y"}):
        churn = Rounds(guest, "churn").flowing()
        check_works(guest)
        counted = churn.finish().ended()
        assert counted["broken"] == counted["refused"] == 0
        receiver_killed(guest)


# These need nothing of the debug kernel's.
PLAIN = (switched, sender_killed, receiver_killed, stopped,
         killed_while_peer_is_stopped, stopped_past_user_timeout,
         buffer_unmapped, forked, closed_under_send, closed_under_recv,
         device_removed, interface_removed, port_goes_down, address_removed,
         namespace_without_rdma_removed, module_reloaded)
INJECTED = (pins_and_registrations_fail, mappings_and_posts_fail,
            lesser_device, each_allocation_fails)
