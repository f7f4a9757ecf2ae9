# SPDX-License-Identifier: GPL-2.0
"""The connection that the outsider would like to have. It runs in a guest.

connection.py server|client sdp|both ADDRESS PORT

The server echoes. The client prints the connection's name, which takes root,
and waits for SIGUSR1. It then checks echoes until enough has gone by RDMA.
"""

import os
import signal
import socket
import struct
import sys

AF_INET_SDP, SOL_SDP, SDP_POLICY, SDP_INFO = 27, 1025, 1, 2
POLICIES = ("sdp", "both")
TRANSPORT_TCP = 1
SYN_ACK = 0x12
CHUNK, RDMA_CHUNKS, CHUNKS_MAX = 1 << 16, 8, 2000


def serve(sock, address):
    sock.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
    sock.bind(address)
    sock.listen()
    print("listening", flush=True)
    child, _ = sock.accept()
    while data := child.recv(CHUNK, socket.MSG_WAITALL):
        child.sendall(data)


def connect(sock, address):
    """Return the ports and first sequence numbers, from the SYN-ACK."""
    with socket.socket(type=socket.SOCK_RAW, proto=socket.IPPROTO_TCP) as raw:
        sock.connect(address)
        while True:
            peer_port, port, seq, ack, flags = struct.unpack_from(
                ">HHIIxB", raw.recv(100), 20)
            if (peer_port, flags & SYN_ACK) == (address[1], SYN_ACK):
                return port, peer_port, ack, (seq + 1) % 2**32


def echo(sock):
    """Return whether a link is attached afterwards."""
    data = os.urandom(CHUNK)
    sock.sendall(data)
    assert sock.recv(CHUNK, socket.MSG_WAITALL) == data
    return sock.getsockopt(SOL_SDP, SDP_INFO, 2)[1] > TRANSPORT_TCP


def call(sock, address):
    signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGUSR1])
    name = connect(sock, address)
    echo(sock)
    print(*name, "connected", flush=True)
    signal.sigwait([signal.SIGUSR1])
    assert any(echo(sock) for _ in range(CHUNKS_MAX))
    assert all(echo(sock) for _ in range(RDMA_CHUNKS))
    sock.shutdown(socket.SHUT_WR)
    assert not sock.recv(1)


def main(role, policy, host, port):
    # Python takes the form of addresses from the family that it is told.
    sock = socket.socket(socket.AF_INET,
                         fileno=socket.socket(AF_INET_SDP).detach())
    sock.setsockopt(SOL_SDP, SDP_POLICY, POLICIES.index(policy))
    (serve if role == "server" else call)(sock, (host, int(port)))


if __name__ == "__main__":
    main(*sys.argv[1:])
