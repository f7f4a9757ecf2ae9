# SPDX-License-Identifier: GPL-2.0
"""The caps, who pays for memory, and who may connect."""

import re
import shlex

import pytest

from support.transfers import (MIB, PEER, PYTHON, ask_at_once, call_command,
                               drop_links, serve, transfer)

from . import pairings
from .pairings import by_rdma, by_tcp, expect

LIMITS = f"{PYTHON}/limits.py"
PORT = 4150
CAPS = ("max_buffer_mb", "max_half_open", "max_orphans", "max_pinned_mb")
SUBNETS = "/proc/sys/net/sdp/allowed_subnets"
EVERYBODY = "0.0.0.0/0 ::/0"
BY_RDMA = ["roce -", "roce -"]

pytestmark = pytest.mark.configs("6.12-rxe")


@pytest.fixture(autouse=True)
def idle(guests):
    """Each test starts with nothing in use, and has to leave it so."""
    ask_at_once(*guests)
    drop_links(*guests)
    yield
    for guest in guests:
        guest.tidy()
    drop_links(*guests)


def call(guest, address, policies=("sdp", "both")):
    """Return the outcome under each policy."""
    return guest.run("\n".join(call_command(PORT, address, policy=policy)
                               for policy in policies)).stdout.splitlines()


