# SPDX-License-Identifier: GPL-2.0
"""Scenarios of a socket's life, and the helpers of the other guest scripts.

peer.py FUNCTION ADDRESS PORT ...
"""

import errno
import os
import signal
import socket
import sys
import threading
import time

SDP_FAMILIES = {socket.AF_INET: 27, socket.AF_INET6: 28}
CHUNK = 1 << 20
# accept4, sendto and recvfrom
BLOCKING_CALLS = ("288", "44", "45")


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


def sdp_socket(address):
    """Python parses addresses by family, so it must not see SDP's."""
    family = socket.AF_INET6 if ":" in address[0] else socket.AF_INET
    sock = socket.socket(SDP_FAMILIES[family], socket.SOCK_STREAM)
    return socket.socket(family, socket.SOCK_STREAM, fileno=sock.detach())


def listening(address):
    sock = sdp_socket(address)
    sock.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
    sock.bind(address)
    sock.listen()
    return sock


def connected(address):
    sock = sdp_socket(address)
    sock.connect(address)
    return sock


def connection(listener):
    return connected(listener.getsockname()), listener.accept()[0]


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


def hold_listeners(address, count):
    """Accept nothing, so that only the module's workers allocate."""
    listeners = [listening((address[0], address[1] + n))
                 for n in range(int(count))]
    pause(len(listeners), "listening")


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


def flood(sock):
    while True:
        sock.sendall(bytes(CHUNK))


def lose_device(address):
    """Print what each socket sees. SIGUSR1 says the device went, or came."""
    signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGUSR1])
    listener = listening(address)
    idle, reading, writing = (connection(listener) for _ in range(3))
    acceptor = block("accept", listener.accept)
    threads = [block("recv", reading[0].recv, CHUNK),
               block("send", flood, writing[0])]
    pause("blocked")
    for thread in threads:
        thread.join()
    say("idle_recv", outcome(idle[0].recv, 1))
    say("idle_send", outcome(idle[1].send, b"!"))
    pause("holding")

    # The listener finds the new device in the background.
    while outcome(connected, address) != "success":
        time.sleep(0.1)
    acceptor.join()


if __name__ == "__main__":
    main(globals())
