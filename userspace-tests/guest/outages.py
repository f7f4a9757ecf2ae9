# SPDX-License-Identifier: GPL-2.0
"""The guest's end of test_outages.py: outages.py FUNCTION ADDRESS ...

Its connections run from the namespace host1 to host2. As in timeouts.py, each
function is a whole experiment.
"""

import json
import os
import select
import socket
import subprocess
import sys
import threading
import time

from peer import (await_answer, carry, connected, info, inside, libc,
                  listening, losses, outcome, wait_until)

MCL_CURRENT = 1
SIZES = 100, 40000
GAP = 0.25
# For TCP's longest wait between resends, and then the return to RDMA.
PATIENCE = 240


def shell(commands):
    subprocess.run(["sh", "-ec", commands], check=True)


def join(address, policy):
    with inside("/run/netns/host2"):
        listener = listening((address, 0), policy)
    with listener, inside("/run/netns/host1"):
        return connected(listener.getsockname(), policy), listener.accept()[0]


class Conversation:
    """Checked echoes, and the times at which they came, and came by RDMA."""

    def __init__(self, address, policy):
        self.ends = join(address, policy)
        self.echoes, self.by_rdma = [], []
        self.going = True
        self.result = "unfinished"
        self.threads = [threading.Thread(target=function, daemon=True)
                        for function in (self.talk, self.echo)]
        for thread in self.threads:
            thread.start()

    def echo(self):
        while data := self.ends[1].recv(max(SIZES)):
            self.ends[1].sendall(data)

    def ask(self):
        sock = self.ends[0]
        while self.going:
            before = info(sock)
            for data in map(os.urandom, SIZES):
                sock.sendall(data)
                assert sock.recv(len(data), socket.MSG_WAITALL) == data
            self.echoes.append(time.monotonic())
            if info(sock).rdma_rx - before.rdma_rx == sum(SIZES):
                self.by_rdma.append(self.echoes[-1])
            time.sleep(GAP)
        sock.shutdown(socket.SHUT_WR)

    def talk(self):
        self.result = outcome(self.ask)

    def on_rdma_since(self, when):
        return self.by_rdma and self.by_rdma[-1] > when

    def report(self, begun, ended):
        def first(times):
            return min((at - ended for at in times if at > ended),
                       default=None)

        self.going = False
        for thread in self.threads:
            thread.join(PATIENCE)
        return {
            "result": self.result,
            "longest_pause": max(later - earlier - GAP for earlier, later
                                 in zip(self.echoes, self.echoes[1:])),
            "rdma_stops": max(at for at in self.by_rdma if at < ended) - begun,
            "resumes": first(self.echoes),
            "returns": first(self.by_rdma),
            "tcp_bytes": sum(info(sock).tcp_tx for sock in self.ends),
            "losses": [losses(sock) for sock in self.ends]}


def suffer(address, begin, seconds, end):
    """Run the commands `begin` and `end` under a connection of each policy."""
    talks = {policy: Conversation(address, policy)
             for policy in ("both", "sdp")}

    def all_on_rdma():
        start = time.monotonic()
        wait_until(lambda: time.monotonic() > start + PATIENCE or all(
            talk.on_rdma_since(start) for talk in talks.values()))

    all_on_rdma()
    begun = time.monotonic()
    shell(begin)
    time.sleep(float(seconds))
    ended = time.monotonic()
    shell(end)
    all_on_rdma()
    return {policy: talk.report(begun, ended)
            for policy, talk in talks.items()}


def vanish(address, policy, begin, end):
    """Return the longest recv() that may not block, just after an offer."""
    source, sink = join(address, policy)
    await_answer(source, sink)
    carry(source, sink)
    data, buffer = os.urandom(1 << 20), bytearray(1 << 20)
    got, longest = 0, 0
    time.sleep(GAP)
    threading.Thread(target=source.sendall, args=[data], daemon=True).start()
    select.select([sink], [], [])
    shell(begin)
    for _ in range(20):
        start = time.monotonic()
        try:
            got += sink.recv_into(memoryview(buffer)[got:], 0,
                                  socket.MSG_DONTWAIT)
        except BlockingIOError:
            pass
        longest = max(longest, time.monotonic() - start)
        time.sleep(GAP)
    stalled = losses(sink)
    shell(end)
    sink.recv_into(memoryview(buffer)[got:], 0, socket.MSG_WAITALL)
    assert buffer == data
    return longest, stalled


if __name__ == "__main__":
    # Nothing that an experiment runs may have to come from the host's disk.
    shell("exec >/dev/null; ip netns exec host1 tc qdisc; nft list ruleset\n"
          "rdma link; ip address")
    assert not libc.mlockall(MCL_CURRENT)
    print(json.dumps(globals()[sys.argv[1]](*sys.argv[2:])))
