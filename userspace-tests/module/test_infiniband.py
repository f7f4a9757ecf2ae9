# SPDX-License-Identifier: GPL-2.0
"""The emulated InfiniBand adapter.

After each test the test bed checks that no DMA fault occurred, and that
nothing stays mapped without the device.
"""

import json

import pytest

from testbed import host
from testbed.boot import Config
from testbed.infiniband import PARAMETERS
from support.transfers import (LARGE_SENDS, MIB, PEER, PORT, PYTHON,
                               transfer_both_kinds)

PAGE = 4096

pytestmark = pytest.mark.configs("6.12-ib")


@pytest.mark.parametrize("family, mode, policy", [
    ("ipv4", "read", "both"), ("ipv4", "write", "sdp"),
    ("ipv6", "read", "sdp"), ("ipv6", "write", "both")])
def test_transfer(guest, family, mode, policy):
    before = guest.adapter_counters()
    packets = guest.rxe_counters()
    transfer_both_kinds(guest, guest, mode, policy=policy, address={
        "ipv4": guest.address, "ipv6": guest.address6}[family])
    counted = guest.adapter_counters() - before
    assert counted["path_queries"] >= 1
    # Both ends map every byte.
    assert counted["maps"] >= 2 * sum(LARGE_SENDS) // PAGE
    assert (guest.rxe_counters() - packets)["sent_pkts"] >= (
        sum(LARGE_SENDS) // PAGE)


@pytest.mark.parametrize("size", [1, 100, 1000, MIB])
def test_costs_of_a_warm_link(guest, size):
    rounds = 4 if size == MIB else 100
    guest.set_sysctl("net.sdp.zcopy_grace_ms", 10000)
    seen = json.loads(guest.run(
        f"{PYTHON}/streams.py on_adapter {guest.address} {PORT} {size} "
        f"{rounds} mappings synced commands").stdout)
    print(seen)
    messages, path = 2 * rounds, "zcopy_read" if size == MIB else "bcopy"
    assert seen[f"{path}_tx_bytes"] == messages * size
    assert not seen["commands"]
    if size < MIB:
        # Spare buffers are freed once a second, and IPoIB has its own.
        assert seen["mappings"] < messages / 4
        assert seen["synced"] < messages * (4 * size + PAGE / 4)


def test_sockets_name_their_transport(guest):
    guest.start(f"{PEER} hold {guest.address} {PORT}").wait_for_output(
        "holding")
    assert [(row["transport"], row["device"]) for row in guest.sockets()
            if row["state"] == "01"] == [("ib", "ib0")] * 2


def test_removal_unmaps_open_connections(guest):
    guest.start(f"{PEER} hold {guest.address} {PORT}").wait_for_output(
        "holding")
    assert guest.adapter_counters()["live"] > 0
    guest.remove_device()
    assert guest.adapter_counters()["live"] == 0
    guest.add_device()


def test_mapping_that_is_left_is_an_error(guest):
    """A second adapter's buffers stand for a leak."""
    guest.run("ip link add spare type veth\n"
              "rdma link add spare type rxe netdev spare")
    with pytest.raises(host.Error, match="left mapped"):
        guest.tidy()
    guest.run("rdma link delete spare; ip link delete spare")


def test_dma_fault_is_an_error(guest):
    guest.run(f"echo 2 >{PARAMETERS}/faults")
    with pytest.raises(host.Error, match="2 DMA faults"):
        guest.check_kernel()


def test_pair_is_refused():
    with pytest.raises(host.Error, match="cannot join two guests"):
        Config("6.12", "ib", pair=True)
