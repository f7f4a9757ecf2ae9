# SPDX-License-Identifier: GPL-2.0
"""The guest's end of test_timeouts.py: timeouts.py FUNCTION ADDRESS ...

An instruction-counted clock leaps while the guest waits for the host. So each
function is a whole experiment, which reads no file and prints only at its end.
"""

import json
import os
import socket
import sys
import threading
import time

from peer import (await_answer, connection, count, info, inside, libc,
                  listening, outcome, sdp_socket, wait_until)

MCL_CURRENT = 1


def ms_since(start):
    return 1000 * (time.monotonic() - start)


def ms_until(condition):
    start = time.monotonic()
    wait_until(condition)
    return ms_since(start)


def carry(source, sink, size, delay=0):
    """The reader enters recv() `delay` seconds after the sender's send()."""
    data = os.urandom(size)
    sender = threading.Timer(max(-delay, 0), source.sendall, [data])
    sender.start()
    time.sleep(max(delay, 0))
    assert sink.recv(size, socket.MSG_WAITALL) == data
    sender.join()


def send(address, size, delay_ms, times):
    """Send once on each of so many connections."""
    with listening((address, 0)) as listener:
        for _ in range(int(times)):
            source, sink = connection(listener)
            with source, sink:
                carry(source, sink, int(size), int(delay_ms) / 1000)


def grow_busy(address, size, almost):
    """Follow a `both` connection that is one send short of busy, then busy.

    Return its paths, and how long its link stays attached and then free.
    """
    def after(sends):
        for _ in range(sends):
            carry(source, sink, int(size))
        time.sleep(0.1)
        return info(source)[:2]

    with listening((address, 0), "both") as listener:
        source, sink = connection(listener, "both")
    paths = [after(int(almost)), after(1)]
    carry(source, sink, 1000)
    attached = ms_until(lambda: info(source).transport == "tcp")
    free = ms_until(lambda: not count("host_links"))
    paths.append(after(1))
    return paths, info(sink)[2:], attached, free


def call(address, namespace, policy, *pauses):
    """Connect to a TCP server after each pause, and send it a message.

    Return each outcome or reason, the time until the message had arrived, and
    that until the outcome was known.
    """
    results = []
    with inside(namespace):
        listener = listening((address, 0), "tcp")
    for pause in pauses:
        time.sleep(float(pause))
        with sdp_socket((address, 0), policy) as sock:
            start = time.monotonic()
            result = outcome(sock.connect, listener.getsockname())
            if result != "success":
                return [(result, None, ms_since(start))]
            with listener.accept()[0] as sink:
                carry(sock, sink, 1000)
                arrived = ms_since(start)
                await_answer(sock)
                results.append((info(sock).reason, arrived, ms_since(start)))
    return results


if __name__ == "__main__":
    assert not libc.mlockall(MCL_CURRENT)
    print(json.dumps(globals()[sys.argv[1]](*sys.argv[2:])))
