# SPDX-License-Identifier: GPL-2.0
"""The guests' end of the module's tests: peer.py FUNCTION ADDRESS PORT ..."""

import errno
import hashlib
import os
import signal
import socket
import sys
import threading
import time

SDP_FAMILIES = {socket.AF_INET: 27, socket.AF_INET6: 28}
SOL_SDP, SDP_ZCOPY_MODE = 1025, 3
ZCOPY_MODES = {"read": 1, "write": 2}
CHUNK = 1 << 20
# accept4, sendto and recvfrom
BLOCKING_CALLS = ("288", "44", "45")


def say(*words):
    os.write(1, f"{' '.join(map(str, words))}\n".encode())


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


def receive(address, mode):
    """Print the length and digest of one connection's stream."""
    buffer = memoryview(bytearray(CHUNK))
    length, digest = 0, hashlib.md5()
    with listening(address) as listener:
        listener.setsockopt(SOL_SDP, SDP_ZCOPY_MODE, ZCOPY_MODES[mode])
        say("listening")
        with listener.accept()[0] as sock:
            sock.sendall(b"!")
            while count := sock.recv_into(buffer):
                digest.update(buffer[:count])
                length += count
    say(length, digest.hexdigest())


def send(address, *sizes):
    """Make a blocking send of each size, and print as receive() does."""
    pieces = [os.urandom(int(size)) for size in sizes]
    with connected(address) as sock:
        assert sock.recv(1) == b"!"
        for piece in pieces:
            sock.sendall(piece)
        sock.shutdown(socket.SHUT_WR)
        assert sock.recv(1) == b""
    say(sum(map(len, pieces)), hashlib.md5(b"".join(pieces)).hexdigest())


def connect(address):
    say(outcome(connected, address))


def hold(address):
    """Keep a listener and a connection with three of eight bytes unread."""
    listener = listening(address)
    client, server = connection(listener)
    client.sendall(b"12345678")
    assert server.recv(5) == b"12345"
    assert server.recv(3, socket.MSG_PEEK) == b"678"
    say(*(os.fstat(sock.fileno()).st_ino
          for sock in (listener, client, server)), client.getsockname()[1])
    say("holding")
    signal.pause()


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
    say("blocked")
    signal.sigwait([signal.SIGUSR1])
    for thread in threads:
        thread.join()
    say("idle_recv", outcome(idle[0].recv, 1))
    say("idle_send", outcome(idle[1].send, b"!"))
    say("holding")

    signal.sigwait([signal.SIGUSR1])
    # The listener finds the new device in the background.
    while outcome(connected, address) != "success":
        time.sleep(0.1)
    acceptor.join()


if __name__ == "__main__":
    function, host, port, *rest = sys.argv[1:]
    globals()[function]((host, int(port)), *rest)
