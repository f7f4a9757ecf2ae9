# SPDX-License-Identifier: GPL-2.0
"""The time-outs as shipped, which other tests raise for their slow guests.

These guests count instructions for time, so the host's load plays no part.
"""

import json

import pytest

from support.transfers import PYTHON

TIMEOUTS = f"{PYTHON}/timeouts.py"
KIB, MIB = 1 << 10, 1 << 20
GRACE_MS, FALLBACK_MS, CONNECT_MS, CACHE_SECONDS = 20, 500, 7000, 60
NEAR, FAR = "198.51.100.1", "198.51.100.2"
FAR_MAC = "02:00:00:00:00:02"

pytestmark = pytest.mark.configs("6.12-rxe", icount=True)


def run(guest, arguments):
    """Return what the experiment saw, and the counters that it moved."""
    before = guest.stats()
    seen = json.loads(guest.run(f"{TIMEOUTS} {arguments}").stdout)
    return seen, guest.stats() - before


def counted(moved, prefix):
    return {name.removeprefix(prefix): count for name, count in moved.items()
            if count and name.startswith(prefix)}


def took(ms, timeout_ms):
    """The kernel's timers may be a tick early, and an eighth late."""
    return timeout_ms - 4 <= ms <= timeout_ms * 9 / 8 + 20


@pytest.mark.parametrize("size, delay_ms", [
    pytest.param(4 * MIB, -5, id="waiting"),
    pytest.param(64 * KIB, GRACE_MS // 2, id="late"),
])
def test_reader_within_the_grace_gets_zcopy(guest, size, delay_ms):
    _, moved = run(guest, f"send {guest.address} {size} {delay_ms} 3")
    assert moved["active_opens"] == 3 and not counted(moved, "fallback_")
    assert moved.zcopy("rx") == moved.total("rx") == 3 * size
    assert not counted(moved, "zcopy_miss_")


def test_reader_after_the_grace_gets_bcopy(guest):
    _, moved = run(guest, f"send {guest.address} {64 * KIB} {2 * GRACE_MS} 3")
    assert moved["bcopy_rx_bytes"] == moved.total("rx") == 3 * 64 * KIB
    # The receiver counts the one, and the sender the other.
    assert counted(moved, "zcopy_miss_") == {"timeout": 3, "declined": 3}


@pytest.fixture
def silent_peer(guest):
    """A host that has TCP, and ignores RDMA.

    Its address is known, since rdma_cm misses an ARP reply as quick as veth's.
    """
    guest.run("ip -batch - <<END\n"
              "netns add plain\n"
              "link add near up type veth "
              f"peer far address {FAR_MAC} netns plain\n"
              f"address add {NEAR}/24 dev near\n"
              f"neighbour add {FAR} lladdr {FAR_MAC} dev near\n"
              "END\n"
              "ip -n plain -batch - <<END\n"
              f"address add {FAR}/24 dev far\n"
              "link set far up\n"
              "END\n"
              "rdma link add rxe1 type rxe netdev near")
    yield f"{FAR} /run/netns/plain"
    guest.run("rdma link delete rxe1; ip link delete near\n"
              "ip netns delete plain")


def test_connect_to_a_silent_peer_times_out(guest, silent_peer):
    [(outcome, ms)], moved = run(guest, f"call {silent_peer} sdp 0")
    assert outcome == "ETIMEDOUT" and took(ms, CONNECT_MS)
    assert moved["connect_failures"] == 1


def test_silent_peer_gets_tcp_and_is_remembered(guest, silent_peer):
    # This empties the cache.
    guest.run("cd /proc/sys/net/sdp; echo $(cat fallback_cache_ms) "
              ">fallback_cache_ms")
    calls, moved = run(guest,
                       f"call {silent_peer} both 0 0 {CACHE_SECONDS - 2} 4")
    outcomes, (first, next_one, last_one, forgotten) = zip(*calls)
    assert set(outcomes) == {"success"}
    assert took(first, FALLBACK_MS) and took(forgotten, FALLBACK_MS)
    assert next_one < 10 and last_one < 10
    assert counted(moved, "fallback_") == {"timeout": 2, "cached": 2}
