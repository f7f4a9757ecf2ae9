# SPDX-License-Identifier: GPL-2.0
"""The C cases of socket/, each reported as a test of its own.

A guest command for each case would cost more than most cases do. So the first
test of a subject (a file of cases) runs all that were selected of it, and the
others look their results up. A kernel report fails them all.

$SOCKET_SEED changes what is random, such as the points of the switches.
"""

import os
import re
from fnmatch import fnmatch

import pytest

from testbed import host
from support.transfers import SOCKET_TESTS, socket_tests

# The program times each case out by itself. This is for a hung kernel.
SUBJECT_TIMEOUT = 600
SEED = int(os.environ.get("SOCKET_SEED", 1))
TAP_RESULT = re.compile(r"^((?:# .*\n)*)(ok|not ok) \d+ (\S+) # (\d+) ms",
                        re.MULTILINE)

# The subjects that "make test" runs. All run on debug-rxe, and the other
# guests get those in which they differ from it. A "-" leaves one out.
EVERY = ("*",)
# The debug kernel repeats less, and is too slow for some races.
NEED_SPEED = ("busy_poll", "flow", "storm", "stress")
# What goes through compat.h.
NEED_COMPAT = ("accept", "create", "options", "splice", "uring",
               "zcopy_notice", "zcopy_splice")
OPEN_AND_CLOSE = ("accept", "close", "connect")
DATA_PATH = ("flow", "io", "splice", "urgent", "zcopy*")
# Where the policies of the two ends matter most.
PAIRING = ("accept", "close", "first_bytes")


def subject_of(case):
    return case.partition(".")[0]


def cases(mode, quick, *patterns, device="rxe", swap=False, **config):
    """A decorator that gives a test each case in turn, on each guest.

    `quick` names the guests, and for each the subjects that are not slow.
    """
    def marks(name):
        return pytest.mark.quick_on(*(
            guest for guest, subjects in quick.items()
            if any(fnmatch(subject_of(name), one) for one in subjects)
            and f"-{subject_of(name)}" not in subjects))

    names = host.run(SOCKET_TESTS, "--list", "--mode", mode,
                     "--device", device, *patterns).split()
    options = f"--mode {mode}{' --swap' if swap else ''}"
    each_case = pytest.mark.parametrize("options, case", [
        pytest.param(options, name, id=name, marks=marks(name))
        for name in names])
    return lambda test: pytest.mark.configs(*quick, **config)(each_case(test))


def batch_of(item):
    """Tests for which this is the same can share a guest command."""
    params = item.callspec.params
    return (params["guest_config"], params["options"],
            subject_of(params["case"]))


def run_batch(guest, options, names):
    """Return what went wrong in each case, if anything, and its seconds."""
    try:
        job = guest.run(f"{socket_tests(guest)} {options} --seed {SEED} "
                        + " ".join(names), SUBJECT_TIMEOUT, check=False)
        guest.check_kernel()
    except host.Error as error:
        return dict.fromkeys(names, (str(error), 0))
    # The run as a whole can fail too: a random one may never have switched.
    if job.status and "not ok" not in job.stdout:
        return dict.fromkeys(names, (str(job), 0))
    results = dict.fromkeys(names, (f"no result:\n{job}", 0))
    for diagnostics, verdict, name, ms in TAP_RESULT.findall(job.stdout):
        problem = f"{diagnostics}Seed: {SEED}\nConsole log: {guest.console}"
        results[name] = "" if verdict == "ok" else problem, int(ms) / 1000
    return results


@pytest.fixture(scope="session")
def batches():
    return {}


@pytest.fixture
def check_case(request, batches, guest_config, options, case, record_property):
    record_property("subject", f"socket {subject_of(case)} {options}")

    def check():
        batch = batch_of(request.node)
        if batch not in batches:
            names = [item.callspec.params["case"]
                     for item in request.session.items
                     if item.path == request.path and batch_of(item) == batch]
            batches[batch] = run_batch(request.getfixturevalue("guest"),
                                       options, names)
        problem, seconds = batches[batch][case]
        record_property("seconds", seconds)
        if problem:
            pytest.fail(problem, pytrace=False)

    return check


