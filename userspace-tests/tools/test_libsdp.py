# SPDX-License-Identifier: GPL-2.0
"""libsdp.so and its rule file, which sdpctl's supervisor has to obey alike."""

import os
import re
import subprocess

import pytest

from support.tools import (BUILD, DYNAMIC, LIBSDP, VERSION_0_1, both_ways,
                           build, messages, transfer, with_module, with_rules,
                           without_module)

PRELOAD = f"env LD_PRELOAD={LIBSDP}"
HERE = "192.0.2.1"
HERE6 = "2001:db8::1"
ALL_TCP = "use tcp server * *:*\nuse tcp client * *:*\n"
ALL_SDP = ALL_TCP.replace("tcp", "sdp")

setup_module = build


# The rule file and the environment. These tests make no socket.

def load(path, **variables):
    """What the library says as it starts."""
    result = subprocess.run(
        ["true"], capture_output=True, text=True, errors="replace", check=True,
        timeout=10, env={"LD_PRELOAD": LIBSDP, "LIBSDP_CONFIG_FILE": path,
                         **variables})
    assert result.stdout == ""
    return [line.replace(str(path), "FILE")
            for line in messages(result.stderr)]


@pytest.fixture
def parse(tmp_path):
    """Takes a file's text. Returns its faults, then its rules as understood.
    """
    def run(text, **variables):
        (tmp_path / "rules").write_bytes(text.encode())
        return load(tmp_path / "rules", **variables)
    return run


def test_only_the_wrapped_calls_are_exported():
    symbols = subprocess.check_output(
        ["nm", "-D", "--defined-only", "--just-symbols", LIBSDP], text=True)
    assert symbols.split() == ["accept", "accept4", "connect", "listen",
                               "sendmmsg", "sendmsg", "sendto", "socket"]


@pytest.mark.parametrize("rule, meaning", [
    ("tcp listen a* *:*", "tcp server a* *:0-65535"),
    ("sdp connect * 10.1.2.3:80", "sdp client * 10.1.2.3/32:80-80"),
    ("both client * 0.0.0.0/0:1-9", "both client * 0.0.0.0/0:1-9"),
    ("sdp server * ::1:80", "sdp server * ::1/128:80-80"),
    ("sdp server * :::80", "sdp server * ::/128:80-80"),
    ("sdp server * [2001:DB8::1]:80", "sdp server * 2001:db8::1/128:80-80"),
    ("sdp server * [fd00::]/8:80", "sdp server * fd00::/8:80-80"),
    ("sdp server * [fd00::/8]:80", "sdp server * fd00::/8:80-80"),
    ("sdp client * ::ffff:10.0.0.0/104:80", "sdp client * 10.0.0.0/8:80-80"),
])
def test_rule(parse, rule, meaning):
    assert parse(f"log min-level 1\nuse {rule}") == [f"line 2: use {meaning}"]


@pytest.mark.parametrize("retype", [
    pytest.param(lambda text: text.replace("\n", "\r\n"), id="crlf"),
    pytest.param(lambda text: text.replace("\n", "\r"), id="cr"),
    pytest.param(lambda text: "\ufeff" + text, id="bom"),
    pytest.param(lambda text: text.replace(" ", "\t \t"), id="tabs"),
    pytest.param(lambda text: text.replace(" ", "\xa0"), id="no-break"),
    pytest.param(lambda text: text.replace("\n", " \n  "), id="indented"),
    pytest.param(lambda text: text.replace("\n", f"#{'é' * 5000}\n"),
                 id="comments"),
    pytest.param(str.upper, id="upper-case"),
    pytest.param(str.rstrip, id="no-final-newline"),
])
def test_file_as_people_type_it(parse, retype):
    text = "log destination stderr min-level 1\n\nuse sdp client * *:80\n"
    assert parse(retype(text)) == ["line 3: use sdp client * *:80-80"]


