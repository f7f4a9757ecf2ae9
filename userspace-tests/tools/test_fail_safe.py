# SPDX-License-Identifier: GPL-2.0
"""Rules that cannot be evaluated, and sockets that cannot use SDP."""

import pytest

from support.tools import (DYNAMIC, LIBSDP, STATIC, both_ways, build, messages,
                           transfer, with_module, with_rules)
from support.transfers import PORT, PYTHON

HERE = "192.0.2.1"
PRELOADED = f"env LD_PRELOAD={LIBSDP} {DYNAMIC}"
NO_NETLINK = f"{STATIC} forbid=16 --"
LISTEN = "listen 0.0.0.0:0"
REFUSED = "listen: EAFNOSUPPORT,both"
NEEDS_NETLINK = ("line 1 needs this host's addresses, and netlink says: "
                 "Address family not supported by protocol")

setup_module = build
pytestmark = with_module


def outcome(job):
    """What the steps printed, and what was logged of the calls."""
    return (",".join(job.stdout.splitlines()),
            [line for line in messages(job.stderr)
             if line.startswith(("socket", "listen", "connect"))])


@both_ways
@pytest.mark.parametrize("first, rest, output, log", [
    ("tcp", "both", "plain", f"use tcp, as {NEEDS_NETLINK}"),
    ("both", "tcp", "plain", f"use tcp, as {NEEDS_NETLINK}"),
    ("tcp", "sdp", REFUSED, f"use sdp: refused, as {NEEDS_NETLINK}"),
    ("sdp", "both", REFUSED, f"use sdp: refused, as {NEEDS_NETLINK}"),
    ("sdp", "sdp", "sdp", None),
    ("both", "both", "both", None),
], ids=lambda value: value if value in ("tcp", "both", "sdp") else "")
def test_without_netlink(guest, calls, first, rest, output, log):
    job = guest.run(with_rules(
        f"use {first} server * 192.0.2.0/24:*\nuse {rest} server * *:*",
        f"{NO_NETLINK} {calls} tcp4 listen policy"))
    assert outcome(job) == (output, [f"{LISTEN}: {log}"] if log else [])


@both_ways
@pytest.mark.parametrize("rules, output, log", [
    pytest.param("use tcp server * host:*", "plain",
                 "use tcp, as line 1 is bad", id="address"),
    pytest.param("#\nuse tpc server * *:*\nuse both server * *:*", "plain",
                 "use tcp, as line 2 is bad", id="policy"),
    pytest.param("junk\nuse sdp server * *:*", REFUSED,
                 "use sdp: refused, as line 1 is bad", id="above-sdp"),
    pytest.param("use sdp server * host:*", REFUSED,
                 "use sdp: refused, as line 1 is bad", id="sdp"),
    pytest.param("use both server * *:*\njunk", "both", None, id="below"),
    pytest.param("use tcp client * host:*", "both", None, id="other-role"),
    pytest.param("use tcp server sshd host:*", "both", None,
                 id="other-program"),
])
def test_bad_line(guest, calls, rules, output, log):
    job = guest.run(with_rules(rules, f"{calls} tcp4 listen policy"))
    assert outcome(job) == (output, [f"{LISTEN}: {log}"] if log else [])


@both_ways
@pytest.mark.parametrize("variables, output, cause", [
    ("LIBSDP_CONFIG_FILE=/tmp/secret", "plain", "the rule file cannot"),
    ("LIBSDP_CONFIG_FILE=/tmp/absent", "plain", "the rule file cannot"),
    ("LIBSDP_CONFIG_FILE=/dev/zero", "plain", "the rule file cannot"),
    ("LIBSDP_POLICY=tpc", "plain", "LIBSDP_POLICY is bad"),
    ("LIBSDP_CONFIG_FILE=/tmp/secret LIBSDP_POLICY=sdp", "sdp", None),
])
def test_unusable_settings(guest, calls, variables, output, cause):
    guest.run("install -m 600 /dev/null /tmp/secret")
    printed, log = outcome(guest.run(
        f"{variables} {calls} tcp4 listen tcp4 listen policy", user=True))
    assert (printed, len(log)) == (output, bool(cause))
    assert all(line.startswith(f"{LISTEN}: use tcp, as {cause}")
               for line in log)


