# SPDX-License-Identifier: GPL-2.0
"""CPython's own tests of sockets, selectors and asyncio."""

import json
import sys

import pytest

from proof import RUN, over_rdma, with_programs
from testbed import debian, host
from workloads import PACKAGES, PYTHON, SOURCES

# So many tests make connections, and so many more have theirs refused, or may.
MODULES = {
    "test_socket": (187, 3),
    "test_selectors": (63, 0),
    "test_asyncio.test_streams": (11, 0),
    "test_asyncio.test_sock_lowlevel": (18, 9),
    "test_asyncio.test_server": (1, 0),
    "test_asyncio.test_sendfile": (54, 0),
    "test_asyncio.test_buffered_proto": (1, 0),
}

pytestmark = with_programs


def setup_module():
    """Unpacked packages lack byte code, which a guest is slow to make."""
    layer = debian.layer(PACKAGES)
    host.run(sys.executable, "-m", "compileall", "-q", "-s", layer, "-p", "/",
             "-x", "lib2to3|/test/(?!support|test_(asyncio|socket|selectors))",
             layer / "usr/lib" / PYTHON)


def needless_tcp(test):
    """One test listens while it connects: maybe after RDMA, but before TCP."""
    made = test["made"]
    return "tcp" in made and not (test["name"].endswith("connect_racing")
                                  and made["tcp"] <= made.get("refused", 0))


@pytest.mark.parametrize("module", MODULES)
def test_stream_tests(pair, module, count_cases):
    guest = pair[0]
    with over_rdma([guest], but=["no_listener"]):
        job = guest.run(f"cd /tmp; {RUN} python3 {SOURCES}/cpython.py "
                        f"{guest.address} {guest.address6} {module}",
                        timeout=900)
    tests = [json.loads(line) for line in job.stdout.splitlines()]
    failed = [test for test in tests
              if test["faults"] or needless_tcp(test)]
    passed = [test["made"] for test in tests
              if test["made"] and not test["skipped"] and test not in failed]
    count_cases(len(passed), len(failed))

    assert not failed, "\n".join(
        f"{test['name']} {test['made']}\n{''.join(test['faults'])}"
        for test in failed)
    connecting, refused = MODULES[module]
    assert sum("rdma" in made for made in passed) >= connecting
    assert len(passed) >= connecting + refused
