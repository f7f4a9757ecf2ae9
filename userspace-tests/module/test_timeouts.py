# SPDX-License-Identifier: GPL-2.0
"""The time-outs as shipped, which other tests raise for their slow guests.

These guests count instructions for time, so the host's load plays no part.
"""

import json

import pytest

from support.transfers import PYTHON, drop_links

TIMEOUTS = f"{PYTHON}/timeouts.py"
KIB, MIB = 1 << 10, 1 << 20
GRACE_MS, FALLBACK_MS, CONNECT_MS, CACHE_SECONDS = 20, 500, 7000, 60
IDLE_MS, KEEP_MS, ATTACH_BYTES, ATTACH_CALLS = 10000, 20000, 256 * KIB, 64
# How often the guest looks.
POLL_MS = 20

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
    return timeout_ms - 4 <= ms <= timeout_ms * 9 / 8 + 2 * POLL_MS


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


@pytest.mark.parametrize("size, sends", [
    pytest.param(16 * KIB, ATTACH_BYTES // (16 * KIB), id="bytes"),
    pytest.param(1, ATTACH_CALLS, id="calls")])
def test_link_comes_when_busy_and_goes_when_idle(guest, size, sends):
    drop_links(guest)
    (paths, counts, attached_ms, free_ms), moved = run(
        guest, f"grow_busy {guest.address} {size} {sends - 1}")
    assert paths == [["tcp", "idle"], ["roce", "-"], ["tcp", "idle"]]
    assert counts == [0, 1000, 0, (sends + 1) * size]
    assert took(attached_ms, IDLE_MS) and took(free_ms + POLL_MS, KEEP_MS)
    assert moved["attaches"] == moved["detaches"] == 2


def test_connect_to_a_silent_peer_times_out(guest, silent_peer):
    _, far, namespace = silent_peer
    [(outcome, _, ms)], moved = run(guest, f"call {far} {namespace} sdp 0")
    assert outcome == "ETIMEDOUT" and took(ms, CONNECT_MS)
    assert moved["connect_failures"] == 1


def test_silent_peer_delays_nothing_and_is_remembered(guest, silent_peer):
    _, far, namespace = silent_peer
    guest.set_sysctl("net.sdp.attach_bytes", 0)
    # This empties the cache.
    guest.run("cd /proc/sys/net/sdp; echo $(cat fallback_cache_ms) "
              ">fallback_cache_ms")
    calls, moved = run(
        guest, f"call {far} {namespace} both 0 0 {CACHE_SECONDS - 2} 4")
    reasons, arrivals, (first, _, _, forgotten) = zip(*calls)
    assert reasons == ("timeout", "cached", "cached", "timeout")
    assert max(arrivals) < 10
    assert took(first, FALLBACK_MS) and took(forgotten, FALLBACK_MS)
    assert counted(moved, "fallback_") == {"timeout": 2, "cached": 2}
