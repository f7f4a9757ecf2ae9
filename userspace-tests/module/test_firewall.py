# SPDX-License-Identifier: GPL-2.0
"""nftables decides as it does for TCP, and NAT keeps a connection on TCP."""

import re

import pytest

from support.transfers import drop_links

from .pairings import (IMPATIENT, PAIRINGS, PORT, PORTS, addresses_of,
                       all_fail, by_rdma, by_tcp, call, expect, on_stock,
                       serve)

CONNECTIONS = 2 * len(PAIRINGS)
ROCE_PORT = 4791
OTHER4, OTHER6 = "192.0.2.101", "2001:db8::101"
OTHER_PORT = PORT + 10
# nftables picks any port of a range.
TO_OTHER_PORTS = [f"tcp dport {PORT + n} redirect to :{OTHER_PORT + n}"
                  for n in range(3)]

pytestmark = [on_stock, pytest.mark.usefixtures("asking")]


@pytest.fixture
def nft(change):
    """Call with a guest, a chain's type and hook, and its rules."""
    def add(guest, hook, *rules, kind="filter"):
        change(guest, "nft -f - <<END\n" + "\n".join([
            "table inet test {", "chain rules {",
            f"type {kind} hook {hook} priority 0;", *rules, "}", "}", "END"]),
            "nft delete table inet test")
    return add


def counted(guest):
    """Return the packets of each rule that has a counter."""
    return list(map(int, re.findall(r"counter packets (\d+)",
                                    guest.run("nft list ruleset").stdout)))


@pytest.mark.parametrize("hook", [
    pytest.param("input", marks=pytest.mark.quick_on("6.12-rxe")),
    pytest.param("output", marks=pytest.mark.slow)])
def test_dropped_port(pair, nft, hook):
    """The links that earlier connections have left are no way round it."""
    server, client = pair
    served = serve(server)
    expect(by_rdma(), client, server)
    guarded = server if hook == "input" else client
    nft(guarded, hook, f"tcp dport {PORTS} counter drop")
    before = server.stats()
    assert before["host_links"]
    expect(all_fail("ETIMEDOUT"), client, server, IMPATIENT)
    assert counted(guarded)[0] >= CONNECTIONS
    assert served.stdout.count("served") == CONNECTIONS
    assert (server.stats() - before)["attaches"] == 0


@pytest.mark.configs("6.12-ib")
@pytest.mark.slow
def test_rejected_port_on_infiniband(guest, nft):
    serve(guest)
    expect(by_rdma("ib"), guest, guest)
    nft(guest, "input", f"tcp dport {PORTS} reject with tcp reset")
    expect(all_fail("ECONNREFUSED"), guest, guest)


@pytest.mark.slow
def test_connection_states(pair, nft):
    """One host takes new connections, and the other only their replies."""
    server, client = pair
    known = "meta l4proto tcp ct state established accept"
    rest = "meta l4proto tcp ct state new counter drop"
    nft(server, "input", known,
        f"tcp dport {PORTS} ct state new counter accept", rest)
    nft(client, "input", known, rest)
    for guest in pair:
        serve(guest)
    expect(by_rdma(), client, server)
    admitted, dropped = counted(server)
    assert admitted >= CONNECTIONS and [dropped] == counted(client) == [0]
    expect(all_fail("ETIMEDOUT"), server, client, IMPATIENT)
    assert counted(client)[0] >= CONNECTIONS


@pytest.mark.slow
def test_dropped_roce(pair, nft):
    server, client = pair
    drop_links(*pair)
    nft(server, "input", f"udp dport {ROCE_PORT} drop")
    for guest in pair:
        guest.set_sysctls({"net.sdp.fallback_timeout_ms": 500,
                           "net.sdp.fallback_cache_ms": 0})
    client.set_sysctl("net.sdp.connect_timeout_ms", 2000)
    server.set_sysctl("net.sdp.connect_timeout_ms", 6000)
    serve(server)
    expect(by_tcp("timeout timeout", "ETIMEDOUT"), client, server)


def check_translated(client, server, reasons):
    """The true server is told where its clients meant to go."""
    for outcomes, address in zip(call(client, server), addresses_of(server)):
        assert outcomes == {
            **by_tcp(f"{reasons} {address} {PORT + 1}", "ECONNREFUSED"),
            "tcp-tcp": f"tcp tcp {address} {PORT}"}


@pytest.mark.slow
def test_dnat_to_another_address(pair, nft, change):
    server, client = pair
    change(server, f"ip address add {OTHER4}/24 dev eth0\n"
           f"ip address add {OTHER6}/64 dev eth0 nodad preferred_lft 0",
           f"ip address delete {OTHER4}/24 dev eth0\n"
           f"ip address delete {OTHER6}/64 dev eth0")
    decoy = serve(server)
    serve(server, "--original", addresses=(OTHER4, OTHER6))
    nft(server, "prerouting", f"tcp dport {PORTS} dnat ip to {OTHER4}",
        f"tcp dport {PORTS} dnat ip6 to {OTHER6}", kind="nat")
    check_translated(client, server, "nat nat")
    assert "served" not in decoy.stdout


@pytest.mark.quick_on("6.12-rxe")
def test_redirect_to_another_port(pair, nft):
    server, client = pair
    decoy = serve(server)
    serve(server, "--original", port=OTHER_PORT)
    nft(server, "prerouting", *TO_OTHER_PORTS, kind="nat")
    check_translated(client, server, "nat nat")
    assert "served" not in decoy.stdout


@pytest.mark.slow
def test_redirect_to_a_local_proxy(pair, nft):
    server, client = pair
    decoy = serve(server)
    client.set_sysctl("net.ipv6.bindv6only", 1)
    serve(client, "--original", addresses=("0.0.0.0", "::"), port=OTHER_PORT)
    nft(client, "output", *TO_OTHER_PORTS, kind="nat")
    check_translated(client, server, "nat loopback")
    assert "served" not in decoy.stdout
