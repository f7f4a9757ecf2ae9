# SPDX-License-Identifier: GPL-2.0
"""Only the peer's kernel can attach a link, and no user of either host."""

import pytest

from support.transfers import be_patient, drop_links
from support.wirepeer import OUTSIDER

CONNECTION = ("exec python3 -ES "
              "userspace-tests/protocol/outsider/connection.py")
PORT, SERVICE_PORT = 4350, 1021
SPACES = ("ib", "tcp")
LATER, PLAIN, UNKNOWN = 1, 4, 6
DIALS = 8


def dial(guest, to, name, port=SERVICE_PORT):
    """Return the one answer that all of an ordinary user's Dials get."""
    answers = guest.run(f"{OUTSIDER} dial {guest.address} {to.address} {port} "
                        + " ".join(name), user=True).stdout.split()
    assert answers == answers[:1] * DIALS
    return int(answers[0])


def check_service_port_is_barred(guest):
    """Being root in a user namespace is no help."""
    tries = [f"{prefix} {OUTSIDER} listen {space} {address} {SERVICE_PORT}"
             for prefix, space, address in (
                 ("", "ib", guest.address), ("", "ib", "0.0.0.0"),
                 ("", "tcp", guest.address),
                 ("unshare --map-root-user", "ib", guest.address))]
    job = guest.run("\n".join(tries), user=True)
    assert job.stdout.split() == ["EACCES"] * len(tries)


def listen_on_servers_port(server):
    """On iWARP that would be TCP's own port, so there is nothing to try."""
    return [server.start(f"exec {OUTSIDER} listen {space} {server.address} "
                         f"{PORT}", user=True).wait_for_output("listening")
            for space in SPACES if server.device != "siw"]


def check_dials_get_nothing(server, client, name):
    """The user is on the host that each Dial claims to come from."""
    port, peer_port, seq, peer_seq = name
    before = {guest: guest.stats() for guest in {server, client}}
    assert dial(client, server, (seq, port, peer_port)) == LATER
    assert dial(server, client, (peer_seq, peer_port, port)) == LATER
    if server is not client:
        assert dial(server, server, (seq, port, peer_port)) == UNKNOWN

    for guest, earlier in before.items():
        counted = guest.stats() - earlier
        assert counted["dial_backs"]
        assert not counted["attaches"] and not counted["detaches"]
        # Where the kernels have dialled, a second link may come late.
        assert earlier["host_links"] or not counted["links_made"]


def check_connection(server, client, policies):
    guests = {server, client}
    before = {guest: guest.stats() for guest in guests}
    place = f"{server.address} {PORT}"
    serving = server.start(f"{CONNECTION} server {policies[0]} {place}")
    serving.wait_for_output("listening")
    calling = client.start(f"{CONNECTION} client {policies[1]} {place}")
    name = calling.wait_for_output("connected").stdout.split()[:4]

    check_dials_get_nothing(server, client, name)
    calling.kill("USR1").wait()
    serving.wait()
    for guest, earlier in before.items():
        counted = guest.stats() - earlier
        assert counted["active_opens"] == (guest is client)
        assert counted["passive_opens"] == (guest is server)
        assert counted.total("tx") and counted.total("rx")
        assert "both" in policies or not counted["tcp_tx_bytes"]
        assert not counted["protocol_errors"]


def check_outsider(server, client):
    for guest in {server, client}:
        guest.set_sysctl("net.sdp.idle_ms", 600000)
        be_patient(guest)
        check_service_port_is_barred(guest)
    listeners = listen_on_servers_port(server)

    # Two `both` ends have no link yet when the Dials come. In the second
    # pairing it is the server that has to dial.
    for policies in ("both", "both"), ("sdp", "both"), ("sdp", "sdp"):
        drop_links(*{server, client})
        check_connection(server, client, policies)

    assert all(job.stdout == "listening\n" for job in listeners)
    if listeners:
        # It would have heard a request.
        assert dial(client, server, ("0", "0", "0"), PORT) == PLAIN
        assert listeners[0].stdout.count("request") == DIALS


@pytest.mark.configs("6.12-rxe", "debug-siw")
@pytest.mark.slow
def test_user_of_the_same_host(guest):
    check_outsider(guest, guest)


@pytest.mark.configs("6.12-rxe")
def test_user_of_either_host(pair):
    check_outsider(*pair)
