# SPDX-License-Identifier: GPL-2.0
"""The guest's end of test_timeouts.py: timeouts.py FUNCTION ADDRESS ...

An instruction-counted clock leaps while the guest waits for the host. So each
function is a whole experiment, which reads no file and prints only at its end.
"""

import ctypes
import errno
import json
import os
import socket
import sys
import threading
import time

import peer

SOL_SDP, SDP_POLICY, SDP_POLICY_BOTH = 1025, 1, 1
MCL_CURRENT, CLONE_NEWNET = 1, 0x40000000

libc = ctypes.CDLL(None)


def sdp_socket(both=False):
    sock = peer.sdp_socket(("0.0.0.0", 0))
    if both:
        sock.setsockopt(SOL_SDP, SDP_POLICY, SDP_POLICY_BOTH)
    return sock


def listen(sock, address):
    sock.bind((address, 0))
    sock.listen()
    return sock


def carry(source, sink, size, delay=0):
    """The reader enters recv() `delay` seconds after the sender's send()."""
    data = os.urandom(size)
    sender = threading.Timer(max(-delay, 0), source.sendall, [data])
    sender.start()
    time.sleep(max(delay, 0))
    assert sink.recv(size, socket.MSG_WAITALL) == data
    sender.join()


def send(address, size, delay_ms, count):
    """Send once on each of `count` connections of policy `both`."""
    with listen(sdp_socket(both=True), address) as listener:
        for _ in range(int(count)):
            with sdp_socket(both=True) as source:
                source.connect(listener.getsockname())
                with listener.accept()[0] as sink:
                    carry(source, sink, int(size), int(delay_ms) / 1000)


def tcp_listener_in(namespace, address):
    with open("/proc/self/ns/net") as home, open(namespace) as away:
        assert not libc.setns(away.fileno(), CLONE_NEWNET)
        listener = listen(socket.socket(), address)
        assert not libc.setns(home.fileno(), CLONE_NEWNET)
    return listener


def call(address, namespace, policy, *pauses):
    """Connect to a TCP server after each pause. Return outcomes and times."""
    results = []
    with tcp_listener_in(namespace, address) as listener:
        for pause in pauses:
            time.sleep(float(pause))
            with sdp_socket(both=policy == "both") as sock:
                start = time.monotonic()
                error = sock.connect_ex(listener.getsockname())
                results.append((errno.errorcode.get(error, "success"),
                                1000 * (time.monotonic() - start)))
                if not error:
                    with listener.accept()[0] as sink:
                        carry(sock, sink, 1000)
    return results


if __name__ == "__main__":
    assert not libc.mlockall(MCL_CURRENT)
    print(json.dumps(globals()[sys.argv[1]](*sys.argv[2:])))
