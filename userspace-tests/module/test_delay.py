# SPDX-License-Identifier: GPL-2.0
"""What the shipped defaults make of a wire with delay.

The hosts are namespaces of a guest that counts instructions for time.
"""

import json

import pytest

from support.transfers import MIB, PORT, PYTHON, drop_links

KIB = 1024
RING_MIN, RING_NEAR = 5, 31

pytestmark = pytest.mark.configs("newest-rxe", namespaces=True, icount=True)


def stream(pair, delay_ms, size, total, threshold=-1, rcvbuf=0):
    source, sink = pair
    # A link is sized for the path as it is when it is made.
    for host in pair:
        host.set_sysctl("net.sdp.keep_ms", 0)
        host.shape(delay_ms)
    drop_links(source.guest)
    seen = json.loads(source.run(
        "mountpoint -q /sys/kernel/tracing || "
        "mount -t tracefs none /sys/kernel/tracing\n"
        f"{PYTHON}/streams.py over_wire {sink.address} {PORT} {size} "
        f"{total // size} {threshold} {rcvbuf}").stdout)
    print(seen)
    assert seen["bcopy_tx_bytes"] + seen["zcopy_read_tx_bytes"] == total
    return seen


def test_zcopy_is_used_where_it_pays(pair):
    # The trials of BCopy take up to 2 MiB.
    seen = stream(pair, 0, 256 * KIB, 16 * MIB)
    assert seen["zcopy_read_tx_bytes"] >= 0.8 * 16 * MIB


def test_sends_are_copied_where_zcopy_is_slower(pair):
    seen = stream(pair, 1.5, 64 * KIB, 4 * MIB)
    assert seen["bcopy_tx_bytes"] >= 0.9 * 4 * MIB
    assert seen["zcopy_miss_slower"] == seen["bcopy_tx_bytes"] // (64 * KIB)


def test_threshold_of_a_socket_is_obeyed(pair):
    seen = stream(pair, 1.5, 64 * KIB, MIB, threshold=32 * KIB)
    assert not seen["bcopy_tx_bytes"] and not seen["zcopy_miss_slower"]


@pytest.mark.slow
def test_choice_can_be_turned_off(pair):
    pair[0].set_sysctl("net.sdp.zcopy_adaptive", 0)
    seen = stream(pair, 1.5, 64 * KIB, MIB)
    assert not seen["bcopy_tx_bytes"] and not seen["zcopy_miss_slower"]


def test_window_grows_with_the_path_and_goes_when_idle(pair):
    seen = stream(pair, 5, 64 * KIB, 4 * MIB, threshold=0)
    assert seen["ring"] > RING_NEAR and seen["idle_ring"] == RING_MIN


@pytest.mark.slow
def test_window_keeps_to_so_rcvbuf(pair):
    # The kernel doubles the figure. Two buffers are for control messages.
    seen = stream(pair, 5, 64 * KIB, 2 * MIB, threshold=0, rcvbuf=64 * KIB)
    assert RING_MIN < seen["ring"] <= 128 // 16 + 2
