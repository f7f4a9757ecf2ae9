# SPDX-License-Identifier: GPL-2.0
"""sdpctl. The supervisor's use of the rules is tested in test_libsdp.py."""

import re
import shlex
import subprocess

import pytest

from support.tools import (DYNAMIC, LIBSDP, PROGRAMS, SDPCTL, STATIC, build,
                           messages, transfer, with_module, with_rules,
                           without_module)

RUN = f"{SDPCTL} run"
# With this policy, sdpctl has no reason to speak of the missing module.
QUIET_RUN = f"{RUN} --policy tcp"
NO_SUPERVISOR = "! grep -qsx sdp-supervisor /proc/[0-9]*/comm"
# Without the module, this rule shows which calls were reached.
REFUSE = "use sdp server * *:*"
REFUSED = "listen: EAFNOSUPPORT\n"

either_mode = pytest.mark.parametrize("mode", ["", "--seccomp"])

setup_module = build


def sdpctl(arguments):
    return subprocess.run([SDPCTL, *arguments.split()], capture_output=True,
                          text=True)


@pytest.mark.parametrize("arguments, pattern", [
    ("--version", r"^sdpctl \d+\.\d+\.\d+\n"),
    ("--help", r"\n  run "),
    ("run --help", r"--zcopy-threshold SIZE"),
])
def test_information(arguments, pattern):
    result = sdpctl(arguments)
    assert (result.returncode, result.stderr) == (0, "")
    assert re.search(pattern, result.stdout)


@pytest.mark.parametrize("arguments, status, message", [
    ("", 2, "Usage:"),
    ("walk", 2, 'no command "walk"'),
    ("run", 125, "no command"),
    ("run --fast true", 125, "bad option --fast"),
    ("run --policy", 125, "--policy needs a value"),
    ("run --policy rdma true", 125, "expected sdp, both or tcp"),
    *((f"run --zcopy-threshold {size} true", 125, "from 4K to 1M")
      for size in ("4095", "1025K", "-1", "64X", "64KK", "K", "0.5M",
                   f"{2 ** 54 + 64}K")),
])
def test_bad_command_line(arguments, status, message):
    result = sdpctl(arguments)
    assert (result.returncode, result.stdout) == (status, "")
    assert message in result.stderr


@without_module
@either_mode
def test_arguments_input_and_status_pass(guest, mode):
    words = ["", "two words", "--policy", "$HOME", "*"]
    script = 'cat; printf "%s\\n" "$@"; exit 42'
    job = guest.run(f"echo input | {QUIET_RUN} {mode} "
                    + shlex.join(["sh", "-c", script, "sh", *words]),
                    check=False)
    assert (job.status, job.stderr) == (42, "")
    assert job.stdout.splitlines() == ["input", *words]


@without_module
@either_mode
def test_command_keeps_process_id_and_signals(guest, mode):
    state = "grep -E '^Sig(Ign|Blk)' /proc/self/status"
    assert (guest.run(f"trap '' USR1; {QUIET_RUN} {mode} {state}").stdout
            == guest.run(f"trap '' USR1; {state}").stdout)

    job = guest.start(f"exec {QUIET_RUN} {mode} "
                      "sh -c 'echo pid $$; exec sleep 1000'")
    job.wait_for_output(f"pid {job.pid}\n")
    guest.run(f"kill -TERM {job.pid}")
    assert job.wait(check=False).status == 128 + 15


@without_module
@pytest.mark.parametrize("command, status", [("no-such-command", 127),
                                             ("/etc/passwd", 126)])
def test_command_that_cannot_start(guest, command, status):
    job = guest.run(f"{QUIET_RUN} {command}", check=False)
    assert job.status == status
    assert job.stderr.startswith(f"sdpctl: {command}: ")


@without_module
def test_preload_is_appended_once(guest):
    job = guest.run(f"LD_PRELOAD=libm.so.6 {QUIET_RUN} {RUN} "
                    "printenv LD_PRELOAD")
    assert job.stdout == f"libm.so.6:{LIBSDP}\n"


