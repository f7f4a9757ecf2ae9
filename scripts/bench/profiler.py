# SPDX-License-Identifier: GPL-2.0
"""Where a guest's instructions go: to the software device, or elsewhere.

A sample is the device's if its call chain, read from the innermost frame,
meets one of rxe's packet engines before it meets a consumer's code. So the
verbs that rxe shares with an adapter's driver (posting, polling, registering),
completion handlers, and the scheduling of rxe's workers all count against the
transport.

Of those, an end has the ones that fall in its own process. Interrupts and
kernel threads serve both ends in one guest, so theirs are kept apart.
"""

import bisect
import itertools
import math
import re
from collections import Counter
from dataclasses import dataclass, field
from typing import Mapping

from testbed import host
from testbed.guest import Guest

# A prime, so that sampling cannot fall into step with the traffic.
PERIOD_NS = 50021
# perf would take minutes to list the modules and symbols, and needs neither.
RECORD = ("unshare --mount sh -ec 'mount -t tmpfs none /usr/lib/modules; "
          "mount --bind /dev/null /proc/kallsyms; exec \"$@\"' sh "
          f"perf record --quiet --all-cpus -e cpu-clock -c {PERIOD_NS} -g "
          "--kernel-callchains --clockid monotonic --mmap-pages 64M "
          "--no-buildid --no-bpf-event --synth no -o /tmp/perf.data --")
ENGINE = re.compile(r"(do_task|rxe_(sender|requester|completer|receiver|"
                    r"responder|rcv))\b.*\[rdma_rxe\]")
CONSUMER = re.compile(r".*\[(ib_sdp|smc|ib_uverbs)\]|ib_cq_completion|"
                      r"irq_poll|handle_softirqs|__do_softirq")
INTERRUPT = re.compile(r"handle_softirqs|__do_softirq|asm_sysvec_|"
                       r"asm_common_interrupt")
SAMPLE = re.compile(r"^ *(-?\d+) +([\d.]+):([\s\da-f]*)$", re.MULTILINE)
IDLE = re.compile(r".*safe_halt|default_idle")
USER = "(user space)"
SHARED = "shared"
ENDS = ("client", "server", SHARED)
KERNEL_START = 1 << 63
TOP = 25
TIMEOUT = 300


@dataclass
class Profile:
    """Samples by innermost symbol."""

    device: Counter[str] = field(default_factory=Counter)
    outside: Counter[str] = field(default_factory=Counter)
    # The samples of `outside` again, for each function in their chains.
    callers: Counter[str] = field(default_factory=Counter)
    # And once more, for each of ENDS.
    ends: Counter[str] = field(default_factory=Counter)
    samples: int = 0

    def add(self, chain: list[str], weight: int = 1,
            end: str = SHARED) -> None:
        """`end` is the one whose process was running."""
        self.samples += weight
        if IDLE.match(chain[0]):
            return
        owner = next((name for name in chain
                      if ENGINE.match(name) or CONSUMER.match(name)), "")
        if ENGINE.match(owner):
            self.device[chain[0]] += weight
        else:
            self.outside[chain[0]] += weight
            self.callers.update(dict.fromkeys(chain, weight))
            interrupted = any(map(INTERRUPT.match, chain))
            self.ends[SHARED if interrupted else end] += weight

    def share(self, part: Counter[str]) -> float:
        return sum(part.values()) / self.samples

    def __str__(self) -> str:
        lines = []
        for title, part in (
                (f"In the device, {self.share(self.device):.2%}", self.device),
                (f"Outside it, {self.share(self.outside):.2%}", self.outside),
                ("Outside it, with callees", self.callers)):
            lines += [f"  {title}:", *(
                f"  {count / self.samples:8.2%}  {name}"
                for name, count in part.most_common(TOP))]
        return "\n".join(lines)


class Profiler:
    """The guest only records. The host, which is far faster, does the rest."""

    def __init__(self, guest: Guest) -> None:
        self._guest = guest
        # Not by set_sysctl(), which the tidying after a program would undo.
        guest.run("echo 0 >/proc/sys/kernel/perf_cpu_time_max_percent")
        table = sorted(line.split(maxsplit=2) for line in guest.run(
            "cat /proc/kallsyms >/tmp/symbols; cat /tmp/symbols",
            TIMEOUT).stdout.splitlines())
        self._addresses = [int(address, 16) for address, _, _ in table]
        self._names = [name.replace("\t", " ") for _, _, name in table]

    def _name(self, address: int) -> str:
        return self._names[bisect.bisect(self._addresses, address) - 1]

    def collect(self, ends: Mapping[int, str], start: float = 0,
                stop: float = math.inf) -> Profile:
        """Read what the last command under RECORD did between two times.

        `ends` has the names of the ends, by their process ids.
        """
        self._guest.run("cp /tmp/perf.data /share; rm /tmp/perf.data")
        text = host.run("perf", "script", "--force", "--fields", "pid,time,ip",
                        "--ns", "--no-inline", "--input",
                        self._guest.share / "perf.data")
        samples = [(float(time), int(pid), frames)
                   for pid, time, frames in SAMPLE.findall(text)
                   if start <= float(time) <= stop]
        if samples and stop == math.inf:
            start, stop = samples[0][0], samples[-1][0]
        if len(samples) < 0.9e9 * (stop - start) / PERIOD_NS:
            raise host.Error("perf has lost samples")
        profile = Profile()
        for (before, _, _), (time, pid, frames) in itertools.pairwise(samples):
            addresses = (int(frame, 16) for frame in frames.split())
            # Pinning keeps interrupts off, at times for several periods.
            periods = max(int((time - before) * 1e9 / PERIOD_NS), 1)
            profile.add([self._name(address) for address in addresses
                         if address >= KERNEL_START] or [USER], periods,
                        ends.get(pid, SHARED))
        return profile
