# SPDX-License-Identifier: GPL-2.0
"""The manual's upgrade from version 0.1, and the way back, under traffic.

Each host has a service under the policy both, which the other's keeps calling.
A call may go unanswered only while its server restarts, and none may break.
"""

import json
import re
from contextlib import contextmanager

import pytest

from testbed import host, kernels, module
from support.tools import build
from support.transfers import PORT, PYTHON

OLD_COMMIT = "ccd9d7a"
KERNEL = "6.12"
VERSION = (host.ROOT / "VERSION").read_text().strip()
SDPCTL = "/usr/local/bin/sdpctl"
CALLS, CALL_BYTES = 3, 1 << 20
# A starved peer passes for silent, which is remembered for a minute.
TIMEOUT = 300

setup_module = build


def build_old(folder):
    """From the history, which a shallow clone lacks."""
    host.run("git", "archive", "-o", folder / "old.tar", OLD_COMMIT,
             cwd=host.ROOT)
    host.run("tar", "xf", "old.tar", cwd=folder)
    host.run("make", host.JOBS, "user-tools", cwd=folder)
    host.run("make", host.JOBS, "-C", kernels.get(KERNEL).headers,
             f"M={folder}", *module.OPTIONS, "modules",
             doing="Building version 0.1")


@pytest.fixture(scope="module")
def old():
    kernel = kernels.get(KERNEL).headers.relative_to(host.CACHE).parts[0]
    return host.cached(f"old-{OLD_COMMIT}-{kernel}", build_old)


class Host:
    def __init__(self, guest, peer_address):
        self.guest, self.run = guest, guest.run
        self.peer_address = peer_address
        self.peer = self.service = self.tree = None
        self.excused = 0
        # Only the RDMA core's modules are there, or depmod would take minutes.
        self.run("""
            rmmod ib_sdp
            cp /share/ib_sdp.ko .
            mkdir /tmp/modules
            cd /lib/modules
            cp -a --parents */modules.builtin* */modules.order \\
                */kernel/drivers/infiniband/core */kernel/fs/configfs \\
                /tmp/modules
            mount --bind /tmp/modules /lib/modules""")

    def install(self, tree):
        """Replace the files, as a package would."""
        remove = f"{self.tree}/scripts/install uninstall" if self.tree else ""
        self.run(f"""
            {remove}
            {tree}/scripts/install tools
            {tree}/scripts/install module $(uname -r)""")
        self.tree = tree

    def start(self, launcher=f"{SDPCTL} run --"):
        self.service = self.guest.start(
            f"exec {launcher} {PYTHON}/service.py {self.peer_address} {PORT}")
        self.service.wait_for_output("listening")
        self.excused = 0

    def count(self, word):
        assert self.service.status is None, str(self.service)
        return self.service.stdout.count(word)

    def await_calls(self, number=CALLS):
        goal = self.count("echoed") + number
        self.guest.wait_until(lambda: self.count("echoed") >= goal,
                              "calls to be echoed", TIMEOUT)

    def check_all_answered(self):
        assert self.count("unanswered") == self.excused

    @contextmanager
    def stopped(self, **how_to_start):
        for each in self, self.peer:
            each.check_all_answered()
        self.service.kill("TERM").wait()
        yield
        self.start(**how_to_start)
        self.peer.await_calls(1)
        self.peer.excused = self.peer.count("unanswered")

    def restart(self, **how_to_start):
        with self.stopped(**how_to_start):
            pass

    def reload(self):
        self.run("modprobe -r ib_sdp && modprobe ib_sdp")

    def reload_in_one_restart(self):
        with self.stopped():
            self.reload()

    def reload_while_on_tcp(self):
        self.restart(launcher="")
        self.reload()
        self.peer.await_calls()
        self.restart()

    def sdpctl(self, arguments):
        return json.loads(self.run(f"{SDPCTL} --json {arguments}",
                                   check=False).stdout)

    def loaded(self):
        return self.run("cat /sys/module/ib_sdp/version || "
                        "{ [ -d /sys/module/ib_sdp ] && echo 0.1; }"
                        ).stdout.strip()


