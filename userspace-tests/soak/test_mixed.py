# SPDX-License-Identifier: GPL-2.0
"""Traffic, churn and faults in a random order, on one debug guest.

$SOAK_MINUTES and $SOAK_SEED change the length and the order.
"""

import os
import random
import time
import traceback
from collections import Counter

import pytest

from faults import load, local
from testbed import host
from support.transfers import SOCKET_TESTS, socket_tests

MINUTES = float(os.environ.get("SOAK_MINUTES", 30))
SEED = int(os.environ.get("SOAK_SEED", 1))
CALM_SECONDS = 10
EPISODES_PER_DEVICE = 6
STORMS = host.run(SOCKET_TESTS, "--list", "--mode", "sdp", "storm.*").split()
KILLS = host.run(SOCKET_TESTS, "--list", "--mode", "loss", "storm.*").split()

chance = random.Random(SEED)


def calm(guest):
    """With no fault, nothing may fail."""
    churn = load.Rounds(guest, "churn", "--pause 500").flowing()
    streams = load.Streams(guest, guest, "--pause 500").flowing()
    time.sleep(CALM_SECONDS)
    streams.finish().intact()
    counted = churn.finish().ended()
    assert counted["broken"] == counted["refused"] == 0


def _one_of(guest, mode, cases):
    guest.run(f"{socket_tests(guest)} --mode {mode} {chance.choice(cases)} "
              f"--seed {chance.randrange(1 << 30)}", timeout=600)


def storm(guest):
    _one_of(guest, "sdp", STORMS)


def links_killed(guest):
    # A case waits for its path after a loss, which a switch would cut short.
    guest.run(f"echo 0 >{load.SWITCH}_seed")
    _one_of(guest, "loss", KILLS)


def device_replaced(guest):
    local.device_removed(guest, {"rxe": "siw", "siw": "rxe"}[guest.device])


def episodes(guest):
    """Shuffle all, and again when they are used up."""
    deck = [*local.PLAIN, *local.INJECTED, *[storm, links_killed, calm] * 3]
    while True:
        for number, episode in enumerate(chance.sample(deck, len(deck)), 1):
            yield episode
            if number % EPISODES_PER_DEVICE == 0:
                yield device_replaced
                if guest.device == "rxe":
                    yield local.workers_lack_memory


def play(guest, episode):
    """Return whether it passed. After a failure the others still get a turn.
    """
    try:
        with load.switching(guest):
            episode(guest)
        load.check_nothing_held(guest)
        guest.check_kernel()
    except (AssertionError, host.Error):
        traceback.print_exc()
        guest.tidy()
        guest.set_sysctl("net.sdp.iwarp", int(guest.device == "siw"))
        return False
    return True


@pytest.mark.configs("debug-rxe")
@pytest.mark.spoils_guest
def test_mixed_traffic_and_faults(guest):
    load.totals.clear()
    played, failed = Counter(), []
    start = time.monotonic()
    for episode in episodes(guest):
        minutes = (time.monotonic() - start) / 60
        if minutes >= MINUTES:
            break
        print(f"{minutes:5.1f} min  {guest.device}  {episode.__name__}",
              flush=True)
        played[guest.device] += 1
        if not play(guest, episode):
            failed.append(episode.__name__)

    print(f"{minutes:.1f} minutes; episodes {dict(played)}; "
          f"{dict(load.totals)}")
    load.check_no_leak(guest)
    assert not failed