@without_module
def test_library_on_the_loaders_path(guest):
    command = "/tmp/alone/sdpctl run printenv LD_PRELOAD"
    job = guest.run(f"install -D -t /tmp/alone {SDPCTL}; {command}",
                    check=False)
    assert job.status == 125
    assert "no libsdp.so" in job.stderr

    job = guest.run(with_rules("junk",
                               f"LD_LIBRARY_PATH={LIBSDP.parent} {command}"))
    assert job.stdout == f"{LIBSDP}\n"
    assert len(messages(job.stderr)) == 1


@without_module
def test_relative_rule_file_survives_chdir(guest):
    job = guest.run(f"cd /tmp; echo '{REFUSE}' >rules\n"
                    f"LIBSDP_CONFIG_FILE=rules {RUN} "
                    f"env -C / {DYNAMIC} tcp4 listen")
    assert job.stdout == REFUSED


@without_module
@pytest.mark.parametrize("prepare, command, cause", [
    pytest.param(":", "true", "ib_sdp is not loaded", id="no-module"),
    pytest.param("install -m 4755 -o daemon /bin/true /tmp/set-uid",
                 "/tmp/set-uid", "set-uid", id="set-uid"),
    pytest.param("RUN=\"strace -o /dev/null -e inject=seccomp:error=EINVAL "
                 "$RUN\"", STATIC, "Linux 5.19", id="old-kernel"),
    pytest.param("RUN=\"$RUN --policy tcp --seccomp env -u LIBSDP_POLICY "
                 "$RUN\"", STATIC, "another seccomp supervisor", id="nested"),
])
def test_says_why_it_cannot_work(guest, prepare, command, cause):
    start = f"RUN='{RUN}'; {prepare}; $RUN"
    lenient = guest.run(f"{start} {command}")
    strict = guest.run(f"{start} --policy sdp {command}", check=False)
    assert "warning" in lenient.stderr and cause in lenient.stderr
    assert strict.status == 125 and cause in strict.stderr


@without_module
def test_foreign_architecture(guest):
    binary = bytearray(DYNAMIC.read_bytes())
    binary[18:20] = b"\x02\x00"  # e_machine: SPARC
    (guest.share / "foreign").write_bytes(binary)
    (guest.share / "foreign").chmod(0o755)
    job = guest.run(f"{RUN} --policy sdp /share/foreign", check=False)
    assert job.status == 125
    assert "another architecture" in job.stderr


@without_module
def test_dynamic_program_gets_no_filter(guest):
    job = guest.run(f"{RUN} grep -E '^(Seccomp|NoNewPrivs):' "
                    "/proc/self/status")
    assert job.stdout.split() == ["NoNewPrivs:", "0", "Seccomp:", "0"]


@without_module
@pytest.mark.parametrize("linking", ["static", "dynamic"])
def test_go_program_is_reached(guest, linking):
    job = guest.run(with_rules(
        "use sdp client go-echo-* 192.0.2.1:9",
        f"PATH={PROGRAMS}:$PATH {RUN} go-echo-{linking} client 192.0.2.1:9"),
        check=False, user=True)
    assert "connect: address family not supported" in job.stderr


@without_module
@pytest.mark.parametrize("before, options, after", [
    ("", "--seccomp", "multipathtcp=0"),
    ("netdns=go", "--seccomp", "netdns=go,multipathtcp=0"),
    ("multipathtcp=1", "--seccomp", "multipathtcp=1"),
    ("", "--seccomp --policy tcp", ""),
    ("", "", "")])
def test_go_is_told_to_listen_by_tcp(guest, before, options, after):
    assert guest.run(f"GODEBUG={before} {RUN} {options} printenv GODEBUG"
                     ).stdout == f"{after}\n"


@without_module
@pytest.mark.parametrize("interpreter", [
    f"{STATIC} tcp4", f"/usr/bin/env -S A=b {STATIC} tcp4"],
    ids=["direct", "env"])
def test_script_counts_as_its_interpreter(guest, interpreter):
    # The interpreter takes the script's name for its second step.
    job = guest.run(with_rules(
        REFUSE, f"cd /tmp; echo '#!{interpreter}' >listen; chmod +x listen\n"
        f"PATH=:$PATH {RUN} listen"))
    assert job.stdout == REFUSED


