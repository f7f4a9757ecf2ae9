# SPDX-License-Identifier: GPL-2.0
"""The guests' end of some faults: ends.py FUNCTION ADDRESS PORT ..."""

import ctypes
import fcntl
import mmap
import os
import random
import resource
import select
import signal
import socket
import struct
import threading
from ipaddress import IPv4Address
from pathlib import Path

from peer import (SOL_SDP, carry, connected, connection, inside, libc,
                  listening, main, outcome, pause, say, sdp_socket, wait_until)

SDP_ZCOPY_MODE, SDP_ZCOPY_READ = 3, 1
SERVICE_PORT = 1021
# It fits in TCP's first congestion window.
DATA = random.Random(1).randbytes(20000)
# How many items a workqueue runs at once on each CPU.
MAX_ACTIVE = 256
# The module lets so many dials block, and so many of them go to one peer.
MAX_BLOCKED, DIALS_PER_PEER = MAX_ACTIVE // 2, 32
SYS_USERFAULTFD, UFFDIO_API, UFFDIO_REGISTER = 323, 0xc018aa3f, 0xc020aa00


def in_background(function, *arguments):
    threading.Thread(target=function, args=arguments, daemon=True).start()


def send_and_reuse(address):
    buffer = bytearray(DATA)
    signal.signal(signal.SIGUSR1, lambda *_: None)
    with connected(address) as sock:
        sock.sendall(buffer)
        buffer[:] = bytes(len(buffer))


def read_when_told(address):
    with listening(address) as listener:
        listener.setsockopt(SOL_SDP, SDP_ZCOPY_MODE, SDP_ZCOPY_READ)
        say("listening")
        sock = listener.accept()[0]
    select.select([sock], [], [])
    pause("offered")
    data = sock.recv(len(DATA), socket.MSG_WAITALL)
    say("read:", "intact" if data == DATA else "wrong")
    say(sock.recv(1) or "eof")


def is_dialling():
    """Count siw's TCP sockets in SYN_SENT."""
    return sum(row.split()[3] == "02"
               for row in Path("/proc/net/tcp").read_text().splitlines())


def is_blocked(task):
    return (task / "wchan").read_text() == "handle_userfault"


def stall_dials(address, namespace, dials):
    """Return sockets that keep so many workers in siw's connect().

    The peer's service is a TCP listener whose backlog is full. The peer has
    `address` and those that follow it.
    """
    service = address[0], SERVICE_PORT
    with inside(namespace):
        held = [listening(("0.0.0.0", port), "tcp")
                for port in (address[1], SERVICE_PORT)]
    held[1].listen(0)
    held.append(connected(service, "tcp"))
    select.select([held[1]], [], [])
    for n in range(dials):
        peer = str(IPv4Address(address[0]) + n // DIALS_PER_PEER), address[1]
        held.append(sdp_socket(address))
        held[-1].setblocking(False)
        assert outcome(held[-1].connect, peer) == "EINPROGRESS"
    wait_until(lambda: is_dialling() == min(dials, MAX_BLOCKED))
    return held


def abandon_dial(address, namespace):
    held = stall_dials(address, namespace, 1)
    held.pop().close()
    pause("abandoned")


def connect_beside_dials(address, namespace, own):
    """Stall a workqueue's worth of dials in siw, and then shake hands."""
    held = stall_dials(address, namespace, MAX_ACTIVE)
    with listening((own, address[1])) as listener:
        carry(*connection(listener))
    say(is_dialling() == MAX_BLOCKED)
    held.clear()


def bottomless_page():
    """Return a page whose fault never ends, and its address."""
    page = mmap.mmap(-1, mmap.PAGESIZE, mmap.MAP_PRIVATE)
    at = ctypes.addressof(ctypes.c_char.from_buffer(page))
    faults = libc.syscall(SYS_USERFAULTFD, 0)
    fcntl.ioctl(faults, UFFDIO_API, struct.pack("3Q", 0xaa, 0, 0))
    fcntl.ioctl(faults, UFFDIO_REGISTER,
                struct.pack("4Q", at, len(page), 1, 0))
    return page, ctypes.c_void_p(at)


def lock_sockets(address):
    """Hold the locks of a workqueue's worth of sockets whose peers close.

    Then use another connection.
    """
    def stall(sock):
        libc.setsockopt(sock.fileno(), socket.IPPROTO_IP, socket.IP_OPTIONS,
                        value, 4)

    def blocked():
        return sum(map(is_blocked, Path("/proc/self/task").iterdir()))

    cpus = os.sched_getaffinity(0)
    resource.setrlimit(resource.RLIMIT_NOFILE, (4096, 4096))
    with listening(address) as listener:
        near, far = connection(listener)
        pairs = [connection(listener) for _ in range(MAX_ACTIVE * len(cpus))]
    page, value = bottomless_page()
    for client, _ in pairs:
        in_background(stall, client)
    wait_until(lambda: blocked() == len(pairs))
    for _, server in pairs:
        server.send(b"!")
        server.close()

    # With nobody inside recv(), it takes a worker to see the bytes arrive.
    for cpu in cpus:
        os.sched_setaffinity(0, [cpu])
        near.send(DATA[:100])
        assert select.select([far], [], [], 30)[0]
        say(far.recv(1000) == DATA[:100])


if __name__ == "__main__":
    main(globals())