@pytest.mark.parametrize("line, cause", [
    ("bind * 80", 'use or log, found "bind"'),
    ("use", "tcp, sdp or both, found nothing"),
    ("use rdma client * *:*", 'tcp, sdp or both, found "rdma"'),
    ("use sdp peer * *:*", 'client or connect, found "peer"'),
    ("use sdp client /bin/nc *:*", 'without its directory, found "/bin/nc"'),
    ("use sdp client *:*", "ADDRESS:PORTS after the program, found nothing"),
    ("use sdp client * 10.0.0.1", "ADDRESS:PORTS"),
    ("use sdp client * host:80", 'numeric address or *, found "host"'),
    ("use sdp client * :80", "numeric address or *, found nothing"),
    ("use sdp client * 10.0.0.0/33:80", 'prefix from 0 to 32, found "33"'),
    ("use sdp client * ::/129:80", 'prefix from 0 to 128, found "129"'),
    ("use sdp client * ::ffff:10.0.0.0/8:80", "prefix from 96 to 128"),
    ("use sdp client * *:65536", 'port from 0 to 65535, found "65536"'),
    ("use sdp client * *:4294967376", "port from 0 to 65535"),
    ("use sdp client * *:80,443", 'found "80,443"'),
    ("use sdp client * *:80-", "port from 0 to 65535, found nothing"),
    ("use sdp client * *:90-80", "90-80 runs backwards"),
    ("use sdp client * *:80 443", 'the end of the line, found "443"'),
    ("use sdp client * *:80\0", "NUL"),
    ("\x1b[2J", 'found "?[2J"'),
    pytest.param(f"use sdp client {'a' * 2000} *:*", "longer than 1024 bytes",
                 id="long"),
    ("log min-level 0", 'level from 1 to 9, found "0"'),
    ("log min-level 9 destination", "stderr, syslog or file, found nothing"),
    ("log destination file", "a file name"),
    ("log level 7", 'min-level or destination, found "level"'),
])
def test_bad_line_is_named_and_the_others_stand(parse, line, cause):
    fault, *rules = parse(
        f"log min-level 1\nuse tcp client * *:1\n{line}\nuse sdp server * *:2")
    assert fault.startswith("FILE:3: ") and cause in fault
    assert [rule for rule in rules if not rule.startswith("line 3: perhaps")
            ] == ["line 2: use tcp client * *:1-1",
                  "line 4: use sdp server * *:2-2"]


ANY_CALL = ["tcp, for any call"]


@pytest.mark.parametrize("line, meanings", [
    ("use tcp server sshd host:22", ["tcp server sshd *:0-65535"]),
    ("use tcp client nc *:80,443", ["tcp client nc *:0-65535"]),
    ("use sdp client nc 10.0.0.0/33:80", ["sdp client nc *:0-65535"]),
    ("use tcp client *:80", ["tcp client * *:0-65535"]),
    ("use tcp server sshd, nginx *:*", ["tcp server * *:0-65535"]),
    ("use tcp server sshd *:22 nginx *:80", ["tcp server * *:0-65535"]),
    ("use tcp server /usr/sbin/sshd *:*", ["tcp server * *:0-65535"]),
    ("use tcp sever sshd *:*",
     ["tcp server * *:0-65535", "tcp client * *:0-65535"]),
    ("use tpc server sshd *:*", ANY_CALL),
    ("ues tcp server sshd *:*", ANY_CALL),
    ("use both server * *:80 use tcp server * *:*", ANY_CALL),
    ("log min-level 9 use tcp server * *:*", ANY_CALL),
    ("use both server * host:80", []),
    ("log level 7", []),
])
def test_what_a_bad_line_may_have_meant(parse, line, meanings):
    assert parse(f"log min-level 1\n{line}")[1:] == [
        f"line 2: perhaps use {meaning}" for meaning in meanings]


def test_many_bad_lines_are_summed_up(parse):
    assert parse("junk\n" * 1000)[20:] == ["FILE: 980 more bad lines"]


def test_unusable_files(tmp_path):
    (tmp_path / "wide").write_text(ALL_TCP, encoding="utf-16")
    os.mkfifo(tmp_path / "fifo")
    assert "UTF-16" in load(tmp_path / "wide")[0]
    assert load("/dev/zero") == ["FILE: larger than 256 KiB"]
    assert load(tmp_path) == ["FILE: Is a directory"]
    assert load(tmp_path / "x") == ["FILE: No such file or directory"]
    assert load(tmp_path / "fifo") == load("/dev/null") == []


def test_shipped_file_and_its_examples_are_valid(parse):
    text = (BUILD.parent / "tools/libsdp/libsdp.conf").read_text()
    assert parse(text) == parse(text.replace("#use", "use")) == []


def test_file_of_version_0_1(parse):
    text = (VERSION_0_1 / "libsdp.conf").read_text()
    assert parse(text) == []
    assert [line.partition(": ")[2]
            for line in parse(text + "log min-level 1")] == [
        "use tcp server sshd *:0-65535", "use tcp client * *:53-53",
        "use sdp client * 192.0.2.0/24:5000-5099",
        "use sdp server postgres* 2001:db8::/64:5432-5432",
        "use both server * *:0-65535", "use both client * *:0-65535"]


