# SPDX-License-Identifier: GPL-2.0
"""Counters that show which transport carried the bytes."""

from testbed import host
from testbed.guest import Counters

from .nodes import Node, output
from .plan import FORCED_ZCOPY, IPOIB, KIB, SDP_COLUMNS
from .results import Cell

LARGEST_MTU = 4 * KIB
# What the closing of earlier connections may add to the device's count.
STRAY_PACKETS = 100
NEW_LINK_SHARE = 0.1
# Neighbour discovery and the connection manager always use datagrams.
STRAY_POST_SHARE = 0.05
# Each end has one to send from, and one to receive into.
BUFFERS = 4

# Adapters have the standard packet counters, and rxe has its own. It caches
# them, unless root says otherwise.
DEVICE_COUNTERS = """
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
"""
HOST_COUNTERS = """
awk '/^thp_fault/ { print $1, ":", $2 }' /proc/vmstat
awk '!/^IpExt/ { if (FILENAME ~ /sdpstats/) print; next }
     $2 !~ /^[0-9]/ { split($0, names); next }
     { for (i = 2; i <= NF; i++) print names[i], ":", $i }' \\
    /proc/net/netstat /proc/net/sdpstats
"""
# Free links go after net.sdp.keep_ms, which would disturb another transport.
AWAIT_NO_LINKS = """
for _ in 1 2 3 4 5 6; do
    grep -qs '^host_links *: [1-9]' /proc/net/sdpstats || break
    sleep 5
done
"""


def counters(node: Node, machine: Node, column: str) -> Counters:
    """A `node` that is a namespace cannot see its `machine`'s devices."""
    own = HOST_COUNTERS + ("scripts/bench/smc counters" if column == "smc"
                           else "")
    return Counters.parse(
        output(node, DEVICE_COUNTERS + own) if node is machine
        else output(machine, DEVICE_COUNTERS) + output(node, own))


def require(condition: object, what: str) -> None:
    if not condition:
        raise host.Error(f"the counters do not show that {what}")


def stayed_on_tcp(column: str, moved: Counters, size: float) -> None:
    """Raise an Error unless TCP sent `size` bytes, and RDMA none."""
    require(moved["OutOctets"] >= size, "IP carried the bytes")
    require(moved["rdma_packets"] < STRAY_PACKETS, "RDMA was idle")
    if column == "both":
        require(moved["tcp_tx_bytes"] >= size and not moved["attaches"],
                "SDP's sockets carried the bytes by TCP")


def carried(column: str, moved: Counters, size: float) -> None:
    """Raise an Error unless the column's RDMA transport sent `size` bytes.

    Under the policy both, the first of them go by TCP.
    """
    if column == "both":
        require(moved.total("tx") > moved["tcp_tx_bytes"],
                "a link carried most of the bytes")
        size -= moved["tcp_tx_bytes"]
    require(moved["rdma_packets"] >= size / LARGEST_MTU,
            "the RDMA device carried the bytes")
    if column in ("both", *SDP_COLUMNS):
        require(moved.total("tx") >= size, "SDP carried the bytes")
    elif column == "smc":
        require(moved["smcr_tx_bytes"] >= size, "SMC-R carried the bytes")
    elif column in IPOIB:
        require(moved["OutOctets"] >= size and not moved.total("tx"),
                "IP carried the bytes")


def kind_of_queue_pair(column: str, timed: Counters) -> None:
    """Only IPoIB's datagram mode sends its data without a connection."""
    stray = (timed["posts"] - timed["datagrams"] if column == "ipoib-ud"
             else timed["datagrams"])
    require(stray < STRAY_POST_SHARE * timed["posts"],
            f"the mode was {IPOIB.get(column, 'connected')}")


def pages_were_huge(moved: Counters) -> None:
    require(moved["thp_fault_alloc"] >= BUFFERS
            and not moved["thp_fault_fallback"], "the pages were huge")


def links_were_kept(moved: Counters) -> None:
    require(moved["links_made"] < NEW_LINK_SHARE * moved["active_opens"],
            "links were kept")


def zcopy_shares(column: str, moved: Counters) -> Cell:
    """The shares of SDP's bytes by Read and Write, as the column allows."""
    sent = moved.total("tx") + moved["tcp_tx_bytes"]
    read, write = (moved[f"zcopy_{kind}_tx_bytes"] / sent
                   for kind in ("read", "write"))
    if column == "bcopy":
        require(not read + write, "ZCopy was off")
    elif column == "zcopy":
        require(read, "ZCopy was on")
    elif column == "read":
        require(read, "Read was forced")
    elif column == "write":
        require(write, "Write was forced")
    require(column not in FORCED_ZCOPY or not moved.get("zcopy_miss_slower"),
            "the socket's threshold was obeyed")
    require(column == "write" or not write, "Write needs asking for")
    return {"by_read": read, "by_write": write, "by_zcopy": read + write}
