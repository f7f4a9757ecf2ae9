# SPDX-License-Identifier: GPL-2.0
"""Wireshark's dissector, which shares no code with us, reads our messages.

It knows the specification's messages, which carry the stream. Of those that
attach a link it can read only the common header.
"""

from collections import defaultdict, namedtuple

import pytest

from testbed import host
from support.transfers import transfer_both_kinds
from support.wirepeer import wait_for_idle

RDMA_WR_COMPL, RDMA_RD_COMPL, MODE_CHANGE = 0x05, 0x06, 0x07
SINK_AVAIL_CANCEL, SINK_CANCEL_ACK = 0x09, 0x0A
CH_RCV_BUF, CH_RCV_BUF_ACK = 0x0B, 0x0C
ATTACH, ATTACH_REPLY, DETACH = 0x12, 0x13, 0x16
SINK_AVAIL, SRC_AVAIL, DATA = 0xFD, 0xFE, 0xFF
BSDH_BYTES, SRC_AVAIL_BYTES, SINK_AVAIL_BYTES = 16, 32, 36

SEND_FIRST, SEND_MIDDLE, SEND_LAST, SEND_ONLY = 0, 1, 2, 4
WRITE_FIRST, WRITE_ONLY, READ_REQUEST = 6, 10, 12
SEND_ONLY_WITH_INVALIDATE = 23
BTH_BYTES, IETH_BYTES, ICRC_BYTES = 12, 4, 4

Message = namedtuple("Message",
                     "mid length mseq mseq_ack bufs invalidates data")
Range = namedtuple("Range", "key start length")


def tshark(capture, source, opcodes, *fields):
    """Return the fields of matching packets, without retransmissions.

    Both ends may have dialled, so it takes the busiest queue pair's alone.
    """
    condition = (f"{'ipv6' if ':' in source else 'ip'}.src == {source} && "
                 "infiniband.bth.opcode in "
                 f"{{{', '.join(map(str, opcodes))}}}")
    output = host.run(
        "tshark", "-n", "-2", "-r", capture, "-Y", condition, "-T", "fields",
        "-E", "occurrence=f",
        # The dissector offers itself only for historic service IDs.
        "-d", "infiniband,infiniband_sdp",
        "-o", "infiniband.try_heuristic_first:FALSE",
        "-einfiniband.bth.destqp", "-einfiniband.bth.psn",
        *(f"-e{field}" for field in fields))
    packets = defaultdict(dict)
    for line in output.splitlines():
        qp, psn, *values = line.split("\t")
        packets[qp].setdefault(psn, values)
    return list(max(packets.values(), key=len).values())


def messages(capture, source):
    """Join each Send's packets, under the header that tshark decoded."""
    found = []
    for opcode, padding, payload, key, *header in tshark(
            capture, source, (SEND_FIRST, SEND_MIDDLE, SEND_LAST, SEND_ONLY,
                              SEND_ONLY_WITH_INVALIDATE),
            "infiniband.bth.opcode", "infiniband.bth.padcnt", "udp.payload",
            "infiniband.ieth",
            *(f"infiniband_sdp.bsdh.{field}"
              for field in ("mid", "len", "mseq", "mseqack", "bufs"))):
        if int(opcode) not in (SEND_MIDDLE, SEND_LAST):
            found.append(Message(*(int(value, 0) for value in header),
                                 int(key, 16) if key else None, bytearray()))
        start = BTH_BYTES + (IETH_BYTES if key else 0)
        found[-1].data.extend(
            bytes.fromhex(payload)[start:-ICRC_BYTES - int(padding)])
    return found


def accesses(capture, source, *opcodes):
    """The memory that RDMA Reads or Writes name. An empty one names none."""
    ranges = [Range(*(int(value, 0) for value in values)) for values in tshark(
        capture, source, opcodes, "infiniband.reth.r_key",
        "infiniband.reth.va", "infiniband.reth.dmalen")]
    return [access for access in ranges if access.length]


def only(mid, sent):
    return [message for message in sent if message.mid == mid]


def word(message, offset):
    return int.from_bytes(message.data[offset:offset + 4], "big")