def measure(hosts):
    """Return each host's counters, over a few calls in each direction."""
    before = [each.guest.stats() for each in hosts]
    for each in hosts:
        each.await_calls(CALLS + 1)
        each.check_all_answered()
    return [each.guest.stats() - old for each, old in zip(hosts, before)]


def expect_rdma(hosts, *versions):
    def by_rdma(moved):
        return (min(moved["active_opens"], moved["passive_opens"]) >= CALLS
                and min(moved.total("tx"), moved.total("rx"))
                >= CALLS * CALL_BYTES)

    assert tuple(each.loaded() for each in hosts) == versions
    hosts[0].guest.wait_until(lambda: all(map(by_rdma, measure(hosts))),
                              "RDMA to carry the calls", TIMEOUT)


def expect_tcp(hosts, *versions):
    assert tuple(each.loaded() for each in hosts) == versions
    for moved, version in zip(measure(hosts), versions):
        assert moved.total("tx") == moved.total("rx") == 0
        assert moved["protocol_errors"] == 0
        assert sum(count for name, count in moved.items()
                   if name.startswith("fallback_")) >= 2 * CALLS
        if version == VERSION:
            assert moved["tcp_rx_bytes"] >= 2 * CALLS * CALL_BYTES


def expect_refusal(each):
    job = each.run("modprobe -r ib_sdp", check=False)
    assert job.status and re.search(rf"(?m)^ +{each.service.pid} +python3 ",
                                    job.stderr), str(job)


def findings(report):
    return "\n".join("{status} {message} | {fix}".format(**finding)
                     for finding in report["findings"])


@pytest.mark.configs(f"{KERNEL}-rxe")
@pytest.mark.spoils_guest
def test_upgrade_and_way_back(old, pair):
    first, second = hosts = [Host(guest, other.address)
                             for guest, other in zip(pair, pair[::-1])]
    first.peer, second.peer = second, first
    for each in hosts:
        each.install(old)
        each.run("modprobe ib_sdp")
        each.start()
    for each in hosts:
        each.await_calls(1)
        each.excused = each.count("unanswered")
    expect_rdma(hosts, "0.1", "0.1")

    # New files change nothing, even for a service that restarts.
    first.install(host.ROOT)
    first.restart()
    expect_rdma(hosts, "0.1", "0.1")
    for command in "--version", "check":
        assert (f"warn ib_sdp {VERSION} is installed, but 0.1 is still loaded"
                in findings(first.sdpctl(command)))
    assert first.sdpctl("check")["usable"]
    first.run(f"{SDPCTL} stats; {SDPCTL} stats --prometheus; {SDPCTL} sockets")
    expect_refusal(first)

    first.reload_while_on_tcp()
    expect_tcp(hosts, VERSION, "0.1")
    expect_refusal(first)
    second.guest.start(f"exec {SDPCTL} run -- socat -u TCP-LISTEN:7000 -")
    second.guest.wait_for_listener(7000)
    assert "its host has ib_sdp 0.1" in findings(
        first.sdpctl(f"check -p 7000 {second.guest.address}"))
    second.guest.wait_for("! grep -q :1B58 /proc/net/sdp")

    second.install(host.ROOT)
    second.reload_in_one_restart()
    expect_rdma(hosts, VERSION, VERSION)
    for each in hosts:
        report = each.sdpctl("--version")
        assert report["peers"] == [
            {"version": VERSION, "address": each.peer_address, "count": 1}]
        assert report["loaded"] == report["installed"]
        assert {finding["status"] for finding in report["findings"]} == {"ok"}

    # The way back, where the old library meets the new module.
    first.install(old)
    first.restart()
    expect_rdma(hosts, VERSION, VERSION)
    first.reload_in_one_restart()
    expect_tcp(hosts, "0.1", VERSION)
    second.install(old)
    second.reload_while_on_tcp()
    expect_rdma(hosts, "0.1", "0.1")
    for each in hosts:
        each.service.kill("TERM").wait()
