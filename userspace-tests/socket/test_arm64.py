# SPDX-License-Identifier: GPL-2.0
"""The data path and ZCopy on arm64, whose pages here have 16 KiB."""

import re

import pytest

from testbed import arm64
from testbed.guest import KERNEL_REPORT, Counters

CASES = "'flow.*' 'io.*' 'splice.*' 'urgent.*' 'zcopy*' storm.calm"


@pytest.mark.slow
def test_data_path_with_16k_pages(uncaptured):
    with uncaptured():
        log = arm64.run(f"""grep -m1 KernelPageSize /proc/self/smaps
            /socket-tests --mode sdp {CASES}
            /socket-tests --mode both 'io.*' 'zcopy.*'
            cat /proc/net/sdpstats""", timeout=1800)
    assert "guest: exit status 0" in log, log
    assert not KERNEL_REPORT.search(log), log
    assert re.search(r"KernelPageSize: +16 kB", log)
    counted = Counters.parse(log)
    for path in "bcopy", "zcopy_read", "zcopy_write":
        assert counted[f"{path}_rx_bytes"]
