# SPDX-License-Identifier: GPL-2.0
"""SDP across a wire."""

import re

import pytest

from support.transfers import (LARGE_SENDS, MIB, PORT, SMALL_SENDS,
                               be_patient, call_command, drop_links,
                               send_sizes, serve, socket_tests, transfer,
                               transfer_both_kinds)

pytestmark = pytest.mark.slow("6.1-rxe", "debug-rxe", "debug-siw")

# Starting a program is dear on the debug kernel, so it gets the denser tests.
on_stock = pytest.mark.configs("6.1-rxe", "6.12-rxe")


@on_stock
@pytest.mark.parametrize("mode, policy", [("read", "both"), ("write", "sdp")])
def test_bcopy_and_zcopy_over_ipv4(pair, mode, policy):
    transfer_both_kinds(*pair, mode, policy=policy)


@pytest.mark.configs("6.1-rxe", "6.12-rxe", "newest-rxe", "debug-siw")
@pytest.mark.slow
def test_busy_stream_moves_to_rdma_by_default(pair):
    sender, receiver = pair
    be_patient(*pair)
    sizes = [MIB] * 40
    before = receiver.stats()
    send_sizes(sender, receiver, sizes, "auto", None, PORT, "--policy both")
    counted = receiver.stats() - before
    assert counted.total("rx") + counted["tcp_rx_bytes"] == sum(sizes)
    assert counted.total("rx") > counted["tcp_rx_bytes"] >= 256 << 10


@pytest.mark.configs("6.1-rxe", "6.12-rxe", "debug-siw")
def test_bcopy_and_zcopy_over_ipv6(pair):
    receiver, sender = pair
    transfer_both_kinds(sender, receiver, address=receiver.address6)


def test_crossings_and_cancels(pair):
    """Each half checks its bytes, and the kinds of ZCopy that carried them."""
    first, second = pair
    before = [guest.stats() for guest in pair]
    server = first.start(
        f"{socket_tests(first)} --mode wire storm.first_guest")
    first.wait_for_listener(PORT)
    client = second.run(
        f"{socket_tests(second)} --mode wire storm.second_guest", check=False)
    server.wait(check=False)
    assert server.status == client.status == 0, f"{server}\n{client}"
    for guest, earlier in zip(pair, before):
        assert (guest.stats() - earlier)["protocol_errors"] == 0


@on_stock
@pytest.mark.slow
def test_large_sends_copy_with_zcopy_off(pair):
    for guest in pair:
        guest.set_sysctl("net.sdp.zcopy_threshold", 0)
    sizes = SMALL_SENDS + LARGE_SENDS
    assert transfer(*pair, sizes)["bcopy_tx_bytes"] == sum(sizes)


@on_stock
@pytest.mark.parametrize("test, figure", [("sdp_lat", "latency"),
                                          ("sdp_bw", "bw")])
def test_qperf(pair, test, figure):
    server, client = pair
    server.start_qperf()
    before = server.stats()
    output = client.run(f"qperf {server.address} --timeout 60 --unify_units "
                        f"--verbose_stat {test}").stdout
    counted = server.stats() - before

    assert float(re.search(rf"\b{figure} += +([\d.]+)", output)[1]) > 0
    assert counted["passive_opens"] == 1
    assert counted.total("rx") > 0


@on_stock
@pytest.mark.spoils_guest
@pytest.mark.slow
def test_silent_peer_times_out(pair):
    client, silent = pair
    drop_links(*pair)
    silent.remove_device()
    serve(silent, PORT)
    before = client.stats()
    # rdma_cm by itself would take 78 s or more.
    result = client.run(call_command(PORT, silent.address, policy="sdp"),
                        timeout=60)
    assert result.stdout == "ETIMEDOUT\n"
    assert (client.stats() - before)["connect_failures"] == 1
