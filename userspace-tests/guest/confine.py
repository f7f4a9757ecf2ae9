# SPDX-License-Identifier: GPL-2.0
"""Run a restricted command: confine.py FUNCTION ARGUMENT COMMAND..."""

import ctypes
import os
import struct
import sys

SYS_BPF, BPF_PROG_LOAD, BPF_PROG_ATTACH = 321, 5, 8
CGROUP_SKB, CGROUP_SOCK_ADDR = 8, 18
INET_INGRESS, INET_EGRESS, INET4_CONNECT, INET6_CONNECT = 0, 1, 10, 11
# r0 = 0; exit
DENY = struct.pack("B7xB7x", 0xb7, 0x95)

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


def deny_in(cgroup, kind, hooks):
    code, licence = map(ctypes.create_string_buffer, (DENY, b"GPL"))
    folder = os.open(cgroup, os.O_DIRECTORY)
    for hook in hooks:
        program = bpf(BPF_PROG_LOAD, "IIQQ44xI", kind, len(DENY) // 8,
                      ctypes.addressof(code), ctypes.addressof(licence), hook)
        bpf(BPF_PROG_ATTACH, "4I", folder, program, hook, 0)
    with open(f"{cgroup}/cgroup.procs", "w") as members:
        members.write("0")


def deny_packets(cgroup):
    """As systemd's IPAddressDeny=any."""
    deny_in(cgroup, CGROUP_SKB, (INET_INGRESS, INET_EGRESS))


def deny_connects(cgroup):
    deny_in(cgroup, CGROUP_SOCK_ADDR, (INET4_CONNECT, INET6_CONNECT))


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
