# SPDX-License-Identifier: GPL-2.0
"""Faults between two guests."""

import re
import time
from contextlib import contextmanager

from .load import (ENDS, KEEPALIVE, PATHS, TIMEOUT, Streams,
                   check_nothing_held, endings)

OUTAGE_SECONDS = 5
# Leaves a slow guest the time to start more programs.
PACED = "--pause 3000"
# Silence and then tcp_retries2, with a margin for a busy host.
SENDER_GIVES_UP = 5 + 26 + 29


def _set_qdisc(pair, verb, qdisc):
    for guest in pair:
        guest.run(f"tc qdisc {verb} dev eth0 root {qdisc} limit 20000")


def _calm(pair):
    _set_qdisc(pair, "change", "netem loss 0 delay 0 reorder 0")


@contextmanager
def _disturbed(pair, netem):
    """Streams that must survive `netem` in both directions."""
    # Replacing a qdisc in traffic would end rxe's queue pairs. A change won't.
    _set_qdisc(pair, "replace", "netem")
    streams = Streams(*pair).flowing()
    _set_qdisc(pair, "change", f"netem {netem}")
    yield
    streams.finish().intact()
    _calm(pair)
    check_nothing_held(*pair)
    _set_qdisc(pair, "replace", "pfifo")


def _loss(pair, percent):
    def dropped():
        text = pair[0].run("tc -s qdisc show dev eth0").stdout
        return int(re.search(r"dropped (\d+)", text)[1])

    with _disturbed(pair, f"loss {percent}%"):
        pair[0].wait_until(lambda: dropped() >= 10, "lost packets", TIMEOUT)


def loss_of_1_percent(pair):
    _loss(pair, 1)


def loss_of_5_percent(pair):
    _loss(pair, 5)


def reordering(pair):
    sink = pair[1]

    def out_of_order():
        if sink.device == "rxe":
            return sink.rxe_counters()["out_of_seq_request"]
        return int(sink.run("nstat -asz TcpExtTCPOFOQueue").stdout.split()[-2])

    with _disturbed(pair, "delay 10ms reorder 25%"):
        before = out_of_order()
        sink.wait_until(lambda: out_of_order() >= before + 10, "reordering")


def outage(pair):
    # Not a lost carrier: a packet refused at that instant ends rxe's QP.
    with _disturbed(pair, "loss 100%"):
        time.sleep(OUTAGE_SECONDS)
        _calm(pair)


def peer_loses_device(pair):
    first, second = pair
    both_ways = [Streams(first, second, KEEPALIVE, PACED).flowing(),
                 Streams(second, first, KEEPALIVE).flowing()]
    before = first.stats()
    second.remove_device()
    first.wait_until(lambda: (first.stats() - before).losses() >= len(PATHS),
                     "the links to be missed", TIMEOUT)
    second.add_device()
    for streams in both_ways:
        streams.finish().intact()


def buffer_reused_after_failure(pair):
    """siw's TCP socket delivers Read responses after their link has gone."""
    source, sink = pair
    for guest in pair:
        guest.set_sysctl("net.sdp.zcopy_grace_ms", 10000)
        guest.set_sysctl("net.sdp.zcopy_threshold", 16384)
    _set_qdisc([source], "replace", "netem")
    before, stalls = sink.stats(), source.stats()
    reader = sink.start(f"exec {ENDS} read_when_told {sink.address} 4160")
    reader.wait_for_output("listening")
    sender = source.start(f"exec {ENDS} send_and_reuse {sink.address} 4160")
    reader.wait_for_output("offered")

    # Any longer, and the reader would take it for silence.
    _set_qdisc([source], "change", "netem delay 4s")
    source.set_sysctl("net.sdp.read_wait_ms", 10)
    # Once the response is queued, a signal has the call stop its link.
    cut = source.start(
        "echo watching; until ss -Htn | awk '$3 > 16384' | grep .; do :; done"
        f"\nkill -USR1 {sender.pid}").wait_for_output("watching")
    reader.kill("USR1")
    cut.wait()
    sender.wait()
    assert (source.stats() - stalls)["link_loss_stall"] == 1
    reader.wait_for_output("read:")
    assert (sink.stats() - before)["zcopy_read_rx_bytes"] > 16384
    _set_qdisc([source], "replace", "pfifo")
    assert reader.wait().stdout.split()[-2:] == ["intact", "eof"]


def _seconds_until_end(guest, jobs):
    start, seconds = time.monotonic(), {}

    def all_ended():
        for name, job in jobs.items():
            if job.status is not None:
                seconds.setdefault(name, time.monotonic() - start)
        return len(seconds) == len(jobs)

    guest.wait_until(all_ended, "the dead peer to be noticed")
    return seconds


def peer_dies(pair):
    """The second guest is gone afterwards."""
    survivor, victim = pair
    # TCP's sender would try for 15 minutes, and report that ARP has failed.
    survivor.set_sysctl("net.ipv4.tcp_retries2", 6)
    survivor.run(f"ip neighbour replace {victim.address} dev eth0 "
                 "lladdr 52:54:00:00:00:02")
    outgoing = {
        name: Streams(survivor, victim, send=options).flowing()
        for name, options in (("user timeout", "--idle --user-timeout 8000"),
                              ("long idle time", "--idle --keepalive 900,1,1"),
                              ("keepalive 2+3*3", "--idle --keepalive 2,3,3"),
                              ("keepalive 2+4*5", "--idle --keepalive 2,4,5"),
                              ("sender", PACED))}
    incoming = Streams(victim, survivor, PACED, receive=KEEPALIVE).flowing()
    watched = {name: streams.sender for name, streams in outgoing.items()}
    watched["receiver"] = incoming.receiver
    assert all(job.status is None for job in watched.values())

    victim.check_kernel()
    victim.stop()
    outgoing["user timeout"].finish()
    unaware = watched.pop("long idle time")
    seconds = _seconds_until_end(survivor, watched)
    print({name: round(value, 1) for name, value in seconds.items()})

    # Its orphans would wait as long again.
    survivor.set_sysctl("net.ipv4.tcp_fin_timeout", 1)
    unaware.kill("TERM")
    assert endings(outgoing.pop("long idle time").sent()) == {"killed"}
    for streams in outgoing.values():
        assert endings(streams.sent()) == {"ETIMEDOUT"}, str(streams.sender)
    assert endings(incoming.received()) == {"ETIMEDOUT"}
    assert max(seconds.values()) < SENDER_GIVES_UP
    # A probe may have left just before the death, so idle times do not count.
    assert 7 < seconds["user timeout"] < seconds["keepalive 2+4*5"]
    assert 7 < seconds["keepalive 2+3*3"] < seconds["keepalive 2+4*5"]
    assert 18 < seconds["keepalive 2+4*5"] < seconds["sender"]
    check_nothing_held(survivor)


SURVIVABLE = (loss_of_1_percent, loss_of_5_percent, reordering, outage,
              peer_loses_device)