@pytest.mark.parametrize("name", ["LIBSDP_POLICY", "LIBSDP_ZCOPY_THRESHOLD"])
def test_bad_variable_is_named_and_the_rules_stand(parse, name):
    fault, rule = parse("log min-level 1\nuse tcp client * *:1", **{name: "1"})
    assert fault.startswith(f"{name}=1: expected ")
    assert rule == "line 2: use tcp client * *:1-1"


@pytest.mark.parametrize("name", ["SIMPLE_LIBSDP", "ALWAYS_USE_SDP"])
def test_historic_variables_skip_the_file(parse, name):
    assert parse("junk", **{name: ""}) == []


# Matching and logging, which need no module.

def decisions(job):
    return re.findall(r"(?:listen|connect) \S+: use (\w+)", job.stderr)


@without_module
@both_ways
@pytest.mark.parametrize("rule, hits, misses", [
    ("client * *:80-81",
     [f"tcp4 connect={HERE}:80", f"tcp4 connect={HERE}:81"],
     [f"tcp4 connect={HERE}:79", f"tcp4 connect={HERE}:82",
      f"tcp4 bind={HERE}:80 listen"]),
    ("client CALLS-* *:*", [f"tcp4 connect={HERE}:9"], []),
    ("client calls *:*", [], [f"tcp4 connect={HERE}:9"]),
    ("client * 127.0.0.77/25:*",
     ["tcp4 connect=127.0.0.127:9", "tcp6 connect=::ffff:127.0.0.1:9"],
     ["tcp4 connect=127.0.0.128:9", "tcp6 connect=::1:9"]),
    ("client * 10.0.0.0/0:*", [f"tcp4 connect={HERE}:9"],
     [f"tcp6 connect={HERE6}:9"]),
    ("client * ::/0:*", [f"tcp6 connect={HERE6}:9"],
     [f"tcp4 connect={HERE}:9"]),
    ("server * 0.0.0.0:*", ["tcp4 listen", "tcp6 listen"],
     [f"tcp4 bind={HERE}:0 listen"]),
    ("server * 192.0.2.0/24:*",
     [f"tcp4 bind={HERE}:0 listen", "tcp4 listen", "tcp6 listen"],
     ["tcp4 bind=127.0.0.1:0 listen", "tcp6 v6only listen"]),
    ("server * 2001:db8::/64:*", ["tcp6 listen"], ["tcp4 listen"]),
    ("server * 198.51.100.0/24:*", [], ["tcp4 listen"]),
    ("server * 127.0.0.0/8:*", ["tcp4 bind=127.0.0.1:0 listen"],
     ["tcp4 listen"]),
], ids=lambda value: value if isinstance(value, str) else "")
def test_matching(guest, calls, rule, hits, misses):
    job = guest.run(with_rules(f"log min-level 7\nuse tcp {rule}",
                               " ".join([calls, *hits, *misses])))
    assert decisions(job) == ["tcp"] * len(hits) + ["both"] * len(misses)


@without_module
@both_ways
def test_first_match_wins(guest, calls):
    rules = "log min-level 3\nuse sdp server * *:1\nuse both server * *:*\n"
    job = guest.run(with_rules(rules + ALL_TCP, f"{calls} tcp4 listen"))
    assert messages(job.stderr)[-3:] == [
        "line 2 does not match", "line 3 matches",
        "listen 0.0.0.0:0: use both: on TCP, as ib_sdp is not loaded "
        "(modprobe ib_sdp)"]


@without_module
@both_ways
def test_absent_module_leaves_tcp(guest, calls):
    job = guest.run(f"{calls} tcp6 policy async4 flags tcp4 bind={HERE}:7000 "
                    f"listen tcp4 connect={HERE}:7000 policy nonsense")
    assert job.stdout.splitlines() == [
        "plain", "fd 4 nonblock cloexec", "plain", "nonsense: EPROTONOSUPPORT"]
    assert messages(job.stderr) == []


@without_module
@both_ways
def test_absent_module_fails_use_sdp(guest, calls):
    job = guest.run(with_rules(ALL_SDP, f"{calls} tcp4 listen tcp6 "
                               f"connect={HERE6}:9 udp4 connect={HERE}:9"))
    assert job.stdout == "listen: EAFNOSUPPORT\nconnect: EAFNOSUPPORT\n"
    cause = "use sdp: refused, as ib_sdp is not loaded (modprobe ib_sdp)"
    assert messages(job.stderr) == [f"listen 0.0.0.0:0: {cause}",
                                    f"connect {HERE6}:9: {cause}"]


