# SPDX-License-Identifier: GPL-2.0
"""What one program makes slow must not hold up the others."""

import shlex
from contextlib import contextmanager

import pytest

from support.transfers import PEER

from .load import ENDS, TIMEOUT, check_nothing_held
from .local import FAR, NEAR, add_interface

PORT = 4170
TRACING = "/sys/kernel/debug/tracing"
CROWD = 30
ASIDE = "203.0.113.1"

pytestmark = [pytest.mark.configs("debug-siw"), pytest.mark.slow]


@pytest.fixture
def box(guest):
    """A namespace at FAR, which siw reaches and which has no RDMA."""
    guest.run("ip netns add box\n"
              "ip link add near type veth peer name far netns box\n"
              f"{add_interface(guest, 'near', NEAR)}"
              "for n in $(seq 2 9); do\n"
              "    ip -n box address add 198.51.100.$n/24 dev far\n"
              "done\n"
              "ip -n box link set far mtu 4200 up")
    guest.set_sysctl("net.ipv4.tcp_syn_retries", 20)
    yield f"{FAR} {PORT} /run/netns/box"
    guest.tidy()
    guest.wait_for(f"ss -HKt state syn-sent dst {FAR}/24 >/dev/null; "
                   "grep -qx 0 /sys/module/ib_sdp/refcnt")
    check_nothing_held(guest)
    guest.run("ip link delete near; ip netns delete box")


@contextmanager
def traced(guest, event):
    """Lend a function that returns the trace so far."""
    guest.run(f"cd {TRACING}; echo >trace; echo {event} >set_event")
    # Output makes events of its own, so it must wait for the reading.
    yield lambda: guest.run(f'echo "$(cat {TRACING}/trace)"').stdout
    guest.run(f"echo >{TRACING}/set_event")


def test_handshakes_go_on_while_dials_are_stalled(guest, box):
    guest.set_sysctl("net.sdp.connect_timeout_ms", 120000)
    guest.run("ip link add other up type dummy\n"
              f"ip address add {ASIDE}/24 dev other\n"
              "rdma link add rxe_other type rxe netdev other")
    job = guest.run(f"{ENDS} connect_beside_dials {box} {ASIDE}")
    guest.run("rdma link delete rxe_other; ip link delete other")
    assert job.stdout == "True\n"


def test_rmmod_is_refused_during_an_abandoned_dial(guest, box):
    guest.start(f"exec {ENDS} abandon_dial {box}").wait_for_output("abandoned")
    assert not guest.sockets()
    assert "in use" in guest.run("rmmod ib_sdp", check=False).stderr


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
def test_streams_flow_while_sockets_are_locked(guest):
    guest.set_sysctl("net.sdp.max_buffer_mb", 1024)
    job = guest.run(f"{ENDS} lock_sockets {guest.address} {PORT}", TIMEOUT)
    assert job.stdout.split() == ["True"] * 2
    check_nothing_held(guest)
