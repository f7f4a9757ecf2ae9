# SPDX-License-Identifier: GPL-2.0
"""Policy `both` where it needs a second host, or a host that changes.

The reasons that one quiet host can give are tested in socket/cases/policy.c,
and those of the host's limits in test_limits.py.
"""

import pytest

from support.tools import PROGRAMS, SDPCTL, build
from support import transfers

PORT = 4200
# What the echo server takes from each connection.
SIZE = 20000
# An address for an interface other than the wire's.
ASIDE = "198.51.100.1"

ROCE = "roce -"
TCP_PEER = "tcp tcp_peer"
TIMEOUT = "tcp timeout"
CACHED = "tcp cached"

on_stock = pytest.mark.configs("6.12-rxe", "newest-rxe")
pytestmark = pytest.mark.slow("newest-rxe")

setup_module = build


@pytest.fixture(autouse=True)
def long_timeouts(guests):
    """An emulated peer is slow, which must not pass for silence."""
    for guest in guests:
        guest.set_sysctl("net.sdp.fallback_timeout_ms", 20000)


@pytest.fixture
def change(request):
    """Call with a guest, a command, and the command that undoes it."""
    def run(guest, command, undo):
        guest.run(command)
        request.addfinalizer(lambda: guest.run(undo))
    return run


def serve(guest):
    return transfers.serve(guest, PORT)


def serve_plain_tcp(guest):
    guest.start(f"exec socat TCP6-LISTEN:{PORT},reuseaddr,fork PIPE")
    guest.wait_for_listener(PORT)


def call(guest, *addresses, how="call", prefix=""):
    command = transfers.call_command(PORT, *addresses, how=how)
    return guest.run(f"{prefix} {command}").stdout.splitlines()


def add_interface(change, guest):
    change(guest, "ip link add aside up type dummy\n"
           f"ip address add {ASIDE}/24 dev aside", "ip link delete aside")


@pytest.fixture
def mixed(pair):
    """An SDP host, and one with neither the module nor RDMA."""
    sdp, plain = pair
    plain.remove_device()
    plain.wait_for("rmmod ib_sdp")
    plain.run("rmmod rdma_rxe")
    sdp.set_sysctl("net.sdp.fallback_timeout_ms", 500)
    sdp.set_sysctl("net.sdp.fallback_cache_ms", 600000)
    yield pair
    plain.add_device()
    plain.load_module()


@on_stock
def test_plain_host_as_client(mixed):
    sdp, plain = mixed
    server = serve(sdp)
    plain.run(f"head -c {SIZE} /dev/urandom >/tmp/sent")
    for launcher, address in (("", sdp.address),
                              (f"{SDPCTL} run", f"[{sdp.address6}]")):
        plain.run(f"{launcher} socat -t 60 - TCP:{address}:{PORT} </tmp/sent "
                  "| cmp - /tmp/sent")
    assert call(sdp, sdp.address) == [ROCE]
    assert server.stdout.splitlines() == [TCP_PEER, TCP_PEER, ROCE]


@on_stock
@pytest.mark.slow
def test_plain_host_as_server_is_remembered(mixed):
    sdp, plain = mixed
    serve_plain_tcp(plain)
    twice = plain.address, plain.address
    assert call(sdp, *twice, plain.address6, plain.address6) == [
        TIMEOUT, CACHED, TIMEOUT, CACHED]

    # Any write empties the cache.
    sdp.set_sysctl("net.sdp.fallback_cache_ms", 600000)
    assert call(sdp, *twice) == [TIMEOUT, CACHED]

    sdp.set_sysctl("net.sdp.fallback_cache_ms", 0)
    assert call(sdp, *twice) == [TIMEOUT, TIMEOUT]

    sdp.set_sysctl("net.sdp.fallback_cache_ms", 3000)
    first, *between, last, elapsed = call(sdp, plain.address,
                                          how="call-while-cached")
    assert (first, set(between), last) == (TIMEOUT, {CACHED}, TIMEOUT)
    assert int(elapsed) >= 3000


@on_stock
def test_epoll_registration_survives_the_timeout(mixed):
    sdp, plain = mixed
    serve_plain_tcp(plain)
    sdp.set_sysctl("net.sdp.fallback_timeout_ms", 2000)
    # The first connect() returns undecided. The second needs no wait.
    assert call(sdp, plain.address, plain.address, how="call --epoll") == [
        "-", TIMEOUT, "tcp", CACHED]


