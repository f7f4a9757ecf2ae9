# SPDX-License-Identifier: GPL-2.0
"""Streams of one letter, in which any other byte stands out.

letters.py send|receive ADDRESS PORT LETTER
"""

import socket
import sys

from peer import (SDP_ZCOPY_MODE, SOL_SDP, ZCOPY_MODES, connected, listening,
                  say)

# Inline, short, buffered and ZCopy sends, none of which fills its last word.
SIZES = (1, 3, 49, 201, 4099, 20001, 70001, 131075, 7)


def receive(address, letter):
    with listening(address) as listener:
        say("listening")
        for mode in ZCOPY_MODES.values():
            with listener.accept()[0] as sock:
                sock.setsockopt(SOL_SDP, SDP_ZCOPY_MODE, mode)
                for size in SIZES:
                    sock.sendall(letter)
                    assert sock.recv(size, socket.MSG_WAITALL) == letter * size


def send(address, letter):
    for _ in ZCOPY_MODES:
        with connected(address) as sock:
            for size in SIZES:
                assert sock.recv(1) == letter
                sock.sendall(letter * size)
            assert sock.recv(1) == b""


if __name__ == "__main__":
    function, host, port, text = sys.argv[1:]
    globals()[function]((host, int(port)), text.encode())