# The oracle tests the cases, and not the module.
@cases("tcp", {"6.1-rxe": (), "6.12-rxe": ()})
def test_tcp(check_case):
    check_case()


@cases("sdp", {
    # Its storms are those that switch at random.
    "debug-rxe": (*EVERY, "-storm"),
    # iWARP opens and closes in its own way. The storms take every data path.
    "debug-siw": ("close", "connect", "flow", "storm"),
    "6.1-rxe": NEED_COMPAT,
    "6.12-rxe": NEED_SPEED,
    "newest-rxe": (*NEED_COMPAT, "address", "bind", "connect"),
})
def test_sdp(check_case):
    check_case()


@cases("sdp", {"6.12-ib": (*DATA_PATH, *OPEN_AND_CLOSE, "address")},
       device="ib")
def test_sdp_on_infiniband(check_case):
    check_case()


# Swapped, so that here it is the accepted end that sends.
@cases("both", {"6.12-rxe": PAIRING, "debug-rxe": ()}, swap=True)
def test_both_over_rdma(check_case):
    check_case()


@cases("sdp-both", {"6.12-rxe": PAIRING})
def test_sdp_client_of_both(check_case):
    check_case()


@cases("both-sdp", {"6.12-rxe": PAIRING})
def test_both_client_of_sdp(check_case):
    check_case()


@cases("shipped", {"6.1-rxe": (*PAIRING, "io", "splice"),
                   "newest-rxe": (*PAIRING, "io", "options", "splice"),
                   "6.12-rxe": ()})
def test_both_as_shipped(check_case):
    check_case()


@cases("random", {"debug-rxe": ("close", "io", "storm"), "debug-siw": ()})
def test_switching_at_random(check_case):
    check_case()


@cases("switch", {"6.12-rxe": (*EVERY, "-process", "-shipped"),
                  "6.1-rxe": ("splice",), "debug-rxe": (), "newest-rxe": ()})
def test_switch_on_roce(check_case):
    check_case()


@cases("switch", {"6.12-ib": ()}, device="ib", swap=True)
def test_switch_on_infiniband(check_case):
    check_case()


@cases("switch", {"debug-siw": ()}, device="siw", swap=True)
def test_switch_on_iwarp(check_case):
    check_case()


@cases("loss", {"6.12-ib": EVERY}, device="ib")
def test_loss_on_infiniband(check_case):
    check_case()


@cases("loss", {"debug-rxe": ("loss",)})
def test_loss_on_roce(check_case):
    check_case()


@cases("loss", {"debug-siw": ()}, device="siw")
def test_loss_on_iwarp(check_case):
    check_case()


@cases("bound", {"6.12-ib": EVERY}, device="ib", icount=True)
def test_bounds_of_calls(check_case):
    check_case()


@cases("differential", {"6.12-ib": EVERY}, device="ib")
def test_beside_tcp_on_infiniband(check_case):
    check_case()


@cases("differential", {"debug-rxe": ()})
def test_beside_tcp_on_roce(check_case):
    check_case()


@cases("fallback", {"6.12-rxe": ("accept", "first_bytes")})
def test_fallen_back(check_case):
    check_case()


@cases("features", {"debug-rxe": EVERY, "6.1-rxe": (), "6.12-rxe": (),
                    "newest-rxe": ()})
def test_features_of_tcp(check_case):
    check_case()


@cases("policy", {"debug-rxe": EVERY, "newest-rxe": EVERY,
                  "6.1-rxe": (), "6.12-rxe": ()})
def test_policy_on_roce(check_case):
    check_case()


@cases("policy", {"6.12-ib": EVERY}, device="ib")
def test_policy_on_infiniband(check_case):
    check_case()


@cases("policy", {"debug-siw": EVERY}, device="siw")
def test_policy_on_iwarp(check_case):
    check_case()


@cases("policy", {"6.12-none": EVERY}, device="none")
def test_policy_without_device(check_case):
    check_case()
