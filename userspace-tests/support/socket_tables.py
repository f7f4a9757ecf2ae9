# SPDX-License-Identifier: GPL-2.0
"""Made-up rows of /proc/net/sdp and tcp, and processes that hold them."""

import socket
import sys

LISTEN = 10
FIN_WAIT1 = 4
TIME_WAIT = 6


def end(address, port):
    raw = socket.inet_pton(socket.AF_INET6 if ":" in address
                           else socket.AF_INET, address)
    return "".join(f"{int.from_bytes(raw[i:i + 4], sys.byteorder):08X}"
                   for i in range(0, len(raw), 4)) + f":{port:04X}"


def row(inode, local=("192.0.2.1", 5432), peer=("192.0.2.2", 40000), state=1,
        ours="sdp ib mlx5_0 - 1000 24 3145728 0 2000 48", lost="0 0 -",
        kind="open"):
    return (f"   0: {end(*local)} {end(*peer)}     0 {inode} "
            f"00000003:00000010 {state:02X} {ours} {lost} {kind}")


def tcp_row(inode, local=("192.0.2.1", 5432), peer=("192.0.2.2", 40000),
            state=1):
    return (f"   0: {end(*local)} {end(*peer)} {state:02X} "
            f"00000010:00000003 00:00000000 00000000     0        0 {inode} 1")


def table(*rows):
    return "\n".join(["  sl  local_address", *rows])


def set_table(tree, *rows):
    tree.write("proc/net", sdp=table(*rows))


def add_process(tree, pid, name, *inodes):
    tree.write(f"proc/{pid}", comm=name)
    for fd, inode in enumerate(inodes):
        tree.link(f"proc/{pid}/fd/{fd}", f"socket:[{inode}]")


def words(text):
    return [" ".join(line.split()) for line in text.splitlines()]
