# SPDX-License-Identifier: GPL-2.0
"""What SDP carried between two guests, from a capture of RoCE or iWARP."""

import struct
from collections import defaultdict
from contextlib import contextmanager
from dataclasses import dataclass, field

TCP, UDP, ROCE_PORT, SERVICE_PORT = 6, 17, 4791, 1021

# By RoCE opcode: the bytes between the base header and the payload.
SENDS = {0: 0, 1: 0, 2: 0, 4: 0, 22: 4, 23: 4}
SEND_STARTS = (0, 4, 23)
RDMA = {6: 16, 7: 0, 8: 0, 10: 16, 12: 16, 13: 4, 14: 0, 15: 4, 16: 4}
ACKNOWLEDGE, DATAGRAM = 17, 100
# By the kind of a connection manager's datagram: where its private data is.
# In a request, rdma_cm takes the first 36 bytes.
PRIVATE_DATA = {0x10: 140 + 36, 0x12: 84, 0x13: 36, 0x14: 8, 0x15: 12, 0x16: 8}

IWARP_READ_REQUEST, IWARP_TERMINATE = 1, 7


@dataclass
class Traffic:
    """All that the module can put on the wire."""
    private_data: list = field(default_factory=list)
    sends: list = field(default_factory=list)
    addresses: list = field(default_factory=list)
    rdma_payload: bytearray = field(default_factory=bytearray)
    # Of the TCP connections: their names from each end, and their bytes.
    names: set = field(default_factory=set)
    anchor_payload: bytes = b""


@contextmanager
def recorded(guest):
    """Record a pair's wire. The Traffic is filled in afterwards."""
    path, traffic = guest.console.with_name("recorded.pcap"), Traffic()
    guest.qmp("object-add", id="recorder", netdev="wire", file=str(path),
              **{"qom-type": "filter-dump"})
    try:
        yield traffic
    finally:
        guest.qmp("object-del", id="recorder")
    _read_roce(path, traffic)
    _read_tcp(path, traffic)


def _segments(path, protocol):
    """Yield the source address and the payload of IPv4 packets."""
    data, at = path.read_bytes(), 24
    while at < len(data):
        (length,) = struct.unpack_from("<I", data, at + 8)
        frame = data[at + 16:at + 16 + length]
        at += 16 + length
        if frame[12:15] == b"\x08\x00\x45" and frame[23] == protocol:
            end = 14 + int.from_bytes(frame[16:18], "big")
            yield frame[26:30], frame[34:end]


def _read_roce(path, traffic):
    # Packets that are sent again take the place of the first ones.
    flows = defaultdict(dict)
    for source, udp in _segments(path, UDP):
        port, opcode, flags, qp, psn = struct.unpack_from(">2xH4xBB2xII", udp)
        assert port == ROCE_PORT
        body = udp[20:-4 - (flags >> 4 & 3)]
        if opcode == DATAGRAM:
            kind = int.from_bytes(body[24:26], "big")
            traffic.private_data.append(body[32 + PRIVATE_DATA[kind]:])
        elif opcode in SENDS:
            flows[source, qp][psn & 0xffffff] = opcode, body[SENDS[opcode]:]
        elif opcode != ACKNOWLEDGE:
            traffic.rdma_payload += body[RDMA[opcode]:]
            if RDMA[opcode] == 16:
                traffic.addresses += struct.unpack_from(">Q", body)

    for packets in flows.values():
        for opcode, payload in packets.values():
            if opcode in SEND_STARTS:
                traffic.sends.append(b"")
            traffic.sends[-1] += payload


def _read_tcp(path, traffic):
    streams, starts = defaultdict(bytearray), {}
    for _, tcp in _segments(path, TCP):
        *ports, seq, offset, flags = struct.unpack_from(">HHI4xBB", tcp)
        flow, payload = tuple(ports), tcp[(offset >> 4) * 4:]
        if flags & 0x02:
            starts[flow] = (seq + 1) % 2**32
        elif flow in starts and payload:
            at = (seq - starts[flow]) % 2**32
            streams[flow] += bytes(max(at - len(streams[flow]), 0))
            streams[flow][at:at + len(payload)] = payload

    for flow, start in starts.items():
        if SERVICE_PORT in flow:
            _read_iwarp(bytes(streams[flow]), traffic)
        else:
            traffic.names.add(struct.pack(">IHH", start, *flow))
            traffic.anchor_payload += streams[flow]


def _read_iwarp(stream, traffic):
    assert stream.startswith(b"MPA ID Re")
    at = 20 + int.from_bytes(stream[18:20], "big")
    # MPA takes the first four bytes.
    traffic.private_data.append(stream[24:at])
    while at < len(stream):
        length = int.from_bytes(stream[at:at + 2], "big")
        _read_ddp(stream[at + 2:at + 2 + length], traffic)
        at += (2 + length + 3) // 4 * 4 + 4


def _read_ddp(segment, traffic):
    tagged, opcode = segment[0] & 0x80, segment[1] & 0x0f
    if tagged:
        traffic.addresses += struct.unpack_from(">Q", segment, 6)
        traffic.rdma_payload += segment[14:]
    elif opcode == IWARP_READ_REQUEST:
        # The reader's own buffer is named too.
        traffic.addresses += struct.unpack_from(">4xQ8xQ", segment, 18)
    elif opcode != IWARP_TERMINATE:
        if segment[14:18] == bytes(4):
            traffic.sends.append(b"")
        traffic.sends[-1] += segment[18:]
