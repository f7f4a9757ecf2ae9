# SPDX-License-Identifier: GPL-2.0
"""Counters that show which transport carried the bytes."""

from testbed import host
from testbed.guest import Counters

from .nodes import Node, output
from .plan import KIB, SDP_COLUMNS
from .results import Cell

LARGEST_MTU = 4 * KIB
# What the closing of earlier connections may add to the device's count.
STRAY_PACKETS = 100

# Adapters have the standard packet counters, and rxe has its own. It caches
# them, unless root says otherwise.
COUNTERS = """
packets=0
for port in /sys/class/infiniband/*/ports/*; do
    [ ! -w $port/hw_counters/lifespan ] || echo 0 >$port/hw_counters/lifespan
    for file in counters/port_xmit_packets counters/port_rcv_packets \\
                hw_counters/sent_pkts hw_counters/rcvd_pkts; do
        [ ! -e $port/$file ] || ! read -r count <$port/$file ||
            packets=$((packets + count))
    done
done
echo rdma_packets : $packets
awk '!/^IpExt/ { if (FILENAME ~ /sdpstats/) print; next }
     $2 !~ /^[0-9]/ { split($0, names); next }
     { for (i = 2; i <= NF; i++) print names[i], ":", $i }' \\
    /proc/net/netstat /proc/net/sdpstats
"""


def counters(node: Node, column: str) -> Counters:
    smc = "scripts/bench/smc counters" if column == "smc" else ""
    return Counters.parse(output(node, COUNTERS + smc))


def require(condition: object, what: str) -> None:
    if not condition:
        raise host.Error(f"the counters do not show that {what}")


def carried(column: str, moved: Counters, size: float) -> None:
    """Raise an Error unless the column's transport sent `size` bytes."""
    if column == "tcp":
        require(moved["OutOctets"] >= size, "IP carried the bytes")
        require(moved["rdma_packets"] < STRAY_PACKETS, "RDMA was idle")
        return
    require(moved["rdma_packets"] >= size / LARGEST_MTU,
            "the RDMA device carried the bytes")
    if column in SDP_COLUMNS:
        require(moved.total("tx") >= size, "SDP carried the bytes")
    elif column == "smc":
        require(moved["smcr_tx_bytes"] >= size, "SMC-R carried the bytes")


def zcopy_shares(column: str, moved: Counters) -> Cell:
    """The shares of SDP's bytes by Read and Write, as the column allows."""
    read, write = (moved[f"zcopy_{kind}_tx_bytes"] / moved.total("tx")
                   for kind in ("read", "write"))
    if column == "bcopy":
        require(not read + write, "ZCopy was off")
    elif column == "zcopy":
        require(read + write, "ZCopy was on")
    elif column == "read":
        require(read and not write, "Read was forced")
    elif column == "write":
        require(write, "Write was forced")
    return {"by_read": read, "by_write": write, "by_zcopy": read + write}
