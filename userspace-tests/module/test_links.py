# SPDX-License-Identifier: GPL-2.0
"""The service, and the links that are kept between connections."""

import pytest

from testbed.host import ROOT
from support import transfers
from support.transfers import (PEER, PORT, SERVICE_PORT, be_patient,
                               call_command, drop_links)

from .pairings import by_rdma, by_tcp, expect, serve

DAY_MS = 86400000
OTHER_PORT = 700
VERSION = (ROOT / "VERSION").read_text().strip()

pytestmark = [pytest.mark.configs("6.1-rxe", "6.12-rxe", "newest-rxe",
                                  "6.12-ib", "debug-siw"),
              pytest.mark.usefixtures("asking")]


def connect_in_turn(guest, policy, times):
    """Return the counters that moved. Both ends count."""
    before = guest.stats()
    guest.run(f"{PEER} connect_in_turn {guest.address} {PORT} {policy} "
              f"{times}")
    return guest.stats() - before


def keep_a_link(guest):
    guest.set_sysctl("net.sdp.keep_ms", DAY_MS)
    assert connect_in_turn(guest, "sdp", 1)["links_made"] >= 2
    assert guest.stats()["host_links"] >= 2


def service_ports(guest):
    rows = guest.run("rdma resource show cm_id state LISTEN").stdout
    return {int(row.split("src-addr ")[1].split()[0].rpartition(":")[2])
            for row in rows.splitlines()}


@pytest.mark.quick_on("6.12-rxe")
@pytest.mark.parametrize("policy", ["sdp", "both"])
def test_link_is_used_again(guest, policy):
    drop_links(guest)
    guest.set_sysctl("net.sdp.keep_ms", DAY_MS)
    connect_in_turn(guest, "sdp", 1)
    counted = connect_in_turn(guest, policy, 20)
    assert counted["active_opens"] == counted["passive_opens"] == 20
    assert counted["detaches"] == counted["attaches"] == 40
    # Both ends may ask at once, and then each needs a link of its own.
    assert counted["links_made"] <= 4


def link_rows(guest, reader="cat"):
    header, *rows = map(str.split, guest.run(
        f"{reader} </proc/net/sdplinks").stdout.splitlines())
    return [dict(zip(header, row, strict=True)) for row in rows]


@pytest.mark.quick_on("6.12-rxe")
def test_table_of_links(guest):
    drop_links(guest)
    guest.set_sysctl("net.sdp.keep_ms", DAY_MS)
    holder = guest.start(f"{PEER} hold {guest.address} {PORT}")
    port = holder.wait_for_output("holding").stdout.split()[3]
    guest.wait_for("! grep -Eq 'dialling|closing' /proc/net/sdplinks")
    rows = link_rows(guest)
    attached = [row for row in rows if row["state"] == "attached"]
    assert sorted((row["local_port"], row["rem_port"]) for row in attached
                  ) == sorted([(port, str(PORT)), (str(PORT), port)])
    assert {row["owner"] for row in attached} == {"local", "peer"}
    transport = {"rxe": "roce", "siw": "iwarp", "ib": "ib"}[guest.device]
    for row in attached:
        assert row["local_address"] == row["rem_address"] == guest.address
        assert (row["transport"], row["port"]) == (transport, "1")
        assert row["device"] in guest.run("ls /sys/class/infiniband").stdout
        assert (row["peer_version"], row["idle_ms"]) == (VERSION, "0")
    assert not link_rows(guest, "unshare --net cat /proc/net/sdplinks")
    # Each of these reads has to find its place again.
    assert [row["link"] for row in link_rows(guest, "dd bs=7")] == [
        row["link"] for row in rows]

    holder.kill()
    guest.wait_for("! grep -Eq 'attached|closing' /proc/net/sdplinks")
    connect_in_turn(guest, "sdp", 1)
    guest.wait_for("! sed 1d /proc/net/sdplinks | grep -qv free")
    rows = link_rows(guest)
    assert len(rows) == guest.stats()["host_links"] >= 2
    for row in rows:
        assert row["local_port"] == row["rem_port"] == "0"
        assert int(row["idle_ms"]) <= int(row["age_ms"])
    drop_links(guest)
    assert not link_rows(guest)


@pytest.mark.quick_on("6.12-ib")
def test_kept_link_goes_with_its_device(guest):
    drop_links(guest)
    keep_a_link(guest)
    guest.remove_device()
    guest.wait_for("! grep -q '^host_.*: [1-9]' /proc/net/sdpstats", 20)
    guest.add_device()
    keep_a_link(guest)


@pytest.mark.quick_on("6.1-rxe")
def test_kept_link_goes_with_the_module(guest):
    drop_links(guest)
    keep_a_link(guest)
    guest.wait_for("rmmod ib_sdp")
    assert "ib_sdp" not in guest.run("for kind in qp cq pd mr cm_id; do "
                                     "rdma resource show $kind; done").stdout
    guest.load_module()
    be_patient(guest)
    keep_a_link(guest)


@pytest.mark.configs("6.12-rxe")
@pytest.mark.slow
def test_peer_that_has_forgotten_its_links(pair):
    server, client = pair
    for guest in pair:
        guest.set_sysctl("net.sdp.keep_ms", DAY_MS)
    for _ in range(2):
        served = serve(server)
        before = client.stats()
        expect(by_rdma(), client, server)
        served.kill().wait(check=False)
        server.wait_for("rmmod ib_sdp")
        client.wait_for("grep -q '^host_links *: 0' /proc/net/sdpstats", 20)
        server.load_module()
        be_patient(server)
    assert (client.stats() - before)["links_made"]


@pytest.mark.configs("6.12-rxe")
@pytest.mark.slow
def test_service_port_can_be_changed(pair):
    server, client = pair
    drop_links(*pair)
    serve(server)
    assert service_ports(server) == {SERVICE_PORT}
    server.set_sysctl("net.sdp.service_port", OTHER_PORT)
    assert service_ports(server) == {OTHER_PORT}
    expect(by_tcp("no_listener tcp_peer", "ECONNREFUSED"), client, server)
    client.set_sysctl("net.sdp.service_port", OTHER_PORT)
    expect(by_rdma(), client, server)


@pytest.fixture
def shipped_sysctls(guest):
    """The module without the test bed's settings, which later tests need."""
    guest.wait_for("rmmod ib_sdp")
    guest.run("insmod /share/ib_sdp.ko")
    yield
    guest.tidy()
    guest.wait_for("rmmod ib_sdp")
    guest.load_module()


@pytest.mark.configs("debug-siw")
def test_iwarp_is_off_until_it_is_enabled(guest, shipped_sysctls):
    def call():
        return guest.run("\n".join([
            *(call_command(PORT, guest.address, policy=policy)
              for policy in ("both", "sdp")),
            f"ss -Htln sport {SERVICE_PORT} src {guest.address} | wc -l"])
            ).stdout.splitlines()

    guest.set_sysctl("net.sdp.attach_bytes", 0)
    be_patient(guest)
    transfers.serve(guest, PORT)
    assert call() == ["tcp iwarp", "ENETUNREACH", "0"]
    guest.run("echo 1 >/proc/sys/net/sdp/iwarp")
    assert call() == ["iwarp -", "iwarp -", "1"]