def advertised(message):
    return Range(word(message, 20), word(message, 24) << 32
                 | word(message, 28), word(message, 16))


def check_sequence(sent, received):
    assert [message.mseq for message in sent] == list(range(1, len(sent) + 1))
    acks = [message.mseq_ack for message in sent]
    assert acks == sorted(acks) and 0 < acks[-1] <= len(received)
    for message in sent:
        assert message.length == len(message.data)

    (detach,) = only(DETACH, sent)
    assert all(message.length == BSDH_BYTES
               for message in only(DATA, sent[detach.mseq:]))


def specified(sent):
    """The kinds of message, other than those that attach, detach and probe."""
    return {message.mid for message in sent} - {
        ATTACH, ATTACH_REPLY, DETACH, CH_RCV_BUF, CH_RCV_BUF_ACK}


def check_stream(forth, back, counted):
    check_sequence(forth, back)
    check_sequence(back, forth)
    assert counted["bcopy_tx_bytes"] == sum(
        message.length - BSDH_BYTES for message in only(DATA, forth))

    (change,) = only(MODE_CHANGE, forth)
    assert change.length == BSDH_BYTES + 4
    # Pipelined mode comes first, so an advertisement carries no data.
    for message in only(SRC_AVAIL, forth):
        assert message.mseq > change.mseq
        assert message.length == SRC_AVAIL_BYTES

    # The receive ring starts small, and grows under load.
    assert max(message.bufs for message in back) > back[0].bufs


def check_zcopy(adverts, accessed, completions, moved):
    """RDMA stays within what was advertised, and its keys are revoked."""
    ranges = list(map(advertised, adverts))
    for key, start, length in accessed:
        assert any(key == area.key and area.start <= start
                   and start + length <= area.start + area.length
                   for area in ranges)
    # A Read that the device resumed asks for its tail again.
    assert sum(access.length for access in accessed) >= moved

    assert {message.length for message in completions} == {BSDH_BYTES + 4}
    assert sum(word(message, 16) for message in completions) == moved
    assert ({message.invalidates for message in completions} - {None}
            == {access.key for access in accessed})


def check_read(capture, source, sink, counted):
    forth, back = messages(capture, source), messages(capture, sink)
    assert specified(forth) == {DATA, MODE_CHANGE, SRC_AVAIL}
    assert specified(back) == {DATA, RDMA_RD_COMPL}
    check_stream(forth, back, counted)

    adverts, read = only(SRC_AVAIL, forth), counted["zcopy_read_tx_bytes"]
    assert sum(word(message, 16) for message in adverts) == read
    check_zcopy(adverts, accesses(capture, sink, READ_REQUEST),
                only(RDMA_RD_COMPL, back), read)


def check_write(capture, source, sink, counted):
    forth, back = messages(capture, source), messages(capture, sink)
    # A slow source has its SinkAvail cancelled, and a short tail is read.
    assert specified(forth) - {SINK_CANCEL_ACK} == {
        DATA, MODE_CHANGE, SRC_AVAIL, RDMA_WR_COMPL}
    assert specified(back) - {SINK_AVAIL_CANCEL, RDMA_RD_COMPL} == {
        DATA, SINK_AVAIL}
    check_stream(forth, back, counted)

    adverts, completions = only(SINK_AVAIL, back), only(RDMA_WR_COMPL, forth)
    assert {message.length for message in adverts} == {SINK_AVAIL_BYTES}
    assert None not in {message.invalidates for message in completions}
    check_zcopy(adverts, accesses(capture, source, WRITE_FIRST, WRITE_ONLY),
                completions, counted["zcopy_write_tx_bytes"])


@pytest.mark.configs("6.12-rxe", capture=True)
@pytest.mark.slow
@pytest.mark.spoils_guest
def test_tshark_decodes_bcopy_and_both_kinds_of_zcopy(pair):
    """The address family tells the capture's two connections apart."""
    sender, receiver = pair
    read = transfer_both_kinds(*pair, "read")
    written = transfer_both_kinds(*pair, "write", address=receiver.address6)
    wait_for_idle(*pair)

    check_read(sender.capture, sender.address, receiver.address, read)
    check_write(sender.capture, sender.address6, receiver.address6, written)