@pytest.mark.parametrize("make", ["install -m 600 /dev/null", "ln -s absent"])
def test_unreadable_default_file(guest, make):
    guest.run(f"{make} /etc/libsdp.conf")
    job = guest.run(f"{PRELOADED} tcp4 listen policy", user=True, check=False)
    guest.run("rm /etc/libsdp.conf")
    assert job.stdout == "plain\n"


@both_ways
@pytest.mark.parametrize("send", ["sendto", "sendmsg", "sendmmsg"])
def test_fast_open_passes_the_rules(guest, calls, send):
    job = guest.run(with_rules(
        "use tcp client * *:7000\nuse sdp client * *:7001\n"
        "use sdp client * host:*",
        f"{calls} tcp4 bind={HERE}:7000 listen tcp4 bind={HERE}:7001 listen "
        f"tcp4 {send}={HERE}:7000 policy tcp4 {send}={HERE}:7001 policy "
        f"tcp4 {send}={HERE}:7002"))
    assert outcome(job)[0] == f"plain,sdp,{send}: EAFNOSUPPORT"


@both_ways
@pytest.mark.parametrize("role, step", [
    ("client", f"bind={HERE}:7000 listen tcp4 uring-connect={HERE}:7000"),
    ("server", "uring-listen")], ids=["connect", "listen"])
@pytest.mark.parametrize("rules, output", [
    ("use tcp ROLE * *:1", "both,held"),
    ("use sdp ROLE * *:1", "EAFNOSUPPORT,both,free"),
    ("use sdp ROLE * *:*", "sdp,free"),
    ("use sdp ROLE sshd *:*", "both,free"),
    ("use both ROLE * *:*\nuse tcp ROLE * *:*", "both,free"),
], ids=["may-be-tcp", "may-be-sdp", "sdp", "other-program", "both"])
def test_io_uring_gets_what_is_safe(guest, calls, role, step, rules, output):
    job = guest.run(with_rules(rules.replace("ROLE", role),
                               f"{calls} tcp4 {step} policy judged"))
    assert outcome(job)[0].rpartition(": ")[2] == output


@pytest.mark.parametrize("rules, over_rdma", [
    ("", True), ("use tcp client * *:7000", False)], ids=["free", "held"])
def test_io_uring_transfer(guest, rules, over_rdma):
    guest.set_sysctl("net.sdp.attach_bytes", 0)
    client = f"{PRELOADED} tcp4 uring-connect={HERE}:7000 send"
    stats = transfer(
        guest, f"{PRELOADED} tcp4 bind={HERE}:7000 listen accept receive",
        with_rules(rules, client), late=over_rdma)
    assert stats.total("rx") == (1 << 20 if over_rdma else 0)
    assert stats["fallback_unseen"] == (not over_rdma)
    assert over_rdma or "round libsdp's rules" in guest.run("dmesg").stdout


@both_ways
def test_mptcp_is_logged_once(guest, calls):
    assert outcome(guest.run(f"{calls} mptcp4 listen mptcp4 listen policy")
                   ) == ("plain", ["socket: no SDP, as the program asked for "
                                   "MPTCP"])


@pytest.mark.parametrize("rules", ["", "use tcp client * *:1"])
def test_socket_made_past_the_library_is_adopted(guest, rules):
    assert outcome(guest.run(with_rules(
        rules, f"{PRELOADED} udp4 connect={HERE}:9 unseen listen policy "
        "uring-socket listen policy"))) == ("both,both", [])


@both_ways
def test_use_sdp_refuses_mptcp(guest, calls):
    printed, log = outcome(guest.run(with_rules(
        "use sdp server * *:*", f"{calls} mptcp4 listen")))
    assert printed == "listen: EAFNOSUPPORT"
    assert log[-1].endswith("refused, as the program asked for MPTCP")


@pytest.mark.configs("newest-rxe")
@pytest.mark.parametrize("kind", ["md5", "ao"])
@pytest.mark.parametrize("rule, end", [("both", "1 tcp option 0 0"),
                                       ("tcp", "2 tcp policy 0 0")],
                         ids=["both", "tcp"])
def test_keys_keep_a_connection_on_tcp(guest, kind, rule, end):
    job = guest.run(with_rules(
        f"use {rule} server * *:*\nuse {rule} client * *:*",
        f"env LD_PRELOAD={LIBSDP} {PYTHON}/keys.py {kind} {HERE} {PORT}"))
    assert job.stdout.splitlines() == [end, end]
