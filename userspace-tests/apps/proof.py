# SPDX-License-Identifier: GPL-2.0
"""What the tests of real programs share: the guests, the data and the proof.
"""

from contextlib import contextmanager

import pytest

from testbed.guest import Counters
from support.tools import SDPCTL
from workloads import PACKAGES

MIB = 1 << 20

# Every test takes `pair`, so that one boot serves them all.
with_programs = pytest.mark.configs("6.12-rxe", packages=PACKAGES)
either_policy = pytest.mark.parametrize("policy", ["sdp", "both"])


def launcher(policy):
    return f"{SDPCTL} run --policy {policy}"


def streamed(counters, direction):
    """The bytes by either path; `direction` is tx or rx."""
    return counters.total(direction) + counters[f"tcp_{direction}_bytes"]


def digest(guest, command):
    """The digest of what a command prints."""
    return guest.run(f"{command} >/tmp/output; md5sum </tmp/output").stdout


def random_file(guest, path, size):
    """Return the new file's digest."""
    return guest.run(f"head -c {size} /dev/urandom | tee {path} | md5sum"
                     ).stdout


@contextmanager
def over_rdma(guests, policy, but=(), least_share=0.75):
    """Lend counters for each guest, which are filled in at the end.

    Under sdp no byte may go by TCP, unless there are reasons in `but`. Else
    RDMA must carry `least_share` of them, and idleness is one more reason.
    """
    # An emulated guest can take longer than the default to answer.
    for guest in guests:
        guest.set_sysctl("net.sdp.fallback_timeout_ms", 20000)
    reasons = {*but, "idle"} if policy == "both" else set(but)
    before = [guest.stats() for guest in guests]
    counted = [Counters() for _ in guests]
    yield counted
    for guest, earlier, counters in zip(guests, before, counted):
        counters.update(guest.stats() - earlier)
        moved = {name: count for name, count in counters.items() if count}
        print(guest.address, moved)
        assert {name.removeprefix("fallback_") for name in moved
                if name.startswith("fallback_")} <= reasons
        assert counters["protocol_errors"] == 0
        for direction in "tx", "rx":
            assert reasons or counters[f"tcp_{direction}_bytes"] == 0
        assert counters.total("tx") + counters.total("rx") >= least_share * (
            streamed(counters, "tx") + streamed(counters, "rx"))
