# SPDX-License-Identifier: GPL-2.0
"""The cases that kill links, with seed after seed from $SOCKET_SEED on."""

import itertools
import os
import re

import pytest

from support.transfers import SOCKET_TESTS

KILLS = 1000


@pytest.mark.configs("6.12-ib", "debug-rxe")
@pytest.mark.slow
def test_a_thousand_kills(guest):
    before, kills = guest.stats(), 0
    for seed in itertools.count(int(os.environ.get("SOCKET_SEED", 1))):
        job = guest.run(f"{SOCKET_TESTS} --device {guest.device} --mode loss "
                        f"--seed {seed}", timeout=1800)
        kills += sum(map(int, re.findall(r"^# (\d+) kills", job.stdout, re.M)))
        if kills >= KILLS:
            break
    counted = guest.stats() - before
    print(f"{kills} kills", {name: n for name, n in counted.items() if n})
    # Most cost both ends a link. Some meet a free one, or an ended stream.
    assert counted.losses() > kills and counted["recalled_bytes"]
    for path in "bcopy", "zcopy_read", "zcopy_write", "tcp":
        assert counted[f"{path}_rx_bytes"]
