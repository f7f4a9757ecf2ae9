# SPDX-License-Identifier: GPL-2.0
"""The guests' end of test_limits.py: limits.py FUNCTION ADDRESS PORT ..."""

import os
import pathlib
import random
import select
import socket
import threading
import time

from peer import (await_answer, carry, connected, connection, count, info,
                  inside, listening, main, outcome, pause, say, sdp_socket)

SUBNETS = "/proc/sys/net/sdp/allowed_subnets"
MIB = 1 << 20
# Longer than any queue. Its period is no multiple of a buffer's size.
DATA = memoryview(random.Random(1).randbytes(65521) * 256)
# Below the threshold of ZCopy.
SMALL = 16000
CROWD = 12
# More than a receive queue holds at first.
LOWAT = 200_000


def fill(sock, sent=0):
    """Send until the socket takes no more. Return how much it has taken."""
    try:
        while True:
            assert sent < len(DATA)
            sent += sock.send(DATA[sent:sent + SMALL], socket.MSG_DONTWAIT)
    except BlockingIOError:
        return sent


def drain(sock, length):
    assert sock.recv(length, socket.MSG_WAITALL) == DATA[:length]


def try_subnets(_, *lists):
    """Print the outcome of each write, and the list that results."""
    for text in lists:
        with open(SUBNETS, "wb", buffering=0) as sysctl:
            result = outcome(sysctl.write, f"{text}\n".encode())
        with open(SUBNETS) as sysctl:
            say(result, *sysctl.read().split())


def hoard(address):
    """Take all the connections and buffers that can be had, then use them."""
    held = []
    with listening(address) as listener:
        while len(held) < 100:
            client = sdp_socket(address)
            refusal = outcome(client.connect, address)
            if refusal != "success":
                break
            held.append((client, listener.accept()[0]))
    filled = [(reader, fill(writer))
              for pair in held for reader, writer in (pair, pair[::-1])]
    pause(len(held), refusal, "holding")
    for reader, length in filled:
        drain(reader, length)
    say(sum(length for _, length in filled))


def crowd(address):
    """Fill more `both` connections than have links. Print their reasons."""
    held = []
    with listening(address, "both") as listener:
        for _ in range(CROWD):
            listener.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, SMALL)
            writer, reader = connection(listener, "both")
            writer.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, SMALL)
            await_answer(writer)
            held.append((writer, reader, info(writer).reason, fill(writer)))
    for writer, reader, reason, length in held:
        writer.shutdown(socket.SHUT_WR)
        assert read_to_the_end(reader) == (length, "eof")
        seen = info(reader)
        assert length == (seen.rdma_rx if reason == "-" else seen.tcp_rx)
        say(reason)


def stall(address):
    """Keep connections on which nobody reads, with all that they take."""
    with listening(address) as listener:
        pairs = [connection(listener) for _ in range(CROWD)]
    lengths = [0] * CROWD
    while select.select([], [writer for writer, _ in pairs], [], 0.5)[1]:
        lengths = [fill(writer, length)
                   for (writer, _), length in zip(pairs, lengths)]
    pause("holding")
    for (_, reader), length in zip(pairs, lengths):
        drain(reader, length)


def stream(address, streams):
    """Print the most that was pinned while large sends waited for readers."""
    with listening(address) as listener:
        pairs = [connection(listener) for _ in range(int(streams))]
    misses = count("zcopy_miss_memlock")
    threads = [threading.Thread(target=writer.sendall, args=[DATA[:2 * MIB]])
               for writer, _ in pairs]
    for thread in threads:
        thread.start()
    pinned = 0
    for _, reader in pairs:
        # Bytes on offer count as readable.
        select.select([reader], [], [])
        pinned = max(pinned, count("host_pinned_bytes"))
    for _, reader in pairs:
        drain(reader, 2 * MIB)
    say(pinned, count("zcopy_miss_memlock") - misses)


def read_to_the_end(sock):
    """Return how much came, and what ended it."""
    length = 0
    try:
        while data := sock.recv(SMALL):
            assert data == DATA[length:length + len(data)]
            length += len(data)
    except ConnectionResetError:
        return length, "reset"
    return length, "eof"


