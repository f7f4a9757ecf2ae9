# SPDX-License-Identifier: GPL-2.0
"""Random calls beside TCP, with seed after seed.

$SOAK_MINUTES and $SOAK_SEED change the length and the first seed.
"""

import itertools
import os
import re
import time

import pytest

from support.transfers import socket_tests

MINUTES = float(os.environ.get("SOAK_MINUTES", 30))
SEED = int(os.environ.get("SOAK_SEED", 1))


@pytest.mark.configs("6.12-ib")
def test_no_call_differs_from_tcp(guest):
    before, sequences = guest.stats(), 0
    end = time.monotonic() + 60 * MINUTES
    for seed in itertools.count(SEED):
        job = guest.run(f"{socket_tests(guest)} --mode differential "
                        f"--seed {seed}", timeout=900)
        sequences += sum(map(int, re.findall(r"^# (\d+) sequences",
                                             job.stdout, re.M)))
        if time.monotonic() >= end:
            break
    counted = guest.stats() - before
    print(f"{sequences} sequences",
          {name: n for name, n in counted.items() if n})
    assert counted.losses() and counted["switches"] and counted["detaches"]
