# SPDX-License-Identifier: GPL-2.0
"""Sockets that were made as plain TCP: by libsdp, and by `sdpctl adopt`."""

import json

import pytest

from support.tools import (DYNAMIC, LIBSDP, SDPCTL, STATIC, both_ways, build,
                           messages, transfer, with_module, with_rules)

HERE = "192.0.2.1"
SIZE = 1 << 20
PRELOADED = f"env LD_PRELOAD={LIBSDP} {DYNAMIC}"
SERVE = f"tcp4 bind={HERE}:7000 listen"
CLIENT = f"{PRELOADED} tcp4 connect={HERE}:7000 send"
BARRED = f"{STATIC} forbid=27 forbid=28 --"
ROOT = "/sys/fs/cgroup"
# As systemd would escape it, and with a blank.
GROUP = r"/a\x2db c.service"
ADOPT = f"{SDPCTL} adopt"

setup_module = build
pytestmark = with_module
can_adopt = pytest.mark.configs("6.12-rxe", "newest-rxe")


def activated(command):
    """As systemd starts it, with a plain listener as descriptor 3."""
    return (f"{STATIC} {SERVE} -- sh -c 'LISTEN_FDS=1 LISTEN_PID=$$ "
            f"exec {command}'")


def check_rdma(guest, server, client=CLIENT):
    assert transfer(guest, server, client, late=True).total("rx") == SIZE


@both_ways
def test_barred_families(guest, calls):
    check_rdma(guest, f"{BARRED} {calls} {SERVE} accept receive",
               f"{BARRED} {calls} tcp4 connect={HERE}:7000 send")


@both_ways
@pytest.mark.parametrize("rule, output, logged", [
    ("both", "both", False), ("tcp", "plain", False),
    ("sdp", "listen: EAFNOSUPPORT,plain", True)])
def test_barred_families_follow_the_rules(guest, calls, rule, output, logged):
    job = guest.run(with_rules(f"use {rule} server * *:*",
                               f"{BARRED} {calls} tcp4 listen policy"))
    assert ",".join(job.stdout.splitlines()) == output
    assert ("may not use the families" in job.stderr) == logged
    assert logged or not job.stderr


@both_ways
def test_socket_activation(guest, calls):
    check_rdma(guest, activated(f"{calls} take=3 accept receive"))


def test_listener_is_adopted_at_its_first_accept(guest):
    check_rdma(guest, f"{STATIC} {SERVE} -- {PRELOADED} take=3 accept receive")


@both_ways
def test_connection_from_inetd(guest, calls):
    check_rdma(guest, f"{STATIC} {SERVE} accept -- "
               f"sh -c 'exec {calls} take=0 receive <&4'")


@pytest.mark.parametrize("rules, output", [
    ("", "both,both"),
    ("use tcp server * *:7001", "both,both"),
    ("use tcp server calls-* *:7000", "plain,plain"),
    # It might have been about to start that program.
    ("use tcp server sshd *:*", "plain,both"),
    ("junk", "plain,plain"),
])
def test_inherited_listener_follows_the_rules(guest, rules, output):
    job = guest.run(with_rules(rules, activated(
        f"{PRELOADED} take=3 policy unseen connect={HERE}:7000 "
        "take=3 accept take=3 policy")))
    assert ",".join(job.stdout.splitlines()) == output


@both_ways
def test_adopted_listener_yields_to_a_later_rule(guest, calls):
    job = guest.run(with_rules("use tcp server calls-* *:*", activated(
        f"env LIBSDP_POLICY=both {PRELOADED} take=3 policy -- "
        f"env -u LIBSDP_POLICY -u LD_PRELOAD {calls} take=3 policy")))
    assert job.stdout == "both\nplain\n"


@pytest.mark.parametrize("rule, output", [
    ("server * 0.0.0.0:7000", "plain"), (f"server sshd {HERE}:*", "plain"),
    (f"client * {HERE}:*", "plain"), ("server * *:22", "both")])
def test_inherited_connection_follows_the_rules(guest, rule, output):
    job = guest.run(with_rules(
        f"use tcp {rule}",
        f"{STATIC} {SERVE} tcp4 connect={HERE}:7000 take=3 accept -- "
        f"sh -c 'exec {PRELOADED} take=0 policy <&5'"))
    assert job.stdout.split() == [output]


def test_inherited_listener_cannot_be_strict(guest):
    job = guest.run(with_rules("use sdp server * *:*",
                               activated(f"{PRELOADED} take=3 policy")))
    assert job.stdout == "both\n"
    assert "no inherited socket can have" in messages(job.stderr)[0]


@pytest.fixture
def inside(guest):
    """The start of a command that runs below the cgroup GROUP."""
    guest.run(f"mountpoint -q {ROOT} || mount -t cgroup2 none {ROOT}\n"
              f"mkdir -p '{ROOT}{GROUP}/below'")
    yield f"echo 0 >'{ROOT}{GROUP}/below/cgroup.procs';"
    guest.tidy()
    guest.wait_for(f"rmdir '{ROOT}{GROUP}/below' '{ROOT}{GROUP}'")
    guest.wait_for("[ $(cat /sys/module/ib_sdp/refcnt) = 0 ]")


def listed(guest):
    return json.loads(guest.run(f"{ADOPT} --list --json").stdout)["cgroups"]


