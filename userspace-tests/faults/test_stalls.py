# SPDX-License-Identifier: GPL-2.0
"""What one program makes slow must not hold up the others."""

import re
import shlex
from contextlib import contextmanager

import pytest

from support.transfers import PEER

from .load import ENDS, TIMEOUT, check_nothing_held
from .local import FAR, NEAR, add_interface

PORT = 4170
INSIDE = "nsenter --net=/run/netns/box"
TRACING = "/sys/kernel/debug/tracing"
CROWD = 30
ASIDE = "203.0.113.1"

pytestmark = [pytest.mark.configs("debug-siw"), pytest.mark.slow]


@contextmanager
def dead_end(guest, prefix=""):
    """An interface at NEAR that drops all it is given."""
    guest.run(f"{prefix} sh -ec " + shlex.quote(
        "ip link set lo up; ip link add spare type dummy\n"
        + add_interface(guest, "spare", NEAR)))
    yield
    guest.tidy()
    check_nothing_held(guest)
    guest.run(f"{prefix} ip link delete spare")


@pytest.fixture
def box(guest):
    guest.run("ip netns add box")
    with dead_end(guest, INSIDE):
        yield
    guest.run("ip netns delete box")


@contextmanager
def traced(guest, event):
    """Lend a function that returns the trace so far."""
    guest.run(f"cd {TRACING}; echo >trace; echo {event} >set_event")
    # Output makes events of its own, so it must wait for the reading.
    yield lambda: guest.run(f'echo "$(cat {TRACING}/trace)"').stdout
    guest.run(f"echo >{TRACING}/set_event")


def test_calls_beside_a_blocked_connect_can_be_killed(guest, box):
    job = guest.run(f"{INSIDE} {ENDS} kill_beside_dial {FAR} {PORT}")
    assert job.stdout.split() == ["-9"] * 7


def test_unanswered_request_stays_off_the_handshakes_queue(guest, box):
    with traced(guest, "workqueue:workqueue_queue_work") as trace:
        guest.run(f"{INSIDE} {ENDS} abandon_request {NEAR} {PORT}")
        queues = re.findall(r"sdp_cm_work.* workqueue=(\w+)", trace())
    assert set(queues) == {"sdp_dial"}


def test_handshakes_go_on_while_dials_are_stalled(guest):
    guest.set_sysctl("net.ipv4.tcp_syn_retries", 20)
    with dead_end(guest):
        guest.run("ip link add other type dummy\n"
                  f"ip address add {ASIDE}/24 dev other\n"
                  "ip link set other up\n"
                  "rdma link add rxe_other type rxe netdev other")
        job = guest.run(f"{ENDS} connect_beside_dials {FAR} {PORT} {ASIDE}",
                        timeout=TIMEOUT)
        guest.run("rdma link delete rxe_other; ip link delete other")
        guest.wait_for(f"ss -HKt state syn-sent dst {FAR} >/dev/null; "
                       "grep -qx 0 /sys/module/ib_sdp/refcnt")
    assert job.stdout.split() == ["True"] * 2


def test_rmmod_is_refused_during_an_abandoned_connect(guest):
    with dead_end(guest):
        guest.run(f"{ENDS} abandon_dial {FAR} {PORT}")
        assert not guest.sockets()
        assert "in use" in guest.run("rmmod ib_sdp", check=False).stderr
        guest.run(f"ss -Kt state syn-sent dst {FAR}")
        guest.wait_for("grep -qx 0 /sys/module/ib_sdp/refcnt", timeout=60)


@pytest.mark.configs("debug-rxe")
def test_address_is_tried_once_for_all_listeners(guest):
    addresses = "\n".join(f"address add 203.0.113.{n}/24 dev lo"
                          for n in range(1, CROWD))
    job = guest.start("exec unshare --net sh -ec " + shlex.quote(
        f"ip -batch - <<END\nlink set lo up\n{addresses}\nEND\n"
        f"{PEER} hold_listeners 0.0.0.0 {PORT} {CROWD}"))
    job.wait_for_output("listening")
    with traced(guest, "rdma_cma:cm_id_destroy") as trace:
        guest.run(f"nsenter --net=/proc/{job.pid}/ns/net "
                  f"ip address add 203.0.113.{CROWD}/24 dev lo")
        guest.wait_until(lambda: trace().count("cm_id_destroy") >= CROWD,
                         "the listeners to follow")
        job.kill("USR1").wait()
        assert trace().count("cm_id_destroy") <= 2 * CROWD


@pytest.mark.configs("6.12-rxe")
def test_streams_flow_while_connects_are_stalled(guest):
    job = guest.run(f"{ENDS} stall_connects {guest.address} {PORT} 192.0.2.99")
    assert job.stdout.split() == ["True"] * 2
    check_nothing_held(guest)
