# SPDX-License-Identifier: GPL-2.0
"""Two MPI ranks swap messages of 1 byte to 1 MiB, both at once.

With an argument, they go on until the first rank finds a file of that name.
"""

import os
import sys
from random import Random

from mpi4py.MPI import COMM_WORLD as world

ROUNDS = 4


def message(rank, size):
    return Random(2 * size + rank).randbytes(size)


def goes_on(rounds):
    return rounds < ROUNDS or not all(map(os.path.exists, sys.argv[1:]))


peer = 1 - world.rank
right = rounds = 0
while world.bcast(goes_on(rounds)):
    rounds += 1
    for size in (1 << shift for shift in range(21)):
        received = bytearray(size)
        world.Sendrecv(message(world.rank, size), peer, recvbuf=received)
        if received != message(peer, size):
            world.Abort(1)
        right += size

total = world.allreduce(right)
if world.rank == 0:
    print(total, "bytes were right")
