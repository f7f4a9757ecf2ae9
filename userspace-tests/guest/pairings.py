# SPDX-License-Identifier: GPL-2.0
"""A connection for each pairing of policies, on IPv4 and on IPv6.

The policy "tcp" stands for a socket that is not the module's. The server has a
port for each policy, and returns each client's message. A `both` end sends
only once its link is attached or refused, so one of the two must ask at once.
"""

import argparse
import errno
import json
import os
import select
import socket
import threading

from peer import info, listening, outcome, pause, say, sdp_socket

POLICIES = ("tcp", "both", "sdp")
PAIRINGS = ("tcp-tcp", "both-both", "both-sdp", "sdp-both", "sdp-sdp")
LEVELS = {socket.AF_INET: socket.SOL_IP, socket.AF_INET6: socket.IPPROTO_IPV6}
SO_ORIGINAL_DST = 80
REPORT_BYTES = 200


def port_of(policy):
    return options.port + POLICIES.index(policy)


def await_answer(sock, policy):
    """Return early if the connection has ended."""
    hangup = select.poll()
    hangup.register(sock, select.POLLRDHUP)
    while (policy == "both" and info(sock).reason == "idle"
           and not hangup.poll(20)):
        pass


def receive(sock, size):
    data = b""
    while len(data) < size:
        more = sock.recv(size - len(data))
        if not more:
            raise OSError(errno.ENODATA, "end of file")
        data += more
    return data


def path_of(sock, policy, size):
    """Name the transport that brought all `size` bytes, or else the reason."""
    if policy == "tcp":
        return "tcp"
    seen = info(sock)
    if (seen.rdma_rx, seen.tcp_rx) == (size, 0):
        return seen.transport
    if (seen.transport, seen.rdma_rx, seen.rdma_tx) == ("tcp", 0, 0):
        return seen.reason if seen.tcp_rx == size else str(seen)
    return str(seen)


def original_destination(sock):
    raw = sock.getsockopt(LEVELS[sock.family], SO_ORIGINAL_DST, 28)
    address = raw[4:8] if sock.family == socket.AF_INET else raw[8:24]
    return (socket.inet_ntop(sock.family, address),
            int.from_bytes(raw[2:4], "big"))


def answer(sock, policy):
    with sock:
        message = receive(sock, options.size)
        await_answer(sock, policy)
        report = [path_of(sock, policy, options.size)]
        if options.original:
            report += original_destination(sock)
        say("served")
        sock.sendall(message + json.dumps(report).encode().ljust(REPORT_BYTES))
        # Until then the link stays, for the client to see.
        sock.recv(1)


def in_thread(function, *arguments):
    thread = threading.Thread(target=function, args=arguments, daemon=True)
    thread.start()
    return thread


def accept_all(listener, policy):
    while True:
        in_thread(outcome, answer, listener.accept()[0], policy)


def serve():
    for address in options.addresses:
        for policy in POLICIES:
            listener = listening((address, port_of(policy)), policy)
            in_thread(accept_all, listener, policy)
    pause("listening")


def bind():
    say(*(outcome(listening, (address, port_of(policy)), policy)
          for address in options.addresses for policy in POLICIES))


def exchange(sock, policy, address):
    """Return the path at this end, and the server's report."""
    message = os.urandom(options.size)
    if options.mark:
        sock.setsockopt(socket.SOL_SOCKET, socket.SO_MARK, options.mark)
    sock.setsockopt(socket.SOL_TCP, socket.TCP_USER_TIMEOUT, options.patience)
    sock.connect(address)
    await_answer(sock, policy)
    sock.sendall(message)
    reply = receive(sock, options.size + REPORT_BYTES)
    assert reply.startswith(message)
    return [path_of(sock, policy, len(reply)),
            *json.loads(reply[options.size:])]


def call():
    """Print each pairing's outcome at each address."""
    def call_one(host, pairing):
        client, server = pairing.split("-")
        address = host, port_of(server)
        try:
            with sdp_socket(address, client) as sock:
                results[host][pairing] = exchange(sock, client, address)
        except OSError as error:
            results[host][pairing] = [errno.errorcode[error.errno]]

    results = {host: {} for host in options.addresses}
    for thread in [in_thread(call_one, host, pairing) for host in results
                   for pairing in PAIRINGS]:
        thread.join()
    say(json.dumps(results))


parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("command", choices=("serve", "bind", "call"))
parser.add_argument("port", type=int, help="the first of three")
parser.add_argument("addresses", nargs="+")
parser.add_argument("--size", type=int, default=20000)
parser.add_argument("--mark", type=int, help="the clients' SO_MARK")
parser.add_argument("--patience", type=int, default=0, metavar="MS",
                    help="the clients' TCP_USER_TIMEOUT")
parser.add_argument("--original", action="store_true",
                    help="the server also reports SO_ORIGINAL_DST")
options = parser.parse_args()
globals()[options.command]()