@without_module
def test_seccomp_option_reaches_static_children(guest):
    command = f"sh -c '{STATIC} tcp4 listen'"
    assert guest.run(with_rules(REFUSE, f"{RUN} {command}")).stdout == ""
    assert guest.run(with_rules(
        REFUSE, f"{RUN} --seccomp {command}")).stdout == REFUSED


@without_module
def test_supervisor_is_no_child_of_the_command(guest):
    assert guest.run(f"{RUN} {STATIC} reap").stdout == "reap: ECHILD\n"


@without_module
def test_supervisor_lives_as_long_as_a_daemon(guest):
    # cat ends only once nobody holds the pipe.
    guest.run(with_rules(
        REFUSE, "rm -f /tmp/go /tmp/daemon.out; mkfifo /tmp/go\n"
        f"{RUN} {STATIC} tcp4 daemon=/tmp/daemon.out await=/tmp/go "
        "tcp4 listen 2>&1 | cat"))
    assert guest.run(NO_SUPERVISOR, check=False).status == 1
    guest.run(": >/tmp/go")
    guest.wait_for(NO_SUPERVISOR)
    assert guest.run("cat /tmp/daemon.out").stdout == REFUSED


@with_module
def test_other_network_namespace_keeps_its_own_sockets(guest):
    job = guest.run(f"{RUN} {STATIC} tcp4 policy unshare tcp4 policy "
                    f"connect={guest.address}:9")
    assert job.stdout.splitlines() == ["both", "plain", "connect: ENETUNREACH"]
    assert "another network namespace" in job.stderr


@with_module
def test_policy_holds_under_yama(guest):
    guest.set_sysctl("kernel.yama.ptrace_scope", 1)
    job = guest.run(f"{RUN} --policy sdp {STATIC} tcp4 listen policy "
                    "fork tcp4 listen policy", user=True)
    assert job.stdout.split() == ["sdp", "sdp"]


@with_module
@pytest.mark.parametrize("rules, output", [
    ("use tcp server * *:1", "held\n"),
    ("use sdp server * *:1", REFUSED + "free\n")])
def test_rules_fail_safe_under_yama(guest, rules, output):
    guest.set_sysctl("kernel.yama.ptrace_scope", 1)
    assert guest.run(with_rules(rules, f"{RUN} {STATIC} fork tcp4 listen "
                                "judged"), user=True).stdout == output


@with_module
@pytest.mark.parametrize("policy, output", [
    ("both", "plain"), ("sdp", "tcp4: EAFNOSUPPORT\nplain")])
def test_hidden_process_gets_no_tcp_under_sdp(guest, policy, output):
    assert guest.run(f"{RUN} --policy {policy} {STATIC} hide tcp4 policy",
                     user=True).stdout == f"{output}\n"


@with_module
@pytest.mark.parametrize("program, size", [(DYNAMIC, "64K"), (STATIC, "1MiB")],
                         ids=["dynamic", "static"])
def test_options_reach_the_socket(guest, program, size):
    job = guest.run(with_rules(
        "use tcp server * *:*", f"{RUN} --policy sdp --zcopy-threshold {size} "
        f"-- {program} tcp4 listen policy threshold"))
    assert job.stdout.split() == ["sdp", {"64K": "65536",
                                          "1MiB": "1048576"}[size]]
    assert job.stderr == ""


# The supervisor needs a recent seccomp, so try the oldest kernel.
@pytest.mark.configs("6.1-rxe")
def test_static_program_gets_zcopy(guest):
    guest.set_sysctl("net.sdp.zcopy_grace_ms", 10000)
    run = f"{RUN} --policy sdp {STATIC} tcp4"
    stats = transfer(guest, f"{run} bind=0.0.0.0:7000 listen accept receive",
                     f"{run} connect={guest.address}:7000 send")
    assert stats.total("rx") == 1 << 20
    assert stats["bcopy_rx_bytes"] < 1 << 19


@with_module
@pytest.mark.parametrize("linking", ["static", "dynamic"])
@pytest.mark.slow
def test_go_echo(guest, linking):
    echo = f"{RUN} {PROGRAMS}/go-echo-{linking}"
    stats = transfer(guest, f"{echo} server :7000",
                     f"{echo} client {guest.address}:7000", late=True)
    assert stats.total("tx") == stats.total("rx") == 2 << 20
