# SPDX-License-Identifier: GPL-2.0
"""Scenarios of a socket's life, and the helpers of the other guest scripts.

peer.py FUNCTION ADDRESS PORT ...
"""

import ctypes
import errno
import os
import signal
import socket
import struct
import sys
import threading
import time
from collections import namedtuple
from contextlib import contextmanager

SDP_FAMILIES = {socket.AF_INET: 27, socket.AF_INET6: 28}
SOL_SDP, SDP_POLICY, SDP_INFO, SDP_POLICY_BOTH = 1025, 1, 2, 1
INFO_LAYOUT = struct.Struct("xBB69x8Q")
TRANSPORTS = ("-", "tcp", "ib", "roce", "iwarp")
REASONS = """- policy loopback no_device no_route iwarp namespace no_listener
    no_resources timeout cached handshake tcp_peer denied idle nat ipsec
    link_lost urgent option blocked""".split()
LOSS_LAYOUT = struct.Struct(f"{INFO_LAYOUT.size}xIIB")
LOSSES = ("-", "error", "peer", "device", "silence", "stall")
CLONE_NEWNET = 0x40000000
CHUNK = 1 << 20
# accept4, sendto and recvfrom
BLOCKING_CALLS = ("288", "44", "45")

Info = namedtuple("Info", "transport reason rdma_tx rdma_rx tcp_tx tcp_rx")

libc = ctypes.CDLL(None)


def say(*words):
    os.write(1, f"{' '.join(map(str, words))}\n".encode())


def pause(*words):
    """Print, and wait for SIGUSR1."""
    signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGUSR1])
    say(*words)
    signal.sigwait([signal.SIGUSR1])


def main(functions):
    name, host, port, *rest = sys.argv[1:]
    functions[name]((host, int(port)), *rest)


def wait_until(condition):
    while not condition():
        time.sleep(0.02)


def count(name):
    with open("/proc/net/sdpstats") as lines:
        return int(dict(line.replace(" ", "").split(":")
                        for line in lines)[name])


@contextmanager
def inside(namespace):
    """Sockets that are made meanwhile belong to another network namespace."""
    with open("/proc/thread-self/ns/net") as home, open(namespace) as away:
        assert not libc.setns(away.fileno(), CLONE_NEWNET)
        yield
        assert not libc.setns(home.fileno(), CLONE_NEWNET)


def sdp_socket(address, policy="sdp"):
    """The policy "tcp" gives a socket that is not the module's."""
    family = socket.AF_INET6 if ":" in address[0] else socket.AF_INET
    if policy == "tcp":
        return socket.socket(family)
    sock = socket.socket(SDP_FAMILIES[family], socket.SOCK_STREAM)
    if policy == "both":
        sock.setsockopt(SOL_SDP, SDP_POLICY, SDP_POLICY_BOTH)
    # Python parses addresses by family, so it must not see SDP's.
    return socket.socket(family, socket.SOCK_STREAM, fileno=sock.detach())


def info(sock):
    transport, reason, *counts = INFO_LAYOUT.unpack(
        sock.getsockopt(SOL_SDP, SDP_INFO, INFO_LAYOUT.size))
    return Info(TRANSPORTS[transport], REASONS[reason], sum(counts[0:6:2]),
                sum(counts[1:6:2]), *counts[6:])


def losses(sock):
    """Return how many links it has lost and regained, and the last cause."""
    *counts, cause = LOSS_LAYOUT.unpack(
        sock.getsockopt(SOL_SDP, SDP_INFO, LOSS_LAYOUT.size))
    return *counts, LOSSES[cause]


def await_answer(*socks):
    """Wait until each has a link, or has been refused one."""
    wait_until(lambda: all(info(sock).reason != "idle" for sock in socks))


def listening(address, policy="sdp"):
    sock = sdp_socket(address, policy)
    sock.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
    sock.bind(address)
    sock.listen(socket.SOMAXCONN)
    return sock


def connected(address, policy="sdp"):
    sock = sdp_socket(address, policy)
    sock.connect(address)
    return sock


def connection(listener, policy="sdp"):
    return connected(listener.getsockname(), policy), listener.accept()[0]


def carry(source, sink, size=1000):
    """Move a few bytes, which must fit in the sockets' buffers."""
    data = os.urandom(size)
    source.sendall(data)
    assert sink.recv(size, socket.MSG_WAITALL) == data


