# SPDX-License-Identifier: GPL-2.0
"""Policy `both` where it needs a second host, or a host that changes.

The reasons that one quiet host can give are tested in socket/cases/policy.c,
and those of the host's limits in test_limits.py.
"""

import pytest

from support import transfers
from support.tools import PROGRAMS, SDPCTL, build
from support.transfers import CHECKED, MIB, SERVICE_PORT, drop_links

PORT = 4200
FOREIGN_PORT = 700
# What the echo server takes from each connection.
SIZE = 20000
# An address for an interface other than the wire's.
ASIDE = "198.51.100.1"

ROCE = "roce -"
TIMEOUT = "tcp timeout"
CACHED = "tcp cached"

on_stock = pytest.mark.configs("6.12-rxe", "newest-rxe")
pytestmark = [pytest.mark.slow("newest-rxe"),
              pytest.mark.usefixtures("asking")]

setup_module = build


def serve(guest):
    return transfers.serve(guest, PORT)


def serve_plain_tcp(guest):
    # socat alone reads its pipe, which promises room for only one page. A
    # larger write could block for ever.
    guest.start(f"exec socat -b 4096 TCP6-LISTEN:{PORT},reuseaddr,fork PIPE")
    guest.wait_for_listener(PORT)


def call(guest, *addresses, prefix=""):
    command = transfers.call_command(PORT, *addresses)
    return guest.run(f"{prefix} {command}").stdout.splitlines()


def add_interface(change, guest):
    change(guest, "ip link add aside up type dummy\n"
           f"ip address add {ASIDE}/24 dev aside", "ip link delete aside")


@pytest.fixture
def mixed(pair, asking):
    """An SDP host, and one with neither the module nor RDMA."""
    sdp, plain = pair
    drop_links(*pair)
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
    assert server.stdout.splitlines() == [TIMEOUT, TIMEOUT]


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


@on_stock
def test_nobody_waits_for_a_plain_host(mixed):
    """The Dial stays unanswered for longer than the test waits."""
    sdp, plain = mixed
    serve_plain_tcp(plain)
    sdp.set_sysctl("net.sdp.fallback_timeout_ms", 120000)
    before = sdp.stats()
    sdp.run(f"head -c {MIB} /dev/urandom >/tmp/sent")
    for address in plain.address, f"[{plain.address6}]":
        sdp.run(f"{SDPCTL} run socat -t 60 - TCP:{address}:{PORT} </tmp/sent "
                "| cmp - /tmp/sent", timeout=50)
    counted = sdp.stats() - before
    assert counted["tcp_tx_bytes"] == counted["tcp_rx_bytes"] == 2 * MIB
    assert counted["fallback_timeout"] == 0


@on_stock
@pytest.mark.slow
def test_address_without_rdma(guest, change):
    add_interface(change, guest)
    server = serve(guest)
    assert call(guest, ASIDE, guest.address) == ["tcp no_route", ROCE]
    assert server.stdout.splitlines() == ["tcp no_route", ROCE]


@pytest.mark.configs("6.12-rxe")
@pytest.mark.slow
def test_namespace_that_rxe_cannot_serve(pair, change):
    client, server = pair
    change(client, "ip netns add inner\n"
           "ip link add inner0 link eth0 netns inner type macvlan\n"
           "ip -n inner address add 192.0.2.100/24 dev inner0\n"
           "ip -n inner link set inner0 up\n"
           "ip netns exec inner sysctl -q net.sdp.attach_bytes=0",
           "ip -n inner link delete inner0; ip netns delete inner")
    server.set_sysctl("net.sdp.attach_bytes", 2 * SIZE + 1)
    serve(server)
    drop_links(*pair)
    # The device knows the address.
    client.wait_for("grep -qs ffff:c000:0264 "
                    "/sys/class/infiniband/rxe0/ports/1/gids/?")

    before = client.rxe_counters()
    assert call(client, server.address, prefix="ip netns exec inner") == [
        "tcp namespace"]
    assert (client.rxe_counters() - before)["sent_pkts"] == 0
    assert call(client, server.address) == [ROCE]


def endpoint(address):
    """A command that succeeds while rdma_cm listens at `address`."""
    return ("rdma resource show cm_id | tr -d '[]' | "
            f"grep -q 'LISTEN.* src-addr {address}:{SERVICE_PORT} '")


@on_stock
@pytest.mark.parametrize("address, prefix", [("192.0.2.101", 24),
                                             ("2001:db8::101", 64)])
@pytest.mark.slow
def test_service_follows_addresses(pair, address, prefix):
    server, client = pair
    served = serve(server)
    for _ in range(2):
        server.run(f"ip address add {address}/{prefix} dev eth0")
        server.wait_for(endpoint(address))
        assert call(client, address) == [ROCE]
        drop_links(*pair)
        server.run(f"ip address delete {address}/{prefix} dev eth0")
        server.wait_for(f"! {endpoint(address)}")
    assert served.stdout.splitlines() == [ROCE, ROCE]


@on_stock
@pytest.mark.slow
def test_service_follows_devices(guest):
    guest.remove_device()
    server = serve(guest)
    for last in False, True:
        assert call(guest, guest.address) == ["tcp no_device"]
        guest.add_device()
        guest.wait_for(endpoint(guest.address))
        assert call(guest, guest.address) == [ROCE]
        if not last:
            guest.remove_device()
    assert server.stdout.splitlines() == ["tcp no_device", ROCE] * 2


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
    drop_links(*pair)
    client.set_sysctl("net.sdp.service_port", FOREIGN_PORT)
    foreign = server.start(
        f"{PROGRAMS}/not-sdp {server.address} {FOREIGN_PORT}")
    foreign.wait_for_output("listening")
    assert call(client, server.address) == ["tcp handshake"]
    foreign.wait()


@pytest.mark.configs("debug-rxe")
@pytest.mark.slow
def test_siw_beside_roce(guest, change):
    server = serve(guest)
    add_interface(change, guest)
    change(guest, "rdma link add siw0 type siw netdev aside",
           "rdma link delete siw0")
    assert call(guest, guest.address, ASIDE) == [ROCE, "tcp iwarp"]
    guest.set_sysctl("net.sdp.iwarp", 1)
    assert call(guest, guest.address, ASIDE) == [ROCE, "iwarp -"]
    assert server.stdout.splitlines() == [ROCE, "tcp iwarp", ROCE, "iwarp -"]


@pytest.mark.configs("debug-siw")
@pytest.mark.slow
def test_namespace_that_siw_cannot_serve(guest, change):
    inside = "nsenter --net=/run/netns/box"
    change(guest, f"""ip netns add box
        {inside} sh -ec 'ip link set lo up; ip link add inner up type dummy
            ip address add {ASIDE}/24 dev inner
            rdma link add siw1 type siw netdev inner
            sysctl -q net.sdp.iwarp=1 net.sdp.attach_bytes=0'
    """, "rdma link delete siw1; ip netns delete box")
    guest.start(f"exec {inside} {CHECKED} echo --port {PORT} --policy both"
                ).wait_for_output("listening")
    assert call(guest, ASIDE, prefix=inside) == ["tcp namespace"]