def abandon(address):
    """Close two sockets that cannot finish. Print what their readers get."""
    with listening(address) as listener:
        listener.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, SMALL)
        pairs = [connection(listener) for _ in range(2)]
    lengths = []
    for writer, _ in pairs:
        lengths.append(fill(writer))
        writer.close()

    hangup = select.poll()
    hangup.register(pairs[1][1], 0)
    hangup.poll()
    say(count("host_orphans"))
    for (_, reader), sent in zip(pairs, lengths):
        length, end = read_to_the_end(reader)
        say("all" if length == sent else "part", end)


def abandon_lenient(address):
    """Close a `both` socket that is full. Print what its reader gets."""
    with listening(address, "both") as listener:
        listener.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, SMALL)
        writer, reader = connection(listener, "both")
    await_answer(writer)
    sent = 0
    while select.select([], [writer], [], 0.5)[1]:
        sent = fill(writer, sent)
    writer.close()
    # That is longer than a strict orphan is given.
    time.sleep(2)
    say(count("host_orphans"))
    length, end = read_to_the_end(reader)
    seen = info(reader)
    say("all" if length == sent else "part", end,
        seen.rdma_rx > 0, seen.tcp_rx > 0)


def leave_orphans(address):
    """Exit with a full socket of each policy, for read_late()."""
    writers = [connected(address, policy) for policy in ("sdp", "both")]
    await_answer(*writers)
    lengths = [0, 0]
    while select.select([], writers, [], 0.5)[1]:
        lengths = list(map(fill, writers, lengths))
    say(*lengths)


def read_late(address):
    with listening(address, "both") as listener:
        listener.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, SMALL)
        say("listening")
        readers = [listener.accept()[0] for _ in range(2)]
    pause("accepted")
    for reader in readers:
        say(*read_to_the_end(reader))


def come_after_silent_clients(address, namespace):
    """Plain TCP clients, whose host ignores RDMA, come first."""
    listener = listening(address)
    with inside(namespace):
        silent = [sdp_socket(address, "tcp") for _ in range(CROWD)]
    for sock in silent:
        sock.connect(address)
    kept = int(pathlib.Path("/proc/sys/net/sdp/max_half_open").read_text())
    say(*{outcome(sock.recv, 1) for sock in silent[:-kept]})
    assert not select.select(silent[-kept:], [], [], 0)[0]
    say(count("host_half_open"))
    client, server = connection(listener)
    carry(client, server)
    say(info(server).transport)


def hold_full_clients(address):
    clients = [connected(address) for _ in range(4)]
    pause(sum(map(fill, clients)), "holding")


def stall_in_cgroup(address, cgroup, policy, rcvbuf):
    """A child in the cgroup reads many connections late. Print its status."""
    listener, (filled, tell) = listening(address, policy), os.pipe()
    if not os.fork():
        pathlib.Path(cgroup, "cgroup.procs").write_text("0")
        clients = [connected(address, policy) for _ in range(40)]
        os.read(filled, 1)
        for client in clients:
            if rcvbuf == "locked":
                client.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, MIB)
            elif client is clients[-1]:
                # By now the cgroup is nearly full.
                client.setsockopt(socket.SOL_SOCKET, socket.SO_RCVLOWAT, LOWAT)
                assert client.recv(LOWAT, socket.MSG_PEEK) == DATA[:LOWAT]
            assert read_to_the_end(client)[1] == "eof"
        os._exit(0)

    servers = [listener.accept()[0] for _ in range(40)]
    sent = [0] * len(servers)
    for _ in range(3):
        sent = list(map(fill, servers, sent))
        time.sleep(0.5)
    os.write(tell, b"x")
    # Each is busy in its turn, and so would get a link with a full ring.
    for server, done in zip(servers, sent):
        server.sendall(DATA[done:done + MIB])
        server.shutdown(socket.SHUT_WR)
    say(os.wait()[1])


def send_in_full_cgroup(address, cgroup):
    """Send from a cgroup that has room for BCopy, but not for a piece."""
    cgroup = pathlib.Path(cgroup)
    with listening(address) as listener:
        (cgroup / "cgroup.procs").write_text("0")
        writer, reader = connection(listener)
    writer.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, SMALL)
    thread = threading.Thread(target=lambda: say(*read_to_the_end(reader)))
    thread.start()
    used = int((cgroup / "memory.current").read_text())
    (cgroup / "memory.max").write_text(str(used + 3 * MIB // 8))
    writer.sendall(DATA[:4 * MIB])
    writer.shutdown(socket.SHUT_WR)
    thread.join()
    (cgroup / "memory.max").write_text("max")


if __name__ == "__main__":
    main(globals())