@without_module
@both_ways
def test_absent_module_is_asked_for_once_and_mpls_never(guest, calls):
    guest.run("printf '#!/bin/sh\\necho $3 >>/tmp/asked' >/tmp/modprobe\n"
              "chmod +x /tmp/modprobe; : >/tmp/asked")
    guest.set_sysctl("kernel.modprobe", "/tmp/modprobe")
    asked = guest.run(f"{calls} {'tcp6 tcp4 ' * 5}; cat /tmp/asked").stdout
    # sdpctl and its supervisor are two processes.
    assert asked.split() in (["net-pf-27"], ["net-pf-27"] * 2)


LOG_TO_FILE = with_rules("log min-level 7 destination file sdp.log",
                         f"{PRELOAD} {DYNAMIC} tcp4 listen")


@without_module
@pytest.mark.parametrize("user, path", [(False, "/var/log/sdp.log"),
                                        (True, "/tmp/sdp.log.65534/log")])
@pytest.mark.slow
def test_log_file(guest, user, path):
    guest.run("rm -rf /var/log/sdp.log /tmp/sdp.log.*")
    for _ in range(2):
        assert guest.run(LOG_TO_FILE, user=user).stderr == ""
    log = guest.run(f"cat {path}").stdout
    assert len(re.findall(r"^\d{4}-\S+Z libsdp: calls-dynamic\[\d+\]: listen ",
                          log, re.MULTILINE)) == 2


@without_module
@pytest.mark.parametrize("prepare", [
    "ln -s /var/log/other", "ln /var/log/other",
    "install -m 666 /dev/null", "install -o nobody /dev/null", "mkfifo"])
def test_unsafe_log_file_is_refused(guest, prepare):
    job = guest.run("rm -f /var/log/sdp.log; : >/var/log/other\n"
                    f"{prepare} /var/log/sdp.log\n{LOG_TO_FILE}\n"
                    "test ! -s /var/log/sdp.log")
    assert decisions(job) == ["both"]
    assert "not logged to sdp.log" in job.stderr


@without_module
@pytest.mark.slow
def test_syslog(guest):
    daemon = guest.start("python3 -Sc 'from socket import *\n"
                         "log = socket(AF_UNIX, SOCK_DGRAM)\n"
                         "log.bind(\"/dev/log\"); print(log.recv(999))'")
    guest.wait_for("test -S /dev/log")
    job = guest.run(with_rules("log min-level 8 destination syslog",
                               f"{PRELOAD} {DYNAMIC} tcp4 listen"))
    assert re.search("<12>.* ib_sdp is not loaded", daemon.wait().stdout)
    assert job.stderr == ""


@without_module
@pytest.mark.spoils_guest
def test_set_uid_program_ignores_the_environment(guest):
    guest.run(f"install -m 4755 {DYNAMIC} /tmp/set-uid\n"
              "echo 'log min-level 7' >/etc/libsdp.conf\n"
              f"echo {LIBSDP} >/etc/ld.so.preload")
    job = guest.run(with_rules(ALL_SDP, "export LIBSDP_POLICY=sdp\n"
                               f"{DYNAMIC} tcp4 listen\n"
                               "SIMPLE_LIBSDP=1 /tmp/set-uid tcp4 listen"),
                    user=True)
    assert decisions(job) == ["sdp", "both"]


# With the module.

@with_module
@both_ways
@pytest.mark.parametrize("rules, steps, output", [
    pytest.param("", "tcp4 policy flags tcp6 policy async4 policy flags",
                 "both,fd 3,both,both,fd 5 nonblock cloexec", id="converted"),
    pytest.param(ALL_SDP,
                 f"udp4 connect={HERE}:9 policy unix policy nonsense",
                 "plain,plain,nonsense: EPROTONOSUPPORT", id="not-tcp"),
    pytest.param("", "use-up-descriptors tcp4", "tcp4: EMFILE", id="emfile"),
    pytest.param(ALL_TCP,
                 f"native bind={HERE}:7000 listen policy "
                 f"native connect={HERE}:7000 policy", "sdp,sdp", id="native"),
    pytest.param("log min-level 7", "tcp4 choose-tcp listen policy", "plain",
                 id="chosen-tcp"),
    pytest.param("use tcp server * *:0\nuse sdp server * *:*",
                 "tcp4 listen listen policy", "plain", id="listen-twice"),
    pytest.param("use sdp client * *:9",
                 f"tcp4 bind={HERE}:7000 listen tcp4 connect={HERE}:7000 "
                 f"connect={HERE}:9 policy", "connect: EISCONN,both",
                 id="connect-twice"),
    pytest.param(ALL_SDP, "tcp4 bind=127.0.0.1:0 listen",
                 "listen: EADDRNOTAVAIL", id="loopback"),
    pytest.param(ALL_SDP, "uring-socket policy listen",
                 "plain,listen: EAFNOSUPPORT", id="io_uring-socket"),
    pytest.param(ALL_TCP, "threads", ",".join(["plain"] * 200), id="threads"),
])
def test_calls(guest, calls, rules, steps, output):
    job = guest.run(with_rules(rules, f"{calls} {steps}"))
    assert job.stdout.splitlines() == output.split(",")


