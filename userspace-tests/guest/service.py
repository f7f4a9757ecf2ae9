# SPDX-License-Identifier: GPL-2.0
"""A TCP service that echoes, and keeps calling its like on another host.

service.py PEER PORT

It prints a line for each call. SIGTERM ends it after the calls in progress.
Once a server has greeted, any error or wrong byte ends it with status 1.
"""

import os
import select
import signal
import socket
import sys
import threading
import time

GREETING = b"!"
# Together they are enough to be given a link, and to use it.
BLOCK, ROUNDS = 1 << 16, 16

stopping = threading.Event()


def say(word):
    os.write(1, f"{word}\n".encode())


def fail(arguments):
    sys.__excepthook__(*arguments[:3])
    os._exit(1)


def receive(sock):
    block = b""
    while len(block) < BLOCK:
        part = sock.recv(BLOCK - len(block))
        assert part, "the stream was cut short"
        block += part
    return block


def serve(listener):
    with listener:
        while not stopping.is_set():
            if not select.select([listener], [], [], 0.1)[0]:
                continue
            with listener.accept()[0] as sock:
                sock.sendall(GREETING)
                for _ in range(ROUNDS):
                    sock.sendall(receive(sock))
                assert not sock.recv(1)


def is_greeted(sock, address):
    """A server that restarts refuses calls, and drops those in its queue."""
    try:
        sock.connect(address)
        return sock.recv(1) == GREETING
    except ConnectionError:
        return False


def call(address):
    while not stopping.is_set():
        with socket.socket() as sock:
            if is_greeted(sock, address):
                for _ in range(ROUNDS):
                    block = os.urandom(BLOCK)
                    sock.sendall(block)
                    assert receive(sock) == block, "the bytes differ"
                say("echoed")
            else:
                say("unanswered")
        time.sleep(0.05)


def main(peer, port):
    threading.excepthook = fail
    signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGTERM])
    listener = socket.create_server(("", int(port)))
    threading.Thread(target=serve, args=[listener]).start()
    threading.Thread(target=call, args=[(peer, int(port))]).start()
    say("listening")
    signal.sigwait([signal.SIGTERM])
    stopping.set()


main(*sys.argv[1:])
