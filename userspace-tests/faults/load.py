# SPDX-License-Identifier: GPL-2.0
"""Running checked-traffic under faults, and judging what it reports."""

import itertools
import re
import time
from collections import Counter, namedtuple
from contextlib import contextmanager

from support.transfers import CHECKED, PATIENCE, PYTHON
from testbed.guest import Counters

ENDS = f"{PYTHON}/ends.py"
# Traffic can make a debug guest on a busy host very slow.
TIMEOUT = 400
PATHS = ("bcopy", "read", "write")
STREAMS = (*PATHS, "both")
SWITCH = "/sys/kernel/debug/ib_sdp/switch"
# As on TCP, only this tells a reader of a peer that vanished without a word.
KEEPALIVE = "--keepalive 5,5,6"
# Long enough for a slow guest's reader, so that ZCopy is the rule.
GRACE_MS = 2000
# What the device's own management queue pair takes.
RESTING_RESOURCES = {"rxe": {"pd": 1, "cq": 1, "qp": 1}, "siw": {}}

End = namedtuple("End", "ending bytes on_path")
END_LINE = re.compile(r"^(\w+) (\w+) bytes=(\d+) on_path=(\d+)$", re.MULTILINE)

# Of all traffic so far: bytes received, by path too, and connections.
totals = Counter()
_seeds = itertools.count(1)


def start_switching(guest):
    """Have `both` connections move between TCP and RDMA, again and again."""
    sysctls = {**PATIENCE, "net.sdp.attach_calls": 1}
    if guest.kernel == "debug":
        # A slow guest needs the time to use a link before it goes.
        guest.run(f"echo 4000 >{SWITCH}_ms; echo 32 >{SWITCH}_calls\n"
                  f"echo {next(_seeds)} >{SWITCH}_seed")
    else:
        sysctls["net.sdp.idle_ms"] = 100
    guest.set_sysctls(sysctls)


@contextmanager
def switching(*guests):
    for guest in guests:
        start_switching(guest)
    yield
    for guest in guests:
        if guest.kernel == "debug" and guest.qemu.alive():
            guest.run(f"[ -e {SWITCH}_seed ] || exit 0\n"
                      f"echo 0 >{SWITCH}_seed; echo 50 >{SWITCH}_ms\n"
                      f"echo 8 >{SWITCH}_calls")


def _start(guest, command, options, prefix=""):
    return guest.start(f"exec {prefix} {CHECKED} {command} {options}")


def _ends(job):
    ends = {path: End(ending, *map(int, numbers)) for path, ending, *numbers
            in END_LINE.findall(job.wait(TIMEOUT).stdout)}
    assert tuple(ends) == STREAMS, str(job)
    return ends


def _tally(job, timeout=TIMEOUT):
    counted = Counters.parse(job.wait(timeout).stdout)
    totals.update(counted)
    return counted


class Streams:
    """A stream of policy `sdp` by each path, and one of policy `both`.

    `send` and `receive` are options for one end.
    """

    def __init__(self, source, sink, both="", send="", receive="",
                 address=None, prefix=""):
        seed = next(_seeds)
        both += (f" --address {address or sink.address} --seed {seed}"
                 f" --port {5000 + seed % 5000 * len(STREAMS)}")
        source.set_sysctl("net.sdp.zcopy_grace_ms", GRACE_MS)
        if sink is not source:
            sink.set_sysctl("net.sdp.zcopy_grace_ms", GRACE_MS)
        self.receiver = _start(sink, "receive", f"{both} {receive}")
        self.receiver.wait_for_output("listening", TIMEOUT)
        self.sender = _start(source, "send", f"{both} {send}", prefix)

    def flowing(self):
        """Wait until the module says that each path has carried its stream."""
        self.receiver.wait_for_output("flowing", TIMEOUT)
        self.sender.wait_for_output("flowing", TIMEOUT)
        return self

    def finish(self):
        """Have the senders send 256 KiB or more, and then close."""
        self.sender.kill("USR1")
        return self

    def sent(self):
        return _ends(self.sender)

    def received(self):
        return _ends(self.receiver)

    def ended(self):
        """Wait for both ends. Return how the senders and receivers ended.

        The receivers have checked their bytes. What is left to check is that
        none saw an end of file before all that send() had accepted.
        """
        sent, received = self.sent(), self.received()
        for path, end in received.items():
            if end.ending == "eof":
                assert end.bytes >= sent[path].bytes, str(self)
            totals.update({"bytes": end.bytes, path: end.on_path,
                           "intact" if end.ending == "eof" else "broken": 1})
        return endings(sent), endings(received)

    def intact(self):
        assert self.ended() == ({"eof"}, {"eof"}), str(self)
        for sent, received in zip(self.sent().values(),
                                  self.received().values()):
            assert sent.bytes == received.bytes, str(self)

    def __str__(self):
        return f"{self.sender}\n{self.receiver}"


