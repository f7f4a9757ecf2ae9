# SPDX-License-Identifier: GPL-2.0
"""As a routing daemon, which knows nothing of SDP: keys.py KIND ADDRESS PORT

It prints each end's policy, transport and reason, after a checked transfer.
"""

import socket
import struct

from peer import SDP_POLICY, SOL_SDP, await_answer, carry, info, main, say

TCP_MD5SIG, TCP_AO_ADD_KEY = 14, 38
KEY = b"a key for the tests"


def check(address, option, layout, *fields):
    def keyed():
        sock = socket.socket()
        sock.setsockopt(socket.SOL_TCP, option, struct.pack(
            f"HH4s120x{layout}80s", socket.AF_INET, 0,
            socket.inet_aton(address[0]), *fields, KEY))
        return sock

    listener, client = keyed(), keyed()
    listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
    listener.bind(address)
    listener.listen()
    stranger = socket.socket()
    stranger.settimeout(0.5)
    assert stranger.connect_ex(address)

    client.connect(address)
    server = listener.accept()[0]
    for _ in range(100):
        carry(client, server)
    await_answer(client, server)
    for sock in client, server:
        say(sock.getsockopt(SOL_SDP, SDP_POLICY), *info(sock)[:4])


def md5(address):
    check(address, TCP_MD5SIG, "2xH4x", len(KEY))


def ao(address):
    check(address, TCP_AO_ADD_KEY, "64s10x6B", b"hmac(sha1)", 32, 1, 1, 12, 0,
          len(KEY))


main(globals())
