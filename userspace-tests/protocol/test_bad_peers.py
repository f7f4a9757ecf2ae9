# SPDX-License-Identifier: GPL-2.0
"""A peer that breaks the protocol harms nothing else, and learns nothing."""

import re
import struct
import time

import pytest

from testbed.host import ROOT
from support.capture import recorded
from support.transfers import PORT, send_sizes
from support.wirepeer import WIREPEER, wait_for_idle

# The groups of cases that gain the most from KASAN, and the rest.
DELICATE = ("record", "key")
OTHERS = ("transfer", "dial", "attach", "free", "switch", "detach",
          "repeat", "overlap", "claim", "message")
# The kernel's rate limit.
LOG_BURST, LOG_SECONDS = 10, 5

MODE_CHANGE, DIAL, DIAL_ACK = 0x07, 0x10, 0x11
ATTACH, ATTACH_REPLY, READY = 0x12, 0x13, 0x15
SINK_AVAIL, SRC_AVAIL, DATA = 0xFD, 0xFE, 0xFF
ACK_REQ, CAN_INVALIDATE, BACK = 0x08, 0x01, 0x02
IS_STRICT, IS_READY = 0x01, 0x02
LAST_REFUSAL = 13
RELEASE = [int(part) for part in (ROOT / "VERSION").read_text().split(".")]
# The largest range that one advertisement covers, and the page it starts in.
ADDRESS_MAX = (1 << 20) + 4096
LETTER = b"Z"
# Inline, short, buffered and ZCopy sends, none of which fills its last word.
SIZES = (1, 3, 49, 201, 4099, 20001, 70001, 131075, 7)


def run_cases(guest, groups, count_cases):
    wait_for_idle(guest)
    before, start = guest.stats(), time.monotonic()
    job = guest.run(f"exec {WIREPEER} {guest.address} "
                    + " ".join(f"'{group}.*'" for group in groups),
                    timeout=600, check=False)

    passed = re.findall(r"^ok (\w+)\.", job.stdout, re.MULTILINE)
    count_cases(len(passed), job.stdout.count("FAIL "))
    assert job.status == 0, re.sub(r"(?m)^ok .*\n", "", str(job))
    assert set(passed) == set(groups)
    # One for each, but none for after_dial and two for beyond_user_timeout.
    assert (guest.stats() - before)["timeouts"] == passed.count("silence")

    wait_for_idle(guest)
    logged = guest.run("dmesg").stdout.count("ib_sdp:")
    assert logged <= LOG_BURST * (1 + (time.monotonic() - start) / LOG_SECONDS)


@pytest.mark.configs("6.1-rxe", "6.12-rxe", "debug-rxe")
@pytest.mark.quick_on("6.12-rxe")
def test_bad_and_silent_peers(guest, count_cases):
    run_cases(guest, ("silence", *OTHERS), count_cases)


@pytest.mark.quick_on("debug-rxe")
def test_bad_keys_and_records(guest, count_cases):
    run_cases(guest, DELICATE, count_cases)


@pytest.mark.configs("debug-siw")
@pytest.mark.slow
def test_bad_peers_on_iwarp(guest, count_cases):
    run_cases(guest, OTHERS, count_cases)


@pytest.mark.configs("6.1-rxe")
@pytest.mark.slow
def test_flooding_peers(guest, count_cases):
    """The debug kernel is too slow to be flooded."""
    run_cases(guest, ("flood",), count_cases)


def check_private_data(data, names, tokens):
    """It is a Dial, a DialAck, a refusal or nothing, and then zeros."""
    if data.startswith(b"SDP"):
        assert 0 < data[3] <= LAST_REFUSAL
        length = 4
    elif any(data):
        mid, version, flags, *rest = struct.unpack(">BBBBHHIBBH", data[:16])
        assert (version, *rest) == (0x30, 8, 5, 0, 16384, *RELEASE)
        assert not flags & ~(CAN_INVALIDATE | (BACK if mid == DIAL else 0))
        length = {DIAL: 56, DIAL_ACK: 16}[mid]
        if mid == DIAL:
            # A dial back repeats the sequence number that it was sent.
            ports = data[22:24] + data[20:22] if flags & BACK else data[20:24]
            assert data[16:20] + ports in names
            tokens.update((data[24:40], data[40:56]))
    else:
        length = 0
    assert not any(data[length:]), data.hex()


def check_message(message, names, addresses):
    """Each number is one that this short run could have come to."""
    mid, flags, bufs, length, mseq, ack = struct.unpack(">BBHIII",
                                                        message[:16])
    assert (flags & ~ACK_REQ, length) == (0, len(message))
    assert bufs <= 64 and mseq < 1000 and ack < 1000
    rest = message[16:]
    if mid == DATA:
        assert not rest.strip(LETTER)
    elif mid == MODE_CHANGE:
        assert rest == b"\x20\0\0\0"
    elif mid in (ATTACH, ATTACH_REPLY):
        number, terms, refusal, zero = struct.unpack(">IBBH", rest[:8])
        assert number < 10 and refusal <= LAST_REFUSAL and not zero
        assert terms == (0 if refusal else IS_STRICT | IS_READY)
        assert rest[8:] in (names if mid == ATTACH else {bytes(4)} if refusal
                            else {name[:4] for name in names})
    elif mid == READY:
        answer, offset = struct.unpack(">IQ", rest)
        assert not answer and offset <= sum(SIZES)
    elif mid in (SRC_AVAIL, SINK_AVAIL):
        size, address = struct.unpack(">I4xQ", rest[:16])
        addresses.append(address)
        assert size <= ADDRESS_MAX and int.from_bytes(rest[16:], "big") < 1000
        assert len(rest) == (16 if mid == SRC_AVAIL else 20)
    else:
        assert len(rest) in (0, 4)
        assert int.from_bytes(rest, "big") <= ADDRESS_MAX


@pytest.mark.configs("debug-rxe", "debug-siw")
@pytest.mark.slow
def test_capture_holds_no_stray_byte_or_kernel_address(pair):
    """Unlike Debian's kernels, the debug one does not clear new memory."""
    sender, receiver = pair
    sender.set_sysctl("net.sdp.zcopy_grace_ms", 10000)
    receiver.set_sysctl("net.sdp.zcopy_grace_ms", 10000)
    wait_for_idle(*pair)
    before = receiver.stats()
    with recorded(sender) as traffic:
        for mode in "read", "write":
            send_sizes(sender, receiver, SIZES, mode, receiver.address, PORT,
                       f"--lockstep --letter {LETTER.decode()}")
        wait_for_idle(*pair)
    moved = receiver.stats() - before

    assert moved["zcopy_read_rx_bytes"] and moved["zcopy_write_rx_bytes"]
    assert len(traffic.rdma_payload) >= moved.zcopy("rx")
    assert not traffic.rdma_payload.strip(LETTER)
    assert not traffic.anchor_payload
    tokens = set()
    for data in traffic.private_data:
        check_private_data(data, traffic.names, tokens)
    assert len(tokens - {bytes(16)}) == 2
    assert len(traffic.sends) >= moved["messages_rx"]
    for message in traffic.sends:
        check_message(message, traffic.names, traffic.addresses)
    assert max(traffic.addresses) < ADDRESS_MAX