def endings(ends):
    return {end.ending for end in ends.values()}


class Rounds:
    """A command whose connections have both ends in one process."""

    def __init__(self, guest, command, options="", address=None, prefix="",
                 keepalive=KEEPALIVE):
        self.job = _start(guest, command, f"{keepalive} {options} --address "
                          f"{address or guest.address} --seed {next(_seeds)}",
                          prefix)

    def flowing(self):
        self.job.wait_for_output("flowing", TIMEOUT)
        return self

    def finish(self):
        self.job.kill("USR1")
        return self

    def ended(self, timeout=TIMEOUT):
        """Return the counts of intact, broken and refused connections."""
        return _tally(self.job, timeout)


def check_none_broke(counted):
    assert counted["intact"] > 0 and counted["broken"] == 0, counted


def check_works(guest, **where):
    """New connections carry data by each path."""
    Streams(guest, guest, **where).flowing().finish().intact()


def _leftovers(guest):
    text = guest.run("echo >/proc/sys/vm/stat_refresh; rdma resource\n"
                     "grep -hE '^(host_|nr_foll_pin| *[0-9]+:)' /proc/vmstat "
                     "/proc/net/sdpstats /proc/net/sdp").stdout
    pins = dict(re.findall(r"^nr_foll_pin_(\w+) (\d+)$", text, re.MULTILINE))
    held = Counter({name: value for name, value in Counters.parse(text).items()
                    if name.startswith("host_")})
    held["pinned pages"] = int(pins["acquired"]) - int(pins["released"])
    held["sockets"] = len(re.findall(r"^ *\d+: \w+:\w{4} ", text, re.M))
    for device, row in re.findall(r"^\d+: (rxe|siw)\w+: (.*)", text, re.M):
        held.update({name: int(count)
                     for name, count in re.findall(r"(\w+) (\d+)", row)})
        held.subtract(RESTING_RESOURCES[device])
    return {name: count for name, count in held.items() if count}


def check_nothing_held(*guests):
    """Sockets, pins, the module's gauges and RDMA resources go to zero."""
    # So long do free links and the service outlast the sockets.
    files = "cd /proc/sys/net/sdp; set -- connect_timeout_ms keep_ms"
    old = [guest.run(f"{files}; cat $@; echo 1 >$1; echo 0 >$2").stdout.split()
           for guest in guests]
    deadline = time.monotonic() + TIMEOUT
    for guest, (timeout, keep) in zip(guests, old):
        while held := _leftovers(guest):
            assert time.monotonic() < deadline, f"still held: {held}"
            time.sleep(0.5)
        guest.run(f"{files}; echo {timeout} >$1; echo {keep} >$2")


def check_no_leak(guest):
    """Unload the module, and ask kmemleak."""
    # It reports what is 5 s old, and unchanged between two scans.
    leaks = guest.run(f"{CHECKED} unload; cd /sys/kernel/debug; sleep 5\n"
                      "echo scan >kmemleak; echo scan >kmemleak\n"
                      "cat kmemleak", timeout=600).stdout
    assert not leaks, leaks
