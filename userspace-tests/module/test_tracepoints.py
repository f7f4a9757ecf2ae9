# SPDX-License-Identifier: GPL-2.0
"""Every tracepoint fires, and those of the verbs tell one story."""

import re

import pytest

from support.transfers import MIB, drop_links, socket_tests, transfer
from support.wirepeer import WIREPEER

TRACING = "cd /sys/kernel/tracing"


@pytest.fixture
def traced(guest):
    """Trace, and give a function that stops and returns the lines."""
    def stop():
        return guest.run(f"{TRACING}; echo 0 >events/sdp/enable; cat trace"
                         ).stdout

    guest.run(f"{TRACING}; echo >trace; echo 1 >events/sdp/enable")
    yield stop
    guest.run(f"{TRACING}; echo 0 >events/sdp/enable; echo >trace")


@pytest.mark.configs("6.12-rxe", "newest-rxe")
@pytest.mark.slow("newest-rxe")
def test_a_read_is_traced_from_key_to_completion(guest, traced):
    transfer(guest, guest, [MIB])
    drop_links(guest)
    trace = traced()

    source, key = re.search(
        r"sdp_mr_reg: conn=(\d+) key=(\w+) offset=\d+ length=\d+ nents=\d+ "
        r"access=REMOTE_READ", trace).groups()
    assert re.search(rf"sdp_post_send: conn={source} id=\d+ REG_MR length=0 "
                     rf"key={key} ", trace)
    assert re.search(rf"sdp_msg_tx: conn={source} SrcAvail .* bytes={MIB}",
                     trace)
    reads = re.findall(r"sdp_post_send: conn=(\d+) id=(\d+) RDMA_READ "
                       rf"length=(\d+) key={key} .*SIGNALED", trace)
    # The first byte rides in the SrcAvail until the mode has changed.
    assert sum(int(length) for _, _, length in reads) in (MIB - 1, MIB)
    for sink, number, _ in reads:
        assert re.search(rf"sdp_wc: conn={sink} send id={number} .*SUCCESS",
                         trace)
    assert f"sdp_mr_inv: conn={source} key={key} remote" in trace
    assert f"sdp_conn_end: conn={source} finished status=0" in trace


@pytest.mark.configs("6.12-rxe")
def test_every_tracepoint_fires(guest, traced):
    guest.set_sysctl("net.sdp.zcopy_grace_ms", 10000)
    guest.run(f"{WIREPEER} {guest.address} key.module_reads_bad_key "
              "message.unknown_mid")
    guest.run(f"{socket_tests(guest)} --mode fallback close.half_close")
    guest.run(f"{socket_tests(guest)} zcopy_miss.absent_reader")
    fired = set(re.findall(r"\d: (\w+): \S", traced()))
    events = guest.run(f"{TRACING}/events/sdp; ls -d sdp_*").stdout.split()
    assert fired == set(events)
