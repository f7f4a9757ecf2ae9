# SPDX-License-Identifier: GPL-2.0
"""An echo pair of policy `both`, for the guests in test_fallback.py.

    echo.py serve PORT
    echo.py FUNCTION PORT ADDRESS...

Each end prints a line for each connection: its transport and its fallback
reason, on which SDP_INFO, /proc/net/sdp and the counters have to agree.
"""

import errno
import os
import select
import socket
import sys
import time

from peer import say, sdp_socket

SOL_SDP, SDP_POLICY, SDP_INFO = 1025, 1, 2
SDP_POLICY_BOTH = 1
TRANSPORTS = ("-", "tcp", "ib", "roce", "iwarp")
REASONS = ("-", "policy", "loopback", "no_device", "no_route", "iwarp",
           "namespace", "no_listener", "no_resources", "timeout", "cached",
           "handshake", "tcp_peer", "denied")
SIZE = 20000


def either_socket(address):
    sock = sdp_socket(address)
    sock.setsockopt(SOL_SDP, SDP_POLICY, SDP_POLICY_BOTH)
    return sock


def count(name):
    with open("/proc/net/sdpstats") as lines:
        return int(dict(line.replace(" ", "").split(":")
                        for line in lines)[name])


def counts():
    return {reason: count(f"fallback_{reason}") for reason in REASONS[1:]}


def path(sock):
    _, transport, reason = sock.getsockopt(SOL_SDP, SDP_INFO, 3)
    return TRANSPORTS[transport], REASONS[reason]


def report(sock, before):
    """Call this when SIZE bytes have arrived."""
    transport, reason = path(sock)
    inode = str(os.fstat(sock.fileno()).st_ino)
    with open("/proc/net/sdp") as lines:
        row, = (row for row in map(str.split, lines) if row[4] == inode)
    assert (row[8], row[10]) == (transport, reason), row
    assert int(row[12]) + int(row[14]) == (SIZE if reason == "-" else 0), row
    assert reason == "-" or counts()[reason] == before[reason] + 1
    say(transport, reason)
    return reason


def serve(port):
    with either_socket(("::", port)) as listener:
        listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        listener.bind(("::", port))
        listener.listen()
        before = counts()
        print("listening", file=sys.stderr)
        while True:
            with listener.accept()[0] as sock:
                data = sock.recv(SIZE, socket.MSG_WAITALL)
                report(sock, before)
                before = counts()
                sock.sendall(data)


def exchange(sock):
    data = os.urandom(SIZE)
    sock.sendall(data)
    assert sock.recv(SIZE, socket.MSG_WAITALL) == data


def call(address):
    before = counts()
    with either_socket(address) as sock:
        sock.connect(address)
        exchange(sock)
        return report(sock, before)


def call_with_epoll(address):
    """First print the transport that was chosen when connect() returned."""
    before = counts()
    with either_socket(address) as sock, select.epoll() as epoll:
        sock.setblocking(False)
        epoll.register(sock, select.EPOLLOUT | select.EPOLLET)
        assert sock.connect_ex(address) == errno.EINPROGRESS
        say(path(sock)[0])
        assert epoll.poll() == [(sock.fileno(), select.EPOLLOUT)]
        assert not sock.getsockopt(socket.SOL_SOCKET, socket.SO_ERROR)
        assert not os.get_blocking(sock.fileno())
        sock.setblocking(True)
        exchange(sock)
        report(sock, before)


def call_until_forgotten(address):
    """Last print the milliseconds from the first call to the last one."""
    start = time.monotonic()
    call(address)
    while call(address) == "cached":
        time.sleep(0.2)
    say(int((time.monotonic() - start) * 1000))


if __name__ == "__main__":
    function, port, *hosts = sys.argv[1:]
    if function == "serve":
        serve(int(port))
    for host in hosts:
        globals()[function]((host, int(port)))
