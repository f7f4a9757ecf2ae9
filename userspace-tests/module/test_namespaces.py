# SPDX-License-Identifier: GPL-2.0
"""Two hosts that are network namespaces of one guest, each with an rxe."""

import re

import pytest

from support.transfers import PEER, PORT, transfer_both_kinds

DELAY_MS = 5
# What the two stacks may add to it, at one instruction a nanosecond.
MAX_WORK_MS = 0.5

pytestmark = pytest.mark.configs("newest-rxe", namespaces=True, icount=True)


def shape(pair, **wire):
    for host in pair:
        host.shape(**wire)


def latency_ms(server, client):
    """One way, as qperf measures it over SDP."""
    before = server.stats()
    output = client.run(f"qperf -t 1 -uu {server.address} sdp_lat").stdout
    assert (server.stats() - before)["passive_opens"] == 1
    return float(re.search(r"latency *= *([\d.]+) ns", output)[1]) / 1e6


@pytest.mark.parametrize("family, mode, policy", [
    ("ipv4", "read", "sdp"), ("ipv6", "write", "both"),
    pytest.param("ipv4", "write", "both", marks=pytest.mark.slow),
    pytest.param("ipv6", "read", "sdp", marks=pytest.mark.slow)])
def test_transfer_with_delay(pair, family, mode, policy):
    sender, receiver = pair
    shape(pair, delay_ms=DELAY_MS)
    # ZCopy is what is tested, though it is the slower way here.
    sender.set_sysctl("net.sdp.zcopy_adaptive", 0)
    before = sender.rxe_counters(), receiver.rxe_counters()
    sent = transfer_both_kinds(sender, receiver, mode, policy=policy, address={
        "ipv4": receiver.address, "ipv6": receiver.address6}[family])
    assert sent["passive_opens"] == 0
    packets = sent.total("tx") // 4096
    assert (sender.rxe_counters() - before[0])["sent_pkts"] >= packets
    assert (receiver.rxe_counters() - before[1])["rcvd_pkts"] >= packets


@pytest.mark.parametrize("mode", ["read", "write"])
def test_transfer_with_loss(pair, mode):
    sender, receiver = pair
    before = sender.lost_packets()
    sender.shape(loss_percent=1)
    sender.set_sysctl("net.sdp.zcopy_adaptive", 0)
    transfer_both_kinds(sender, receiver, mode, lossy=True)
    assert sender.lost_packets() > before


def test_delay_applies(pair):
    server, client = pair
    server.start_qperf()
    for delay in (2, DELAY_MS):
        shape(pair, delay_ms=delay)
        assert delay <= latency_ms(server, client) < delay + MAX_WORK_MS


def test_each_host_has_its_own_device(pair):
    for host in pair:
        host.start(f"{PEER} hold {host.address} {PORT}").wait_for_output(
            "holding")
    for host in pair:
        assert [row["device"] for row in host.sockets()
                if row["state"] == "01"] == [host.device_name] * 2