@on_stock
@pytest.mark.slow
def test_address_without_rdma(pair, change):
    guest = pair[0]
    add_interface(change, guest)
    server = serve(guest)
    assert call(guest, ASIDE, guest.address) == ["tcp no_route", ROCE]
    assert server.stdout.splitlines() == [TCP_PEER, ROCE]


@pytest.mark.configs("6.12-rxe")
@pytest.mark.slow
def test_namespace_that_rxe_cannot_serve(pair, change):
    client, server = pair
    change(client, "ip netns add inner\n"
           "ip link add inner0 link eth0 netns inner type macvlan\n"
           "ip -n inner address add 192.0.2.100/24 dev inner0\n"
           "ip -n inner link set inner0 up",
           "ip -n inner link delete inner0; ip netns delete inner")
    served = serve(server)
    # The device knows the address, and no earlier connection is still closing.
    client.wait_for("grep -qs ffff:c000:0264 "
                    "/sys/class/infiniband/rxe0/ports/1/gids/?")
    client.wait_for("! rdma resource show cm_id | grep -q ib_sdp")

    before = client.rxe_counters()
    assert call(client, server.address, prefix="ip netns exec inner") == [
        "tcp namespace"]
    assert (client.rxe_counters() - before)["sent_pkts"] == 0
    assert call(client, server.address) == [ROCE]
    assert served.stdout.splitlines() == [TCP_PEER, ROCE]


def endpoint(address):
    """A command that succeeds while rdma_cm listens at `address`."""
    return ("rdma resource show cm_id | tr -d '[]' | "
            f"grep -q 'LISTEN.* src-addr {address}:{PORT} '")


@on_stock
@pytest.mark.parametrize("address, prefix", [("192.0.2.101", 24),
                                             ("2001:db8::101", 64)])
@pytest.mark.slow
def test_listener_follows_addresses(pair, address, prefix):
    server, client = pair
    served = serve(server)
    for _ in range(2):
        server.run(f"ip address add {address}/{prefix} dev eth0")
        server.wait_for(endpoint(address))
        assert call(client, address) == [ROCE]
        server.run(f"ip address delete {address}/{prefix} dev eth0")
        server.wait_for(f"! {endpoint(address)}")
    assert served.stdout.splitlines() == [ROCE, ROCE]


@on_stock
@pytest.mark.slow
def test_listener_follows_devices(pair):
    guest = pair[0]
    guest.remove_device()
    server = serve(guest)
    for last in False, True:
        assert call(guest, guest.address) == ["tcp no_device"]
        guest.add_device()
        guest.wait_for(endpoint(guest.address))
        assert call(guest, guest.address) == [ROCE]
        if not last:
            guest.remove_device()
    assert server.stdout.splitlines() == [TCP_PEER, ROCE] * 2


@on_stock
@pytest.mark.slow
def test_strict_policy_says_that_no_device_serves(pair):
    client, server = pair
    serve_plain_tcp(server)
    client.remove_device()
    job = client.run(f"{SDPCTL} run --policy sdp socat /dev/null "
                     f"TCP:{server.address}:{PORT}", check=False)
    client.add_device()
    assert "Network is unreachable" in job.stderr
    assert client.run("dmesg").stdout.count(
        f"no RDMA device leads to {server.address}") == 1


@on_stock
def test_foreign_rdma_server(pair):
    server, client = pair
    serve_plain_tcp(server)
    foreign = server.start(f"{PROGRAMS}/not-sdp {server.address} {PORT}")
    foreign.wait_for_output("listening")
    assert call(client, server.address) == ["tcp handshake"]
    foreign.wait()


@pytest.mark.configs("debug-rxe")
@pytest.mark.slow
def test_siw_beside_a_roce_listener(guest, change):
    early = serve(guest)
    add_interface(change, guest)
    change(guest, "rdma link add siw0 type siw netdev aside",
           "rdma link delete siw0")
    # Only rdma_cm's own devices can give the reason "iwarp".
    assert call(guest, guest.address, ASIDE) == [ROCE, "tcp iwarp"]
    early.kill().wait(check=False)
    late = serve(guest)
    assert call(guest, guest.address, ASIDE) == [ROCE, "tcp iwarp"]
    assert early.stdout == late.stdout == f"{ROCE}\n{TCP_PEER}\n"
