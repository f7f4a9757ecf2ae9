# SPDX-License-Identifier: GPL-2.0
"""Checked streams of equal sends: streams.py FUNCTION ADDRESS PORT SIZE ...

Each function is a whole experiment, since a guest's clock can jump while it
waits for the host. It prints what was counted once the connection was warm.
"""

import json
import random
import socket
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from peer import connected, count, inside, listening, main

SDP_ZCOPY_THRESH = 80
# Its period is no multiple of a send's size.
PERIOD = 65521
DATA = memoryview(random.Random(1).randbytes(PERIOD) * 40)
ADAPTER = Path("/sys/module/rdma_rxe/parameters")
COUNTERS = "bcopy_tx_bytes", "zcopy_read_tx_bytes", "zcopy_miss_slower"


def messages(size, number):
    for start in range(0, size * number, size):
        yield DATA[start % PERIOD:start % PERIOD + size]


def stream(source, sink, size, number):
    def receive():
        buffer = bytearray(size)
        for message in messages(size, number):
            assert sink.recv_into(buffer, size, socket.MSG_WAITALL) == size
            assert buffer == bytes(message)

    with ThreadPoolExecutor() as threads:
        receiving = threads.submit(receive)
        for message in messages(size, number):
            source.sendall(message)
        receiving.result()


def counted(read, function):
    function()
    before = read()
    function()
    return {name: value - before[name] for name, value in read().items()}


def over_wire(address, size, number, threshold, rcvbuf):
    """From this namespace to host2. Also print the memory held afterwards."""
    with inside("/run/netns/host2"):
        listener = listening(address)
    if int(rcvbuf):
        listener.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, int(rcvbuf))
    source, sink = connected(address), listener.accept()[0]
    if int(threshold) >= 0:
        source.setsockopt(socket.SOL_TCP, SDP_ZCOPY_THRESH, int(threshold))
    seen = counted(lambda: {name: count(name) for name in COUNTERS},
                   lambda: stream(source, sink, int(size), int(number)))
    seen["ring"] = most_posted(source, sink)
    time.sleep(20)
    seen["idle_ring"] = most_posted(source, sink)
    print(json.dumps(seen))


def most_posted(source, sink):
    """Return the credits that the sink announces with its next message."""
    trace = Path("/sys/kernel/tracing")
    switch = trace / "events/sdp/sdp_msg_tx/enable"
    (trace / "trace").write_text("")
    switch.write_text("1")
    stream(sink, source, 1, 1)
    switch.write_text("0")
    return max(int(word.removeprefix("bufs="))
               for word in (trace / "trace").read_text().split()
               if word.startswith("bufs="))


def on_adapter(address, size, number, *names):
    """Requests and replies. Print those counters of the emulated adapter."""
    listener = listening(address)
    ends = connected(address), listener.accept()[0]

    def converse():
        for _ in range(int(number)):
            stream(*ends, int(size), 1)
            stream(*reversed(ends), int(size), 1)

    print(json.dumps(counted(
        lambda: {**{name: int((ADAPTER / name).read_text()) for name in names},
                 **{name: count(name) for name in COUNTERS}}, converse)))


if __name__ == "__main__":
    main(globals())
