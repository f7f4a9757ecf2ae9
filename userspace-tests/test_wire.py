# SPDX-License-Identifier: GPL-2.0
"""Wireshark's dissector, which shares no code with us, reads our messages."""

from collections import namedtuple

import pytest

from testbed import host
from transfers import transfer_both_kinds

DISCONN, RDMA_RD_COMPL, MODE_CHANGE = 0x02, 0x06, 0x07
SRC_AVAIL, DATA = 0xFE, 0xFF
BSDH_BYTES = 16
SRC_AVAIL_BYTES = 32

SEND_FIRST, SEND_MIDDLE, SEND_LAST, SEND_ONLY = 0, 1, 2, 4
READ_REQUEST = 12
BTH_BYTES, ICRC_BYTES = 12, 4

Message = namedtuple("Message", "mid length mseq mseq_ack data")


def tshark(capture, condition, *fields):
    """Return the fields of matching packets, without retransmissions."""
    output = host.run(
        "tshark", "-n", "-2", "-r", capture, "-Y", condition, "-T", "fields",
        "-E", "occurrence=f",
        # The dissector offers itself only for historic service IDs.
        "-d", "infiniband,infiniband_sdp",
        "-o", "infiniband.try_heuristic_first:FALSE",
        *(f"-e{field}" for field in ("infiniband.bth.psn", *fields)))
    packets = {}
    for line in output.splitlines():
        psn, *values = line.split("\t")
        packets.setdefault(psn, values)
    return list(packets.values())


def messages(capture, source):
    """Join each Send's packets, under the header that tshark decoded."""
    found = []
    for opcode, padding, payload, *header in tshark(
            capture,
            f"ip.src == {source} && infiniband.bth.opcode in "
            f"{{{SEND_FIRST}, {SEND_MIDDLE}, {SEND_LAST}, {SEND_ONLY}}}",
            "infiniband.bth.opcode", "infiniband.bth.padcnt", "udp.payload",
            *(f"infiniband_sdp.bsdh.{field}"
              for field in ("mid", "len", "mseq", "mseqack"))):
        if int(opcode) in (SEND_FIRST, SEND_ONLY):
            found.append(Message(*(int(value, 0) for value in header),
                                 bytearray()))
        found[-1].data.extend(
            bytes.fromhex(payload)[BTH_BYTES:-ICRC_BYTES - int(padding)])
    return found


def only(mid, sent):
    return [message for message in sent if message.mid == mid]


def word(message, offset):
    return int.from_bytes(message.data[offset:offset + 4], "big")


def check_sequence(sent, received):
    assert [message.mseq for message in sent] == list(range(1, len(sent) + 1))
    acks = [message.mseq_ack for message in sent]
    assert acks == sorted(acks) and 0 < acks[-1] <= len(received)
    for message in sent:
        assert message.length == len(message.data)

    (disconn,) = only(DISCONN, sent)
    assert disconn.length == BSDH_BYTES
    assert all(message.length == BSDH_BYTES
               for message in only(DATA, sent[disconn.mseq:]))


def check_read_zcopy(capture, forth, back, counted):
    adverts, completions = only(SRC_AVAIL, forth), only(RDMA_RD_COMPL, back)
    inline = sum(message.length - SRC_AVAIL_BYTES for message in adverts)
    copied = sum(message.length - BSDH_BYTES for message in only(DATA, forth))
    assert copied + inline == counted["bcopy_tx_bytes"]

    read = counted["zcopy_read_tx_bytes"]
    assert {message.length for message in
            completions + only(MODE_CHANGE, forth)} == {BSDH_BYTES + 4}
    assert sum(word(message, 16) for message in completions) == read
    assert sum(word(message, 16) for message in adverts) == read + inline

    requests = tshark(capture, f"infiniband.bth.opcode == {READ_REQUEST}",
                      "infiniband.reth.r_key", "infiniband.reth.dmalen")
    assert ({int(key, 0) for key, _ in requests}
            == {word(message, 20) for message in adverts})
    # A Read that the device resumed asks for its tail again.
    assert sum(int(length, 0) for _, length in requests) >= read


@pytest.mark.configs("6.12-rxe", capture=True)
@pytest.mark.spoils_guest
def test_tshark_decodes_bcopy_and_read_zcopy(pair):
    sender, receiver = pair
    counted = transfer_both_kinds(sender, receiver)
    for guest in pair:
        guest.wait_for("! rdma resource show qp | grep -q 'type RC'")

    forth, back = (messages(sender.capture, guest.address) for guest in pair)
    assert {message.mid for message in forth} == {DATA, MODE_CHANGE,
                                                  SRC_AVAIL, DISCONN}
    assert {message.mid for message in back} == {DATA, RDMA_RD_COMPL, DISCONN}
    check_sequence(forth, back)
    check_sequence(back, forth)
    check_read_zcopy(sender.capture, forth, back, counted)