@can_adopt
@pytest.mark.slow("newest-rxe")
def test_cgroup(guest, inside):
    def policies():
        return guest.run(f"{inside} {STATIC} tcp4 policy tcp6 policy "
                         "uring-socket policy native policy udp4 policy"
                         ).stdout.split()

    guest.run(f"{ADOPT} --dry-run '{GROUP}'")
    assert listed(guest) == []
    guest.run(f"{ADOPT} '{GROUP}'; {ADOPT} '{ROOT}{GROUP}/'")
    assert listed(guest) == [ROOT + GROUP]
    assert policies() == ["both", "both", "both", "sdp", "plain"]
    assert guest.run(f"{STATIC} tcp4 policy").stdout == "plain\n"
    check_rdma(
        guest, f"{inside} {STATIC} {SERVE} accept receive",
        f"{inside} {STATIC} uring-socket uring-connect={HERE}:7000 send")
    assert guest.run(with_rules(
        "use tcp server * *:*", f"{inside} {PRELOADED} tcp4 listen policy")
        ).stdout == "plain\n"

    guest.run(f"{ADOPT} --undo '{GROUP}'")
    assert listed(guest) == []
    assert policies() == ["plain", "plain", "plain", "sdp", "plain"]
    assert "is not adopted" in guest.run(f"{ADOPT} --undo '{GROUP}'",
                                         check=False).stderr


def test_references_are_explained(guest, inside):
    guest.run(f"{ADOPT} '{GROUP}'")
    guest.start(f"{inside} {STATIC} {SERVE} -- sleep infinity")
    guest.wait_for_listener(7000)
    holders = json.loads(guest.run(f"{SDPCTL} holders --json").stdout)
    assert (holders["references"], holders["unexplained"]) == (2, 0)
    assert holders["cgroups"] == [ROOT + GROUP]


def test_own_cgroup_and_mptcp(guest, inside):
    probe = f"{inside} {STATIC} mptcp4 policy"
    guest.run(f"{inside} {ADOPT} --self")
    assert listed(guest) == [f"{ROOT}{GROUP}/below"]
    assert guest.run(probe).stdout == "plain\n"
    guest.run(f"{inside} {ADOPT} --self --no-mptcp")
    assert guest.run(probe).stdout.startswith("mptcp4: EPROTONOSUPPORT")


@pytest.mark.slow
@pytest.mark.spoils_guest
def test_drivers_socket_stays_on_tcp(guest, inside):
    """The NVMe target makes its listener inside the write to configfs."""
    guest.set_sysctl("net.sdp.attach_bytes", 0)
    port = "/sys/kernel/config/nvmet/ports/1"
    guest.run(f"""{inside} {ADOPT} --self
        modprobe -a nvmet-tcp nvme-tcp
        mountpoint -q /sys/kernel/config ||
            mount -t configfs none /sys/kernel/config
        mkdir {port} {port}/../../subsystems/test
        cd {port}
        echo 1 >../../subsystems/test/attr_allow_any_host
        echo tcp >addr_trtype; echo ipv4 >addr_adrfam
        echo {HERE} >addr_traddr; echo 4420 >addr_trsvcid
        ln -s ../../subsystems/test subsystems/test
        echo nqn=test,transport=tcp,traddr={HERE},trsvcid=4420 \\
            >/dev/nvme-fabrics
        grep -x live /sys/class/nvme/nvme0/state""")
    paths = {row["transport"] for row in guest.sockets()}
    guest.run(f"""echo 1 >/sys/class/nvme/nvme0/delete_controller
        rm {port}/subsystems/test""")
    assert paths == {"-", "tcp"}


def refusal(guest, command, **options):
    job = guest.run(command, check=False, **options)
    line, = [line for line in job.stderr.splitlines()
             if not line.startswith("libsdp")]
    assert (job.status, job.stdout, listed(guest)) == (1, "", [])
    return line


@pytest.mark.parametrize("rules, options, message", [
    ("#\nuse tcp server sshd *:22", "", 'line 2 of the rule file says "use'),
    ("use tcp client s* *:22", "-p /bin/ssh", "line 1 of the rule file"),
    ("use tpc server * *:*", "-p nginx", "line 1 of the rule file is bad"),
])
def test_rule_is_not_overridden(guest, inside, rules, options, message):
    assert message in refusal(
        guest, with_rules(rules, f"{ADOPT} {options} '{GROUP}'"))


def test_hierarchy_that_is_mounted_elsewhere(guest, inside):
    guest.run(f"{ADOPT} '{GROUP}'")
    job = guest.run(f"""mkdir -p /tmp/unified; unshare --mount sh -ec '
        umount -at cgroup2; mount -t cgroup2 none /tmp/unified
        {ADOPT} --list --json'""")
    assert json.loads(job.stdout)["cgroups"] == [f"/tmp/unified{GROUP}"]


def test_rule_for_another_program(guest, inside):
    guest.run(with_rules("use tcp server sshd *:*",
                         f"{ADOPT} --program nginx '{GROUP}'"))
    assert listed(guest) == [ROOT + GROUP]


def test_other_refusals(guest, inside):
    assert "needs root" in refusal(guest, f"{ADOPT} '{GROUP}'", user=True)
    for name in "absent", "/tmp", "../..":
        assert "no cgroup" in refusal(guest, f"{ADOPT} {name}")


@pytest.mark.configs("6.1-rxe")
def test_kernel_that_cannot(guest, inside):
    assert "Linux 6.12" in refusal(guest, f"{ADOPT} '{GROUP}'")
