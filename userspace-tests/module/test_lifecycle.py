# SPDX-License-Identifier: GPL-2.0
"""The module's life: loading, unloading, lost devices and leaks."""

import re

import pytest

from support.transfers import (PEER, PORT, PYTHON, socket_tests,
                               transfer_both_kinds)

LIMITS = f"exec {PYTHON}/limits.py"
THRESHOLD = "/proc/sys/net/sdp/zcopy_threshold"


def unload(guest):
    # Closed connections hold the module until their last message is through.
    guest.wait_for("rmmod ib_sdp")


@pytest.mark.configs("6.1-rxe", "6.12-rxe", "newest-rxe", "debug-siw")
@pytest.mark.quick_on("6.1-rxe", "newest-rxe")
def test_unload_after_use_and_reload(guest):
    transfer_both_kinds(guest, guest)
    unload(guest)
    guest.run("for path in net/sdp net/sdpstats sys/net/sdp; do\n"
              "test ! -e /proc/$path; done")
    assert "ib_sdp" not in guest.run("rdma resource show qp\n"
                                     "rdma resource show cq\n"
                                     "rdma resource show pd\n"
                                     "rdma resource show cm_id").stdout
    guest.load_module()
    transfer_both_kinds(guest, guest, "write")


@pytest.mark.configs("6.1-rxe", "newest-rxe")
def test_open_socket_prevents_unload(guest):
    guest.start(f"{PEER} hold {guest.address} {PORT}").wait_for_output(
        "holding")
    assert "in use" in guest.run("rmmod ib_sdp", check=False).stderr


@pytest.mark.configs("6.1-rxe", "newest-rxe", "debug-rxe", "debug-siw")
@pytest.mark.quick_on("newest-rxe")
@pytest.mark.parametrize("policy", ["sdp", "both"])
def test_unload_after_unaccepted_children(guest, policy):
    """They are on RDMA, and their clients are orphans with more to send."""
    server = guest.start(f"{PEER} hold_listeners {guest.address} {PORT} 1 "
                         f"{policy}").wait_for_output("listening")
    guest.start(f"{LIMITS} hold_full_clients {guest.address} {PORT}"
                ).wait_for_output("holding").kill().wait(check=False)
    assert "in use" in guest.run("rmmod ib_sdp", check=False).stderr
    server.kill().wait(check=False)
    unload(guest)
    guest.load_module()
    transfer_both_kinds(guest, guest)


@pytest.mark.configs("6.12-rxe", "newest-rxe")
@pytest.mark.slow
def test_request_outlasts_the_module(guest):
    """It ends when its timer next fires."""
    requests = f"ss -Htn state syn-recv sport {PORT}"
    guest.run("modprobe tcp_diag")
    guest.start(f"{PEER} leave_request {guest.address} {PORT}"
                ).wait_for_output("deferred")
    assert guest.run(f"rmmod ib_sdp; {requests}").stdout
    guest.wait_for(f'[ -z "$({requests})" ]')
    guest.load_module()


@pytest.mark.configs("6.12-rxe", "debug-rxe")
@pytest.mark.slow
def test_unload_with_orphans(pair, asking):
    """Their readers must not take the loss for an end of file."""
    server, client = pair
    target = f"{server.address} {PORT}"
    reader = server.start(f"{LIMITS} read_late {target}")
    reader.wait_for_output("listening")
    sent = client.run(f"{LIMITS} leave_orphans {target}").stdout.split()
    assert client.stats()["host_orphans"] == 2
    unload(client)
    lines = reader.wait_for_output("accepted").kill("USR1").wait().stdout
    client.load_module()
    ends = [line.split() for line in lines.splitlines()[2:]]
    for length, (received, end) in zip(sent, ends, strict=True):
        assert end == ("eof" if received == length else "reset")


@pytest.mark.configs("6.1-rxe", "6.12-rxe", "newest-rxe")
@pytest.mark.quick_on("newest-rxe")
def test_parameter_sets_default_threshold(guest):
    unload(guest)
    refused = guest.run("insmod /share/ib_sdp.ko sdp_zcopy_thresh=100",
                        check=False)
    assert "Invalid parameters" in refused.stderr

    for parameter, value in (("sdp_zcopy_thresh=0", "0"),
                             ("sdp_zcopy_thresh=8192", "8192"), ("", "32768")):
        guest.load_module(parameter)
        seen = guest.run(f"cat {THRESHOLD}; unshare --net cat {THRESHOLD}")
        assert seen.stdout.split() == [value, value]
        unload(guest)
    guest.load_module()


@pytest.mark.configs("6.1-rxe", "6.12-rxe", "newest-rxe", "debug-rxe",
                     "debug-siw")
@pytest.mark.quick_on("newest-rxe", "debug-rxe")
def test_device_removal_under_open_sockets(guest, asking):
    guest.set_sysctls({"net.sdp.idle_ms": 600000,
                       "net.sdp.zcopy_grace_ms": 10000})
    program = guest.start(f"{PEER} lose_device {guest.address} {PORT}")
    program.wait_for_output("blocked")
    before = guest.stats()
    # The program closes nothing, so a removal that waited for it would hang.
    guest.remove_device()
    program.kill("USR1").wait_for_output("holding")

    # `both` goes on by TCP, and `sdp` waits.
    assert (guest.stats() - before)["fallback_link_lost"] == 2
    # An end that is busy a second later asks again, and finds no device.
    assert len(re.findall("^both tcp (?:link_lost|no_device) ",
                          program.stdout, re.M)) == 2, program.stdout

    guest.add_device()
    output = program.kill("USR1").wait().stdout
    assert set(re.findall(r"^(\w+) success$", output, re.M)) == {
        "accept", "recv", "send", "late_send"}, output
    assert output.split()[-5:] == ["-", "0", "1000", "0", "0"]
    transfer_both_kinds(guest, guest, port=PORT + 1)


@pytest.mark.configs("debug-rxe", "debug-siw")
@pytest.mark.spoils_guest
@pytest.mark.slow("debug-siw")
def test_no_memory_leak(guest):
    """This runs late, so it also sees what earlier tests' traffic leaked."""
    guest.run(f"{socket_tests(guest)} storm.calm")
    unload(guest)
    # kmemleak reports what is 5 s old, and unchanged between two scans.
    leaks = guest.run("cd /sys/kernel/debug; sleep 5\n"
                      "echo scan >kmemleak; echo scan >kmemleak\n"
                      "cat kmemleak", timeout=600).stdout
    assert not leaks, leaks