@with_module
@pytest.mark.parametrize("first, second, output", [
    ("sdp", "tcp", ["plain"]), ("sdp", "both", ["both"]),
    ("both", "sdp", ["sdp"]), ("tcp", "both", ["plain"]),
    ("tcp", "sdp", ["connect: EAFNOSUPPORT", "plain"])])
def test_next_connect_is_judged_afresh_but_tcp_is_final(guest, first, second,
                                                        output):
    job = guest.run(with_rules(
        f"use {first} client * *:9\nuse {second} client * *:*",
        f"{PRELOAD} {DYNAMIC} tcp4 bind={HERE}:7000 listen "
        f"tcp4 connect={HERE}:9 connect={HERE}:7000 policy"))
    assert job.stdout.splitlines() == ["connect: ECONNREFUSED", *output]


@with_module
def test_use_sdp_refuses_a_plain_tcp_socket(guest):
    job = guest.run(with_rules(ALL_SDP, f"{PRELOAD} {DYNAMIC} unseen listen"))
    assert job.stdout == "listen: EAFNOSUPPORT\n"
    assert "refused, as the socket is plain TCP" in job.stderr


@with_module
@both_ways
@pytest.mark.parametrize("variables, output", [
    ("SIMPLE_LIBSDP=", "sdp -1"),
    ("LIBSDP_POLICY=both ALWAYS_USE_SDP=1", "both -1"),
    ("LIBSDP_POLICY=BOTH LIBSDP_ZCOPY_THRESHOLD=0", "both 0"),
    ("LIBSDP_POLICY=sdp LIBSDP_ZCOPY_THRESHOLD=128k", "sdp 131072"),
    ("LIBSDP_POLICY=", "plain -1"),
])
def test_environment(guest, calls, variables, output):
    job = guest.run(with_rules(
        ALL_TCP, f"{variables} {calls} tcp4 listen policy threshold"))
    assert job.stdout.split() == output.split()


@with_module
@both_ways
@pytest.mark.parametrize("rules, socket, address, over_rdma", [
    pytest.param("", "tcp4", HERE, True, id="default"),
    pytest.param("", "tcp6", f"::ffff:{HERE}", True, id="v4-mapped",
                 marks=pytest.mark.slow),
    pytest.param(ALL_SDP, "tcp6", HERE6, True, id="sdp"),
    pytest.param("", "tcp4", "127.0.0.1", False, id="loopback",
                 marks=pytest.mark.slow),
    pytest.param("use tcp server * *:7000", "tcp4", HERE, False,
                 id="tcp-server"),
    pytest.param("use tcp client * *:7000", "tcp4", HERE, False,
                 id="tcp-client", marks=pytest.mark.slow),
])
def test_transfer(guest, calls, rules, socket, address, over_rdma):
    server = f"{calls} {socket} bind={address}:7000 listen accept receive"
    client = f"{calls} {socket} connect={address}:7000 send"
    stats = transfer(guest, with_rules(rules, server),
                     with_rules(rules, client), late=over_rdma)
    assert stats.total("rx") == (1 << 20 if over_rdma else 0)


@with_module
def test_short_connection_stays_on_tcp_and_the_log_claims_no_more(guest):
    calls = with_rules("log min-level 7", f"{PRELOAD} {DYNAMIC} tcp4")
    stats = transfer(guest, f"{calls} bind={HERE}:7000 listen accept receive",
                     f"{calls} connect={HERE}:7000 send 2>/tmp/log", 1000)
    assert (stats["tcp_rx_bytes"], stats["attaches"]) == (1000, 0)
    assert messages(guest.run("cat /tmp/log").stdout) == [
        f"connect {HERE}:7000: use both"]


@with_module
@both_ways
def test_module_loaded_later_is_used(guest, calls):
    guest.wait_for("rmmod ib_sdp")
    job = guest.start("rm -f /tmp/go; mkfifo /tmp/go\n"
                      f"{calls} tcp6 policy await=/tmp/go tcp6 policy")
    job.wait_for_output("plain")
    guest.load_module()
    guest.run(": >/tmp/go")
    assert job.wait().stdout.split() == ["plain", "both"]
