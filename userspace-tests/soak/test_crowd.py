# SPDX-License-Identifier: GPL-2.0
"""100,000 connections at once, at the price each of 10,000.

Their policy is `both`, with the shipped settings. In either crowd a thousand
at a time become busy, move to RDMA, and give their links back. Before that,
sdpctl lists them.
"""

import shlex

import pytest

from faults.load import Rounds, check_nothing_held
from support.tools import SDPCTL, build

# How much dearer a connection may be in the larger crowd.
LINEAR = 1.25
MAX_IDLE_END_KIB = 8
BUSY_AT_ONCE = 1000
# Prints the milliseconds of CPU that a command takes, and its peak in KiB.
MEASURE = shlex.quote("""import os, subprocess, sys
program = subprocess.Popen(sys.argv[1:], stdout=open("/tmp/listing", "w"))
_, status, used = os.wait4(program.pid, 0)
print(round(1000 * (used.ru_utime + used.ru_stime)), used.ru_maxrss)
sys.exit(status != 0)""")


def listing_costs(guest, count):
    costs = {}
    for name, command, word, times in (
            ("text", "sockets", " checked-traffic\\[", 2 * count),
            ("json", "sockets --json", '"checked-traffic"', 2 * count),
            ("top", "top --count 1", "No open connection is busy", 1)):
        ms, kib, found = map(int, guest.run(
            f"python3 -c {MEASURE} {SDPCTL} {command} &&\n"
            f"grep -o {shlex.quote(word)} /tmp/listing | wc -l\n"
            "rm /tmp/listing", timeout=600).stdout.split())
        assert found == times
        costs |= {f"{name}_ms": ms, f"{name}_kib": kib}
    return costs


def costs_of(guest, count):
    """Return what each connection costs, with both its ends."""
    before = guest.stats()
    rounds = Rounds(guest, "crowd", f"--count {count} --idle", keepalive="")
    rounds.job.wait_for_output("flowing", timeout=3600)
    listing = listing_costs(guest, count)
    crowd = rounds.finish().ended(timeout=3600) | listing
    check_nothing_held(guest)
    counted = guest.stats() - before
    assert counted["active_opens"] == counted["passive_opens"] == crowd["busy"]
    assert counted.total("rx") + counted["tcp_rx_bytes"] == crowd["bytes"]
    # Later turns take the links of the first.
    assert counted["links_made"] < 2 * crowd["busy"]

    shares = {"open_ms": count, "exchange_ms": count, "close_ms": count,
              "idle_kib": count, "busy_ms": crowd["busy"],
              "busy_kib": BUSY_AT_ONCE, **dict.fromkeys(listing, count)}
    costs = {name: crowd[name] / share for name, share in shares.items()}
    print(f"\n{count} connections, {counted['links_made'] // 2} links",
          *(f"{name:12}{crowd[name]:10} in all {cost:10.3f} each"
            for name, cost in costs.items()), sep="\n")
    return costs


# With icount, the host's load does not show in the guest's clock.
@pytest.mark.configs("6.12-rxe", icount=True, memory_mib=6144)
def test_hundred_thousand_connections(guest):
    build()
    guest.set_sysctl("net.sdp.max_buffer_mb", 4096)
    few, many = costs_of(guest, 10000), costs_of(guest, 100000)
    assert not [name for name in many if many[name] > LINEAR * few[name]]
    assert many["idle_kib"] <= 2 * MAX_IDLE_END_KIB
