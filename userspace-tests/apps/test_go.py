# SPDX-License-Identifier: GPL-2.0
"""A current Go, whose listeners ask for MPTCP unless they are told not to."""

import json
import shutil

import pytest

from proof import MIB, with_programs
from support.tools import SDPCTL, messages, transfer
from testbed import golang, host

BUILT = host.BUILD / "apps/go"
RUN = f"{SDPCTL} run"
# What each build adds to the echo program.
BUILDS = {
    "default": "package main\n",
    "call": "package main\nfunc init() { config.SetMultipathTCP(true) }\n",
    "directive": "//go:debug multipathtcp=1\npackage main\n",
}

pytestmark = with_programs


def setup_module():
    go = golang.current()
    BUILT.mkdir(parents=True, exist_ok=True)
    shutil.copy(host.ROOT / "userspace-tests/guest/echo.go", BUILT)
    for name, source in BUILDS.items():
        (BUILT / f"{name}.go").write_text(source)
        host.run("env", "-u", "GOROOT", "CGO_ENABLED=0",
                 f"GOCACHE={host.BUILD}/obj/go", go, "build", "-ldflags=-s",
                 "-o", name, "echo.go", f"{name}.go", cwd=BUILT)


@pytest.mark.parametrize("launcher, build", [
    pytest.param(RUN, "default", id="default"),
    pytest.param(f"GODEBUG=netdns=go {RUN}", "default", id="other-setting"),
    pytest.param(f"{RUN} --seccomp env", "default", id="child"),
    # Go takes TCP when its listen by MPTCP is refused.
    pytest.param(f"{RUN} --policy sdp", "call", id="sdp"),
])
def test_listener_gets_rdma(pair, launcher, build):
    guest, echo = pair[0], f"{launcher} {BUILT / build}"
    stats = transfer(guest, f"{echo} server :7000",
                     f"{echo} client {guest.address}:7000", late=True)
    assert stats.total("tx") == stats.total("rx") == 2 * MIB


@pytest.mark.parametrize("launcher, build, reason", [
    pytest.param(RUN, "call", "mptcp", id="call"),
    pytest.param(RUN, "directive", "mptcp", id="directive"),
    pytest.param(f"GODEBUG=multipathtcp=2 {RUN}", "default", "mptcp",
                 id="variable"),
    pytest.param(f"{RUN} env", "default", "unreached", id="unreached"),
])
def test_listener_keeps_mptcp_and_shows_why(pair, launcher, build, reason):
    server, client = pair
    job = server.start(f"{launcher} {BUILT / build} server :7000")
    server.wait_for_listener(7000)
    assert ":7000" in server.run("ss -HMln").stdout
    assert [(row["local_port"], row["fallback"]) for row in json.loads(
        server.run(f"{SDPCTL} sockets -lj").stdout)["sockets"]] == [
            (7000, reason)]

    assert client.run(f"echo hello | {RUN} {BUILT}/default client "
                      f"{server.address}:7000").stdout == "hello\n"
    assert messages(job.wait().stderr) == (
        ["socket: no SDP, as the program asked for MPTCP"]
        if reason == "mptcp" else [])
