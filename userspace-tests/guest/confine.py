# SPDX-License-Identifier: GPL-2.0
"""Run a restricted command: confine.py FUNCTION ARGUMENT COMMAND..."""

import ctypes
import os
import struct
import sys

SYS_BPF, BPF_PROG_LOAD, BPF_PROG_ATTACH = 321, 5, 8
CGROUP_SKB, SOCK_OPS, CGROUP_SOCK_ADDR = 8, 13, 18
CGROUP_SOCK_OPS = 3
INET_INGRESS, INET_EGRESS, INET4_CONNECT, INET6_CONNECT = 0, 1, 10, 11
# r0 = 0; exit
DENY = struct.pack("B7xB7x", 0xb7, 0x95)
# Operation, source and destination registers, offset, and immediate.
SET_RCVLOWAT = b"".join(struct.pack("BBhi", *each) for each in (
    # r6 = r1; bpf_sock_ops_cb_flags_set(r1, BPF_SOCK_OPS_STATE_CB_FLAG)
    (0xbf, 0x16, 0, 0), (0xb7, 2, 0, 4), (0x85, 0, 0, 59),
    # bpf_setsockopt(r6, SOL_SOCKET, SO_RCVLOWAT, &(int){1}, 4)
    (0x62, 10, -4, 1), (0xbf, 0x61, 0, 0), (0xb7, 2, 0, 1), (0xb7, 3, 0, 18),
    (0xbf, 0xa4, 0, 0), (0x07, 4, 0, -4), (0xb7, 5, 0, 4), (0x85, 0, 0, 49),
    # r0 = 1; exit
    (0xb7, 0, 0, 1), (0x95, 0, 0, 0)))

SYS_CREATE_RULESET, SYS_ADD_RULE, SYS_RESTRICT_SELF = 444, 445, 446
BIND_AND_CONNECT_TCP, RULE_NET_PORT = 3, 2

libc = ctypes.CDLL(None, use_errno=True)


def syscall(*arguments):
    result = libc.syscall(*(ctypes.c_long(each) if isinstance(each, int)
                            else each for each in arguments))
    assert result >= 0, os.strerror(ctypes.get_errno())
    return result


def bpf(command, layout, *fields):
    attributes = struct.pack(layout, *fields)
    return syscall(SYS_BPF, command, attributes, len(attributes))


def run_in(cgroup, kind, hooks, instructions=DENY):
    code, licence = map(ctypes.create_string_buffer, (instructions, b"GPL"))
    folder = os.open(cgroup, os.O_DIRECTORY)
    for hook in hooks:
        program = bpf(BPF_PROG_LOAD, "IIQQ44xI", kind, len(instructions) // 8,
                      ctypes.addressof(code), ctypes.addressof(licence), hook)
        bpf(BPF_PROG_ATTACH, "4I", folder, program, hook, 0)
    with open(f"{cgroup}/cgroup.procs", "w") as members:
        members.write("0")


def deny_packets(cgroup):
    """As systemd's IPAddressDeny=any."""
    run_in(cgroup, CGROUP_SKB, (INET_INGRESS, INET_EGRESS))


def deny_connects(cgroup):
    run_in(cgroup, CGROUP_SOCK_ADDR, (INET4_CONNECT, INET6_CONNECT))


def set_rcvlowat(cgroup):
    """At every change of state, from a socket's birth to its close."""
    run_in(cgroup, SOCK_OPS, [CGROUP_SOCK_OPS], SET_RCVLOWAT)


def allow_ports(ports):
    """Have Landlock refuse to bind or connect to any other."""
    handled = struct.pack("2Q", 0, BIND_AND_CONNECT_TCP)
    ruleset = syscall(SYS_CREATE_RULESET, handled, len(handled), 0)
    for port in ports.split(","):
        syscall(SYS_ADD_RULE, ruleset, RULE_NET_PORT,
                struct.pack("2Q", BIND_AND_CONNECT_TCP, int(port)), 0)
    syscall(SYS_RESTRICT_SELF, ruleset, 0)


function, argument, *command = sys.argv[1:]
globals()[function](argument)
os.execvp(command[0], command)
