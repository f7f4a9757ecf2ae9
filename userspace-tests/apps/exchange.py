# SPDX-License-Identifier: GPL-2.0
"""Two MPI ranks swap messages of 1 byte to 1 MiB, both at once."""

from random import Random

from mpi4py.MPI import COMM_WORLD as world

ROUNDS = 4


def message(rank, size):
    return Random(2 * size + rank).randbytes(size)


peer = 1 - world.rank
right = 0
for size in [1 << shift for shift in range(21)] * ROUNDS:
    received = bytearray(size)
    world.Sendrecv(message(world.rank, size), peer, recvbuf=received)
    if received == message(peer, size):
        right += size

total = world.allreduce(right)
if world.rank == 0:
    print(total, "bytes were right")
