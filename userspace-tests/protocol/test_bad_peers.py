# SPDX-License-Identifier: GPL-2.0
"""A peer that breaks the protocol harms nothing else, and learns nothing."""

import re
import struct
import time

import pytest

from support.capture import recorded
from support.transfers import PORT, send_sizes
from support.wirepeer import WIREPEER, wait_for_idle

QUICK = ("transfer", "hello", "message", "key")
# The kernel's rate limit.
LOG_BURST, LOG_SECONDS = 10, 5

HELLO, HELLO_ACK, MODE_CHANGE = 0x00, 0x01, 0x07
SINK_AVAIL, SRC_AVAIL, DATA = 0xFD, 0xFE, 0xFF
IPV4, CAN_INVALIDATE = 0x40, 0x01
# The largest range that one advertisement covers, and the page it starts in.
ADDRESS_MAX = (1 << 20) + 4096
LETTER = b"Z"
# Inline, short, buffered and ZCopy sends, none of which fills its last word.
SIZES = (1, 3, 49, 201, 4099, 20001, 70001, 131075, 7)


def run_cases(guest, groups, count_cases):
    guest.set_sysctl("net.sdp.zcopy_grace_ms", 10000)
    guest.set_sysctl("net.sdp.connect_timeout_ms", 30000)
    guest.set_sysctl("net.ipv4.tcp_fin_timeout", 5)
    wait_for_idle(guest)
    before, start = guest.stats(), time.monotonic()
    job = guest.run(f"exec {WIREPEER} {guest.address} "
                    + " ".join(f"'{group}.*'" for group in groups),
                    timeout=600, check=False)

    passed = re.findall(r"^ok (\w+)\.", job.stdout, re.MULTILINE)
    count_cases(len(passed), job.stdout.count("FAIL "))
    assert job.status == 0, re.sub(r"(?m)^ok .*\n", "", str(job))
    assert set(passed) == set(groups)
    assert (guest.stats() - before)["timeouts"] == passed.count("silence")

    wait_for_idle(guest)
    logged = guest.run("dmesg").stdout.count("ib_sdp:")
    assert logged <= LOG_BURST * (1 + (time.monotonic() - start) / LOG_SECONDS)


@pytest.mark.configs("debug-rxe")
def test_bad_and_silent_peers(guest, count_cases):
    run_cases(guest, (*QUICK, "silence"), count_cases)


@pytest.mark.configs("debug-siw")
@pytest.mark.slow
def test_bad_peers(guest, count_cases):
    run_cases(guest, QUICK, count_cases)


@pytest.mark.configs("6.1-rxe")
@pytest.mark.slow
def test_bad_and_flooding_peers(guest, count_cases):
    """The debug kernel is too slow to be flooded."""
    run_cases(guest, (*QUICK, "flood"), count_cases)


def check_private_data(data):
    """It is a Hello, a HelloAck, a refusal or nothing, and then zeros."""
    if data.startswith(b"SDP"):
        length = 4
    elif any(data):
        mid, flags, length, sequence, version, caps, reserved = struct.unpack(
            ">BB2xIQBBB", data[:19])
        assert (mid, length) in ((HELLO, 32), (HELLO_ACK, 24))
        assert (flags, sequence, version, reserved) == (0, 0, 0x22, 0)
        assert caps & ~CAN_INVALIDATE == (IPV4 if mid == HELLO else 0)
        assert data[20:24] == (16384).to_bytes(4, "big")
        length = min(length, 30)
    else:
        length = 0
    assert not any(data[length:]), data.hex()


def check_message(message, addresses):
    """Each number is one that this short run could have come to."""
    mid, flags, bufs, length, mseq, ack = struct.unpack(">BBHIII",
                                                        message[:16])
    assert (flags, length) == (0, len(message))
    assert bufs <= 64 and mseq < 1000 and ack < 1000
    rest = message[16:]
    if mid == DATA:
        assert not rest.strip(LETTER)
    elif mid == MODE_CHANGE:
        assert rest == b"\x20\0\0\0"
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
    before = receiver.stats()
    with recorded(sender) as traffic:
        for mode in "read", "write":
            send_sizes(sender, receiver, SIZES, mode, receiver.address, PORT,
                       f"--lockstep --letter {LETTER.decode()}")
        wait_for_idle(sender)
    moved = receiver.stats() - before

    assert moved["zcopy_read_rx_bytes"] and moved["zcopy_write_rx_bytes"]
    assert len(traffic.rdma_payload) >= moved.zcopy("rx")
    assert not traffic.rdma_payload.strip(LETTER)
    assert sum(map(any, traffic.private_data)) >= 4
    for data in traffic.private_data:
        check_private_data(data)
    assert len(traffic.sends) >= moved["messages_rx"]
    for message in traffic.sends:
        check_message(message, traffic.addresses)
    assert max(traffic.addresses) < ADDRESS_MAX
