# SPDX-License-Identifier: GPL-2.0
"""10,000 connections at once, at the price each of 1,000."""

import pytest

from faults.load import Rounds, check_nothing_held

# How much dearer a connection may be in the larger crowd.
LINEAR = 1.25
COSTS = ("open_ms", "exchange_ms", "close_ms", "memory_kib")


def costs_of(guest, count):
    """Return what each of `count` connections costs, with both its ends."""
    before = guest.stats()
    crowd = Rounds(guest, "crowd", f"--count {count}", keepalive="").ended(
        timeout=1800)
    check_nothing_held(guest)
    counted = guest.stats() - before
    assert counted["active_opens"] == counted["passive_opens"] == count
    assert counted["bcopy_rx_bytes"] == crowd["bytes"] > 0

    costs = {name: crowd[name] / count for name in COSTS}
    print(f"\n{count:6} connections, each:",
          *(f"{name} {cost:.3f}" for name, cost in costs.items()))
    return costs


# With icount, the host's load does not show in the guest's clock.
@pytest.mark.configs("6.12-rxe", icount=True, memory_mib=6144)
def test_ten_thousand_connections(guest):
    guest.set_sysctl("net.sdp.max_buffer_mb", 4096)
    few, many = costs_of(guest, 1000), costs_of(guest, 10000)
    assert not [name for name in COSTS if many[name] > LINEAR * few[name]]
