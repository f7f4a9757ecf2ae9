# SPDX-License-Identifier: GPL-2.0
"""The C cases of socket/, each reported as a test of its own.

A guest command for each case would cost more than most cases do. So the first
test of a subject (a file of cases) runs all that were selected of it, and the
others look their results up. A kernel report fails them all.
"""

import re

import pytest

from testbed import host
from transfers import SOCKET_TESTS, socket_tests

# The program times each case out by itself. This is for a hung kernel.
SUBJECT_TIMEOUT = 600
TAP_RESULT = re.compile(r"^((?:# .*\n)*)(ok|not ok) \d+ (\S+)", re.MULTILINE)
# Where a socket that may become TCP's differs most from one that may not.
TWO_TRANSPORTS = ("accept", "address", "bind", "close", "connect", "io",
                  "options", "poll", "splice", "uring")


def subject_of(case):
    return case.partition(".")[0]


def cases(mode, *patterns, device="rxe", swap=False, quick=None, slow_on=()):
    """A decorator that gives a test each of these cases in turn.

    If `quick` lists subjects, the others are marked slow, with `slow_on`.
    """
    def marks(name):
        is_quick = not quick or subject_of(name) in quick
        return () if is_quick else pytest.mark.slow(*slow_on)

    names = host.run(SOCKET_TESTS, "--list", "--mode", mode,
                     "--device", device, *patterns).split()
    options = f"--mode {mode}{' --swap' if swap else ''}"
    return pytest.mark.parametrize("options, case", [
        pytest.param(options, name, id=name, marks=marks(name))
        for name in names])


def batch_of(item):
    """Tests for which this is the same can share a guest command."""
    params = item.callspec.params
    return (params["guest_config"], params["options"],
            subject_of(params["case"]))


def run_batch(guest, options, names):
    """Return what went wrong in each case, or "" if it passed."""
    try:
        job = guest.run(f"{socket_tests(guest)} {options} {' '.join(names)}",
                        SUBJECT_TIMEOUT, check=False)
        guest.check_kernel()
    except host.Error as error:
        return dict.fromkeys(names, str(error))
    problems = dict.fromkeys(names, f"no result:\n{job}")
    for diagnostics, verdict, name in TAP_RESULT.findall(job.stdout):
        problems[name] = "" if verdict == "ok" else (
            f"{diagnostics}Console log: {guest.console}")
    return problems


@pytest.fixture(scope="session")
def batches():
    return {}


@pytest.fixture
def check_case(request, batches, guest_config, options, case):
    def check():
        batch = batch_of(request.node)
        if batch not in batches:
            names = [item.callspec.params["case"]
                     for item in request.session.items
                     if item.path == request.path and batch_of(item) == batch]
            batches[batch] = run_batch(request.getfixturevalue("guest"),
                                       options, names)
        if batches[batch][case]:
            pytest.fail(batches[batch][case], pytrace=False)

    return check


@pytest.mark.configs("6.1-rxe", "6.12-rxe")
@pytest.mark.slow("6.1-rxe")
@cases("tcp")
def test_tcp(check_case):
    check_case()


# iWARP opens and closes in its own way, and the storms take every data path.
@cases("sdp", quick=("connect", "close", "flow", "storm"),
       slow_on=["debug-siw"])
def test_sdp(check_case):
    check_case()


# Swapped, so that here it is the accepted end that sends.
@pytest.mark.configs("6.12-rxe")
@cases("both", swap=True, quick=TWO_TRANSPORTS)
def test_both_over_rdma(check_case):
    check_case()


@pytest.mark.configs("6.1-rxe")
@cases("fallback", quick=TWO_TRANSPORTS)
def test_fallen_back(check_case):
    check_case()


@pytest.mark.configs("6.12-rxe")
@cases("fallback", "io.*", "poll.*", "splice.*", "urgent.*", swap=True)
def test_fallen_back_receiver(check_case):
    check_case()


@pytest.mark.configs("6.1-rxe", "6.12-rxe", "debug-rxe")
@cases("policy")
def test_policy_on_roce(check_case):
    check_case()


@pytest.mark.configs("debug-siw")
@cases("policy", device="siw")
def test_policy_on_iwarp(check_case):
    check_case()


@pytest.mark.configs("6.12-none")
@cases("policy", device="none")
def test_policy_without_device(check_case):
    check_case()
