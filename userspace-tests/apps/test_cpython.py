# SPDX-License-Identifier: GPL-2.0
"""CPython's own tests of sockets, selectors and asyncio."""

import json
import sys

import pytest

from proof import either_policy, launcher, over_rdma, with_programs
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

pytestmark = [with_programs, either_policy]


def setup_module():
    """Unpacked packages lack byte code, which a guest is slow to make."""
    layer = debian.layer(PACKAGES)
    host.run(sys.executable, "-m", "compileall", "-q", "-s", layer, "-p", "/",
             "-x", "lib2to3|/test/(?!support|test_(asyncio|socket|selectors))",
             layer / "usr/lib" / PYTHON)


@pytest.mark.parametrize("module", MODULES)
def test_stream_tests(pair, module, policy, count_cases):
    guest = pair[0]
    # No test is busy, so under both each races with the coming of its link.
    guest.set_sysctl("net.sdp.attach_bytes", 0)
    with over_rdma([guest], policy, least_share=0):
        job = guest.run(f"cd /tmp; {launcher(policy)} python3 "
                        f"{SOURCES}/cpython.py {guest.address} "
                        f"{guest.address6} {module}", timeout=900)
    tests = [json.loads(line) for line in job.stdout.splitlines()]
    failed = [test for test in tests if test["faults"]]
    passed = [test["made"] for test in tests
              if test["made"] and not test["skipped"] and test not in failed]
    count_cases(len(passed), len(failed))

    assert not failed, "\n".join(
        f"{test['name']} {test['made']}\n{''.join(test['faults'])}"
        for test in failed)
    connecting, refused = MODULES[module]
    linked = sum("rdma" in made for made in passed)
    print(linked, "of", len(passed), "had a link")
    assert len(passed) >= connecting + refused
    assert linked >= (connecting if policy == "sdp" else connecting // 2)
