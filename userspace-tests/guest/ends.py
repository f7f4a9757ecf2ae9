# SPDX-License-Identifier: GPL-2.0
"""The guests' end of some faults: ends.py FUNCTION ADDRESS PORT ..."""

import ctypes
import fcntl
import mmap
import os
import random
import select
import signal
import socket
import struct
import threading
import time
from pathlib import Path

from peer import (connected, connection, listening, main, outcome, pause, say,
                  sdp_socket)

SOL_SDP, SDP_ZCOPY_MODE, SDP_ZCOPY_READ = 1025, 3, 1
# It fits in TCP's first congestion window.
DATA = random.Random(1).randbytes(20000)
# How many items a workqueue runs at once on each CPU.
MAX_ACTIVE = 256
SYS_USERFAULTFD, UFFDIO_API, UFFDIO_REGISTER = 323, 0xc018aa3f, 0xc020aa00

libc = ctypes.CDLL(None)


def wait_until(condition):
    while not condition():
        time.sleep(0.1)


def in_background(function, *arguments):
    threading.Thread(target=function, args=arguments, daemon=True).start()


def send_and_reuse(address):
    buffer = bytearray(DATA)
    with connected(address) as sock:
        assert outcome(sock.sendall, buffer) != "success"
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
    say(outcome(sock.recv, 1))


def is_dialling():
    """Count siw's TCP sockets in SYN_SENT."""
    return sum(row.split()[3] == "02"
               for row in Path("/proc/net/tcp").read_text().splitlines())


def is_blocked(task):
    try:
        return (task / "stat").read_text().rpartition(")")[2].split()[0] == "D"
    except (FileNotFoundError, ProcessLookupError):
        return False


def abandon_dial(address):
    with sdp_socket(address) as sock:
        sock.setblocking(False)
        assert outcome(sock.connect, address) == "EINPROGRESS"
        wait_until(is_dialling)


def connect_beside_dials(address, own):
    """Block a workqueue's worth of workers in siw, and then shake hands."""
    crowd = [sdp_socket(address) for _ in range(MAX_ACTIVE)]
    for sock in crowd:
        sock.setblocking(False)
        assert outcome(sock.connect, address) == "EINPROGRESS"
    wait_until(lambda: is_dialling() == MAX_ACTIVE)
    with listening((own, address[1])) as listener:
        near, far = connection(listener)
    near.send(DATA[:100])
    say(far.recv(1000) == DATA[:100], is_dialling() == MAX_ACTIVE)


def abandon_request(address):
    """Leave siw waiting for the answer of a plain TCP server."""
    with socket.create_server(address) as server:
        with sdp_socket(address) as sock:
            sock.setblocking(False)
            assert outcome(sock.connect, address) == "EINPROGRESS"
            silent = server.accept()[0]
        while silent.recv(1000):
            pass


def kill_beside_dial(address):
    """Kill a process in each call that waits for a connect on its socket."""
    sock = sdp_socket(address)
    in_background(sock.connect, address)
    wait_until(is_dialling)
    for call in (sock.getsockname, sock.listen, sock.accept,
                 lambda: sock.bind(address), lambda: sock.connect(address),
                 lambda: sock.shutdown(socket.SHUT_RDWR),
                 lambda: sock.setsockopt(socket.IPPROTO_IPV6,
                                         socket.IPV6_V6ONLY, 1)):
        child = os.fork()
        if not child:
            os._exit(len(outcome(call)))
        wait_until(lambda: "sdp_" in Path(f"/proc/{child}/stack").read_text())
        os.kill(child, signal.SIGKILL)
        say(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]))
    assert is_dialling()


def bottomless_page():
    """Return a page whose fault never ends, and its address."""
    page = mmap.mmap(-1, mmap.PAGESIZE, mmap.MAP_PRIVATE)
    at = ctypes.addressof(ctypes.c_char.from_buffer(page))
    faults = libc.syscall(SYS_USERFAULTFD, 0)
    fcntl.ioctl(faults, UFFDIO_API, struct.pack("3Q", 0xaa, 0, 0))
    fcntl.ioctl(faults, UFFDIO_REGISTER,
                struct.pack("4Q", at, len(page), 1, 0))
    return page, ctypes.c_void_p(at)


def stall_connects(address, absent):
    """Block a workqueue's worth of workers, and then use a connection."""
    def stall():
        sock = sdp_socket(address)
        sock.setblocking(False)
        assert outcome(sock.connect, (absent, address[1])) == "EINPROGRESS"
        libc.setsockopt(sock.fileno(), socket.IPPROTO_IP, socket.IP_OPTIONS,
                        value, 4)

    with listening(address) as listener:
        near, far = connection(listener)
    page, value = bottomless_page()
    cpus = os.sched_getaffinity(0)
    for _ in range(MAX_ACTIVE * len(cpus)):
        in_background(stall)
    wait_until(lambda: sum(map(is_blocked, Path("/proc").glob("[0-9]*")))
               >= MAX_ACTIVE)

    # With nobody inside recv(), it takes a worker to see the bytes arrive.
    for cpu in cpus:
        os.sched_setaffinity(0, [cpu])
        near.send(DATA[:100])
        assert select.select([far], [], [], 30)[0]
        say(far.recv(1000) == DATA[:100])


if __name__ == "__main__":
    main(globals())
