# SPDX-License-Identifier: GPL-2.0
"""The guest's end of test_adapters.py: adapters.py FUNCTION ADDRESS PORT"""

import mmap
import os
import socket
from concurrent.futures import ThreadPoolExecutor

from peer import (await_answer, carry, connection, info, inside, listening,
                  main, say, sdp_socket)

PAGE = mmap.PAGESIZE
OFFSETS = 0, 16, PAGE - 1
SIZES = 16 * PAGE, 16 * PAGE + 1, 70000, 300 * PAGE - 16
MOST_CONNECTIONS = 400


def send_between(ends, source_offset, sink_offset, size):
    """The bytes around the sink's range must stay as they are."""
    data, around = os.urandom(size), os.urandom(size + 2 * PAGE)
    source, sink = (memoryview(mmap.mmap(-1, len(around), mmap.MAP_PRIVATE))
                    for _ in range(2))
    source[source_offset:][:size] = data
    sink[:] = around
    with ThreadPoolExecutor() as pool:
        pool.submit(ends[0].sendall, source[source_offset:][:size])
        ends[1].recv_into(sink[sink_offset:], size, socket.MSG_WAITALL)
    assert bytes(sink) == (around[:sink_offset] + data
                           + around[sink_offset + size:])


def send_unaligned(address):
    with listening(address) as listener:
        ends = connection(listener)
    for size in SIZES:
        for source_offset in OFFSETS:
            for sink_offset in OFFSETS:
                send_between(ends, source_offset, sink_offset, size)


def crowd(address):
    """Connect until that fails, and then send on all connections at once.

    Print their number, and what a `both` connection gets meanwhile.
    """
    connections = []
    with listening(address) as listener:
        try:
            while len(connections) < MOST_CONNECTIONS:
                connections.append(connection(listener))
        except OSError:
            pass
    with listening((address[0], 0), "both") as listener:
        lenient = connection(listener, "both")
    await_answer(lenient[0])
    carry(*lenient)
    with ThreadPoolExecutor(40) as pool:
        list(pool.map(lambda ends: send_between(ends, 16, 16, 64 * PAGE),
                      connections))
    say(len(connections), *info(lenient[0])[:2])


def send_with_tos(address, tos):
    """From the namespace host1 to host2, and back."""
    with inside("/run/netns/host2"):
        listener = listening(address, "both")
    with listener, inside("/run/netns/host1"), sdp_socket(address) as client:
        client.setsockopt(socket.SOL_IP, socket.IP_TOS, int(tos))
        client.connect(address)
        server = listener.accept()[0]
        carry(client, server, 20000)
        carry(server, client, 20000)
        assert info(client).rdma_tx == 20000


if __name__ == "__main__":
    main(globals())
