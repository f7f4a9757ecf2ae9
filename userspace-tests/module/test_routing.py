# SPDX-License-Identifier: GPL-2.0
"""A link is used only where TCP's packets go the same way, and in clear."""

import re

import pytest

from support.transfers import drop_links

from .pairings import (IMPATIENT, addresses_of, all_fail, by_rdma, by_tcp,
                       expect, on_stock, serve)

# What the two pairings that stay on TCP send one way, over both families.
TCP_BYTES = 4 * 20000
KEY = "0x" + "5a" * 20
MARK = 7
LARGE = "--size 300000"
NEVER = (1 << 31) - 1

pytestmark = [on_stock, pytest.mark.usefixtures("asking")]


def demand_esp(change, guest, peer):
    """For TCP alone, so RoCE would pass in clear."""
    lines = []
    for own, other in zip(addresses_of(guest), addresses_of(peer)):
        for direction, ends in (("out", f"src {own} dst {other}"),
                                ("in", f"src {other} dst {own}")):
            lines += [f"ip xfrm state add {ends} proto esp spi 1000 "
                      f"aead 'rfc4106(gcm(aes))' {KEY} 128",
                      f"ip xfrm policy add {ends} proto tcp dir {direction} "
                      "tmpl proto esp"]
    change(guest, "\n".join(lines),
           "ip xfrm policy flush; ip xfrm state flush")


def rdma_bytes(counted):
    return counted.total("tx") + counted.total("rx")


@pytest.mark.quick_on("6.12-rxe")
def test_ipsec(pair, change):
    server, client = pair
    serve(server)
    expect(by_rdma(), client, server)
    demand_esp(change, server, client)
    expect(all_fail("ETIMEDOUT"), client, server, IMPATIENT)

    demand_esp(change, client, server)
    before = server.stats()
    expect(by_tcp("ipsec ipsec", "ENETUNREACH"), client, server)
    assert rdma_bytes(server.stats() - before) == 0
    protected = re.findall(r"^\s+(\d+)\(bytes\), \d+\(packets\)",
                           server.run("ip -s xfrm state").stdout, re.M)
    assert sum(map(int, protected)) >= 2 * TCP_BYTES


@pytest.fixture
def tunnel(pair, change):
    """A second way between the guests: the interface `aside`, without RDMA."""
    for own, guest in enumerate(pair, 1):
        change(guest, f"""ip -batch - <<END
            address add 198.51.100.{own}/24 dev eth0
            link add aside type vxlan id 1 dstport 4789 \
                local 198.51.100.{own} remote 198.51.100.{3 - own}
            link set aside addrgenmode none
            link set aside up
            address add fe80::a{own}/64 dev aside nodad\nEND
        """, f"ip link del aside; ip address del 198.51.100.{own}/24 dev eth0")


def route_aside(guest, peer, table):
    gateway = f"fe80::a{peer.address[-1]}"
    for own, other in zip(addresses_of(guest), addresses_of(peer)):
        guest.run(f"ip route add {other} via inet6 {gateway} dev aside "
                  f"src {own} table {table}")


def check_sent_aside(client, server, options=""):
    before = server.stats()
    expect(by_tcp("no_route no_route", "ENETUNREACH"), client, server, options)
    assert rdma_bytes(server.stats() - before) == 0
    assert int(client.run("cat /sys/class/net/aside/statistics/tx_bytes")
               .stdout) >= TCP_BYTES


@pytest.mark.slow
def test_route_by_another_interface(pair, tunnel):
    server, client = pair
    serve(server)
    expect(by_rdma(), client, server)
    # On IPv6 rxe follows these routes too, so no link could answer.
    drop_links(*pair)
    route_aside(client, server, "main")
    route_aside(server, client, "main")
    check_sent_aside(client, server)


@pytest.mark.slow
def test_route_by_mark(pair, tunnel, change):
    server, client = pair
    serve(server)
    route_aside(client, server, MARK)
    rules = "for v in 4 6; do ip -$v rule {} fwmark {} table {}; done"
    change(client, rules.format("add", MARK, MARK),
           rules.format("delete", MARK, MARK))
    expect(by_rdma(), client, server)
    expect(by_rdma(), client, server, f"--mark {MARK + 1}")
    check_sent_aside(client, server, f"--mark {MARK}")


@pytest.mark.parametrize("narrow", ["client", "server"])
@pytest.mark.parametrize("asker", [
    "client", pytest.param("server", marks=pytest.mark.slow)])
@pytest.mark.quick_on("6.12-rxe")
def test_unequal_mtus(pair, change, narrow, asker):
    guests = dict(zip(("server", "client"), pair))
    drop_links(*pair)
    change(guests[narrow], "ip link set eth0 mtu 1500",
           "ip link set eth0 mtu 4200")
    for role, guest in guests.items():
        if role != asker:
            guest.set_sysctl("net.sdp.attach_bytes", NEVER)
    serve(guests["server"], LARGE)
    expect(by_rdma(), guests["client"], guests["server"], LARGE)
    drop_links(*pair)