def test_caps_have_defaults_that_only_root_can_change(guest):
    read = f"cd /proc/sys/net/sdp; cat {' '.join(CAPS)}"
    memory = guest.run("grep MemTotal /proc/meminfo").stdout.split()[1]
    eighth = str(int(memory) // 8 // 1024)
    defaults = [eighth, "4096", "16384", eighth]
    assert guest.run(read).stdout.split() == defaults

    def write(values):
        return (f"cd /proc/sys/net/sdp; for cap in {' '.join(CAPS)}; do "
                f"for value in {values}; do /bin/echo $value >$cap || :; "
                "done; done")

    errors = guest.run(write(f"-1 many 1.5 {1 << 31}")).stderr
    assert errors.count("Invalid argument") == 4 * len(CAPS)
    errors = guest.run(write("1"), user=True).stderr
    assert errors.count("Permission denied") == len(CAPS)
    assert guest.run(read).stdout.split() == defaults

    inside = guest.run("unshare --net ls /proc/sys/net/sdp").stdout.split()
    assert "allowed_subnets" in inside and not set(CAPS) & set(inside)


@pytest.mark.configs("6.1-rxe")
def test_user_cannot_take_more_than_the_buffer_cap(guest):
    guest.set_sysctl("net.sdp.max_buffer_mb", 1)
    serve(guest, PORT, guest.address)
    before = guest.stats()
    user = guest.start(f"exec {LIMITS} hoard {guest.address} {PORT + 1}",
                       user=True).wait_for_output("holding")
    held, refusal, _ = user.stdout.split()
    assert int(held) >= 2 and refusal in ("ENOBUFS", "ECONNREFUSED")
    # Each connection keeps its smallest queues, or its stream could stall.
    assert MIB <= guest.stats()["host_buffer_bytes"] <= 2 * MIB
    assert call(guest, guest.address) == ["ENOBUFS", "tcp no_resources"]

    moved = int(user.kill("USR1").wait().stdout.split()[-1])
    counted = guest.stats() - before
    assert counted["limit_refusals"] >= 3
    assert counted["bcopy_rx_bytes"] == moved > 0
    drop_links(guest)
    assert call(guest, guest.address, ["sdp"]) == ["roce -"]


def test_both_beyond_the_buffer_cap_goes_by_tcp(guest):
    guest.set_sysctl("net.sdp.max_buffer_mb", 2)
    job = guest.run(f"{LIMITS} crowd {guest.address} {PORT}")
    reasons = job.stdout.split()
    assert reasons[0] == "-" and reasons[-1] == "no_resources"
    assert set(reasons) == {"-", "no_resources"}


@pytest.mark.slow
@pytest.mark.parametrize("full, error", [(0, "ECONNREFUSED"), (1, "ENOBUFS")],
                         ids=["server", "client"])
def test_buffer_cap_at_one_end(pair, full, error):
    server, client = pair
    pair[full].set_sysctl("net.sdp.max_buffer_mb", 0)
    pairings.serve(server)
    expect(by_tcp("no_resources no_resources", error), client, server)


@pytest.mark.slow
def test_stalled_clients_leave_room_for_new_ones(guest):
    """By their socket buffers alone, they could take several times the cap."""
    guest.set_sysctl("net.sdp.max_buffer_mb", 24)
    stalled = guest.start(f"exec {LIMITS} stall {guest.address} {PORT}",
                          user=True).wait_for_output("holding")
    assert guest.stats()["host_buffer_bytes"] >= 11 * MIB
    pairings.serve(guest)
    expect(by_rdma(), guest, guest)
    stalled.kill("USR1").wait()


@pytest.mark.slow
def test_both_beyond_the_pin_cap_goes_by_bcopy(guest):
    guest.set_sysctl("net.sdp.max_pinned_mb", 0)
    sent = transfer(guest, guest, [MIB, MIB], policy="both")
    assert sent["zcopy_miss_memlock"] and not sent.zcopy("tx")


@pytest.mark.parametrize("cap_mb, memlock_kb", [
    pytest.param(0, 8192, marks=pytest.mark.slow), (3, 8192), (100, 3072)])
def test_bytes_beyond_a_pin_limit_go_by_bcopy(guest, cap_mb, memlock_kb):
    guest.set_sysctl("net.sdp.max_pinned_mb", cap_mb)
    guest.set_sysctl("net.sdp.zcopy_grace_ms", 10000)
    before = guest.stats()
    pinned, misses = map(int, guest.run(
        f"ulimit -l {memlock_kb}; {LIMITS} stream {guest.address} {PORT} 3",
        user=True).stdout.split())
    moved = guest.stats() - before
    assert pinned <= min(cap_mb * MIB, memlock_kb * 1024)
    assert bool(pinned) == bool(cap_mb)
    assert misses and moved["bcopy_rx_bytes"]
    assert moved.total("rx") == 6 * MIB


def test_user_with_default_limits_gets_zcopy(guest):
    guest.set_sysctl("net.sdp.zcopy_grace_ms", 10000)
    before = guest.stats()
    job = guest.run(f"ulimit -l; {LIMITS} stream {guest.address} {PORT} 1",
                    user=True)
    memlock_kb, pinned, misses = map(int, job.stdout.split())
    assert memlock_kb == 8192 and pinned and not misses
    assert (guest.stats() - before).zcopy("rx") > 1.9 * MIB


def test_silent_clients_cannot_fill_an_sdp_listener(guest, silent_peer):
    near, _, namespace = silent_peer
    guest.set_sysctl("net.sdp.max_half_open", 4)
    job = guest.run(
        f"{LIMITS} come_after_silent_clients {near} {PORT} {namespace}")
    assert job.stdout.split() == ["ECONNRESET", "4", "roce"]


@pytest.mark.slow
def test_half_open_cap_is_nothing_to_both(guest):
    guest.set_sysctl("net.sdp.max_half_open", 0)
    serve(guest, PORT, guest.address)
    assert call(guest, guest.address) == BY_RDMA


def test_both_orphan_beyond_the_cap_finishes_by_tcp(guest):
    guest.set_sysctl("net.sdp.max_orphans", 0)
    job = guest.run(f"{LIMITS} abandon_lenient {guest.address} {PORT}",
                    user=True)
    assert job.stdout.splitlines() == ["0", "all eof True True"]


def test_orphan_beyond_the_cap_is_reset(guest):
    guest.set_sysctl("net.sdp.max_orphans", 1)
    before = guest.stats()
    job = guest.run(f"{LIMITS} abandon {guest.address} {PORT}", user=True)
    assert job.stdout.splitlines() == ["1", "all eof", "part reset"]
    assert (guest.stats() - before)["limit_refusals"] >= 1


@pytest.mark.configs("6.1-rxe", "6.12-rxe")
@pytest.mark.slow
def test_each_end_pays_for_its_own_buffers(guest, new_cgroup):
    def start(cgroup, command):
        return guest.start(f"echo $$ >{cgroup}/cgroup.procs\n{command}")

    def charged(cgroup):
        text = guest.run(f"cat {cgroup}/memory.stat").stdout
        return int(re.search(r"^kernel (\d+)", text, re.MULTILINE)[1])

    guest.set_sysctls({"net.ipv4.tcp_rmem": f"4096 {MIB // 2} {6 * MIB}"})
    server, client = new_cgroup(guest, "server"), new_cgroup(guest, "client")
    target = f"{guest.address} {PORT}"
    start(server, f"{PEER} hold_listeners {target} 1").wait_for_output(
        "listening")
    before, earlier = charged(server), guest.stats()
    job = start(client, f"exec {LIMITS} hold_full_clients {target}")
    sent = int(job.wait_for_output("holding").stdout.split()[0])
    guest.wait_until(
        lambda: (guest.stats() - earlier)["bcopy_rx_bytes"] > 1.5 * MIB,
        "the children's queues to fill")

    # The kernel updates these figures in batches.
    received = (guest.stats() - earlier)["bcopy_rx_bytes"]
    guest.wait_until(lambda: charged(server) - before >= 0.9 * received,
                     "the listener's cgroup to be charged", 20)
    assert charged(server) - before < 2 * received < sent
    assert charged(client) >= 0.9 * (sent - received)


@pytest.mark.parametrize("policy, rcvbuf", [
    ("both", "tuned"),
    pytest.param("sdp", "tuned", marks=pytest.mark.slow),
    pytest.param("sdp", "locked", marks=pytest.mark.slow)])
def test_cgroup_pushes_back(guest, new_cgroup, policy, rcvbuf):
    """The reader's buffers could take several times its limit."""
    # Enough for a full ring. With more, TCP alone could fill the cgroup.
    guest.set_sysctls({"net.ipv4.tcp_rmem": f"4096 {MIB // 8} {MIB // 2}"})
    cgroup, before = new_cgroup(guest, "small"), guest.stats()
    job = guest.run(f"echo 16M >{cgroup}/memory.max\n{LIMITS} stall_in_cgroup "
                    f"{guest.address} {PORT} {cgroup} {policy} {rcvbuf}")
    assert job.stdout.split() == ["0"]
    assert (guest.stats() - before)["bcopy_rx_bytes"] > 2 * MIB


@pytest.mark.configs("debug-siw")
@pytest.mark.slow
def test_copy_for_siw_kills_nobody_in_a_full_cgroup(guest, new_cgroup):
    before = guest.stats()
    job = guest.run(f"{LIMITS} send_in_full_cgroup {guest.address} {PORT} "
                    + new_cgroup(guest, "full"))
    assert job.stdout.split() == [str(4 * MIB), "eof"]
    moved = guest.stats() - before
    assert moved["zcopy_miss_pin"] and moved["bcopy_rx_bytes"]
    assert moved.total("rx") == 4 * MIB


def try_subnets(guest, *lists):
    return guest.run(f"{LIMITS} try_subnets - 0 {shlex.join(lists)}"
                     ).stdout.splitlines()


@pytest.fixture
def subnets(guests):
    """Restores the list."""
    for guest in guests:
        guest.set_sysctl("net.sdp.allowed_subnets", EVERYBODY)


@pytest.mark.slow
def test_subnets_as_people_type_them(guest, subnets):
    longest = " ".join(
        f"2001:db8:ffff:ffff:ffff:ffff:ffff:ff{n:02x}/128" for n in range(64))
    shown = {
        "192.0.2.0/24": "192.0.2.0/24",
        "192.0.2.7,2001:DB8::7": "192.0.2.7/32 2001:db8::7/128",
        " 192.0.2.0/25 ,\t::/0,\r": "192.0.2.0/25 ::/0",
        "192.0.2.0/24\n2001:db8::/32": "192.0.2.0/24 2001:db8::/32",
        longest: longest,
        "": "",
    }
    assert try_subnets(guest, *shown) == [f"success {text}".strip()
                                          for text in shown.values()]


def test_bad_subnets_change_nothing(guest, subnets):
    good = "198.51.100.0/24"
    bad = ("all", "*", "192.0.2", "192.0.2.256", "192.0.2.0/33", "192.0.2.0/",
           "/24", "192.0.2.0/-1", "192.0.2.0/280", "192.0.2.0/24/8",
           "192.0.2.0/255.255.255.0", "192.0.2.1-192.0.2.9", "192.0.2.1.5",
           "192.0.2.1;192.0.2.2", "2001:db8::/129", "2001:db8:::1",
           "[2001:db8::1]", "fe80::1%eth0", "::ffff:192.0.2.1",
           " ".join(["192.0.2.1"] * 64), "192.0.2.1:80", "::192.0.2.1:80")
    results = try_subnets(guest, good,
                          *(f"192.0.2.0/24 {text}" for text in bad))
    assert dict(zip(bad, results[1:])) == dict.fromkeys(bad, f"EINVAL {good}")


@pytest.mark.parametrize("family, allowing, denying", [
    ("address", ["192.0.2.1", "192.0.2.0/31", "192.0.2.99/24", "0.0.0.0/0",
                 "::1 198.51.100.0/24 192.0.2.0/24"],
     ["", "192.0.2.0", "192.0.2.2/31", "::/0", "64.0.0.0/1"]),
    ("address6", ["2001:db8::1", "2001:db8::/127", "::/0"],
     ["2001:db8::2/127", "2001:db9::/32", "0.0.0.0/0"]),
], ids=["ipv4", "ipv6"])
def test_subnets_decide(guest, subnets, family, allowing, denying):
    guest.set_sysctl("net.sdp.attach_bytes", MIB)
    serve(guest, PORT, "::")
    before = guest.stats()
    command = call_command(PORT, getattr(guest, family), policy="sdp")
    job = guest.run("\n".join(f"echo '{text}' >{SUBNETS}; {command}"
                              for text in allowing + denying))
    assert job.stdout.splitlines() == (["roce -"] * len(allowing)
                                       + ["ECONNREFUSED"] * len(denying))
    assert (guest.stats() - before)["denied_requests"] == len(denying)


def test_denied_host_comes_by_tcp(pair):
    server, client = pair
    serve(server, PORT, "::")
    server.set_sysctls({"net.sdp.allowed_subnets": client.address,
                        "net.sdp.attach_bytes": MIB})
    # A client's own list has no say.
    client.set_sysctl("net.sdp.allowed_subnets", "")
    before = server.stats(), client.stats()
    assert call(client, server.address) == BY_RDMA
    assert call(client, server.address6) == ["ECONNREFUSED", "tcp denied"]
    assert (server.stats() - before[0])["denied_requests"] == 2
    assert (client.stats() - before[1])["fallback_denied"] == 1


@pytest.mark.slow
def test_denial_holds_for_kept_links_and_whoever_asks(pair):
    server, client = pair
    pairings.serve(server)
    expect(by_rdma(), client, server)
    server.set_sysctl("net.sdp.allowed_subnets", "198.51.100.0/24")
    expect(by_tcp("denied denied", "ECONNREFUSED"), client, server)


def test_loopback_service_is_not_on_the_fabric(pair):
    server, client = pair
    for address in ("127.0.0.1", "::1", "::ffff:127.0.0.2"):
        serve(server, PORT, address)
    for address in (server.address, server.address6):
        assert call(client, address) == ["ECONNREFUSED"] * 2
    assert call(server, "127.0.0.1") == ["ECONNREFUSED", "tcp loopback"]

    # The same probes do find a service that is.
    serve(server, PORT, server.address)
    assert call(client, server.address) == BY_RDMA