def outcome(function, *arguments):
    try:
        function(*arguments)
    except OSError as error:
        return errno.errorcode[error.errno]
    return "success"


def hold(address):
    """Keep a listener and a connection with three of eight bytes unread."""
    listener = listening(address)
    client, server = connection(listener)
    client.sendall(b"12345678")
    assert server.recv(5) == b"12345"
    assert server.recv(3, socket.MSG_PEEK) == b"678"
    say(*(os.fstat(sock.fileno()).st_ino
          for sock in (listener, client, server)), client.getsockname()[1])
    pause("holding")


def hold_listeners(address, number, policy="sdp"):
    """Accept nothing, so that only the module's workers allocate."""
    listeners = [listening((address[0], address[1] + n), policy)
                 for n in range(int(number))]
    pause(len(listeners), "listening")


def leave_request(address):
    """Close a listener while it defers a plain client, who stays."""
    with listening(address, "both") as listener:
        listener.setsockopt(socket.SOL_TCP, socket.TCP_DEFER_ACCEPT, 30)
        client = connected(address, "tcp")
    with client:
        pause("deferred")


def show_tables(address):
    """Print what socket_tables.ko sees of TCP, and of SDP over RDMA."""
    with listening(address), connected(address) as sdp:
        for name, sock in ("tcp", socket.socket(sdp.family)), ("sdp", sdp):
            os.dup2(sock.fileno(), 0)
            with open("/proc/socket_tables") as lines:
                for line in lines:
                    say(name, line.rstrip())


def block(name, function, *arguments):
    """Return a thread once it sleeps in a socket call."""
    thread = threading.Thread(
        target=lambda: say(name, outcome(function, *arguments)))
    thread.start()
    while True:
        with open(f"/proc/self/task/{thread.native_id}/syscall") as state:
            if state.read().split()[0] in BLOCKING_CALLS:
                return thread
        time.sleep(0.01)


def await_resets(address, *policies):
    """Print the client's port and path, and how each end's recv() fails."""
    with listening(address, policies[1]) as listener:
        client, server = connection(listener, policies[0])
    if policies[0] != "tcp":
        await_answer(client, server)
    carry(client, server)
    carry(server, client)
    if policies[0] != "tcp":
        assert info(client)[2:] == info(server)[2:] == (1000, 1000, 0, 0)
    threads = [block("client", client.recv, 1),
               block("server", server.recv, 1)]
    say("port", client.getsockname()[1], "blocked")
    for thread in threads:
        thread.join()


def connect_in_turn(address, policy, times):
    """Each connection has ended before the next one begins."""
    with listening(address, policy) as listener:
        for _ in range(int(times)):
            client, server = connection(listener, policy)
            with client, server:
                await_answer(client, server)
                carry(client, server)
                assert info(server).rdma_rx == 1000
            wait_until(lambda: not count("host_connections"))


def lose_device(address):
    """Print what each socket sees. SIGUSR1 says the device went, or came."""
    signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGUSR1])
    listener = listening(address)
    idle, reading, writing = (connection(listener) for _ in range(3))
    with listening((address[0], 0), "both") as other:
        lenient = connection(other, "both")
    await_answer(*lenient)
    data, buffer = os.urandom(8 * CHUNK), bytearray(1000)
    for sock in lenient:
        sock.sendall(data[:1000])
    threads = [block("accept", listener.accept),
               block("recv", reading[0].recv_into, buffer),
               block("send", writing[0].sendall, data)]
    pause("blocked")
    say("late_send", outcome(reading[1].sendall, data[:1000]))
    for source, sink in lenient, lenient[::-1]:
        assert sink.recv(1000, socket.MSG_WAITALL) == data[:1000]
        carry(source, sink)
        say("both", *info(sink))
    assert all(thread.is_alive() for thread in threads)
    pause("holding")

    # The service finds the new device in the background.
    while outcome(connected, address) != "success":
        time.sleep(0.1)
    assert writing[1].recv(len(data), socket.MSG_WAITALL) == data
    for thread in threads:
        thread.join()
    assert buffer == data[:1000]
    carry(*idle)
    say("idle", *info(idle[1]))


if __name__ == "__main__":
    main(globals())
