# SPDX-License-Identifier: GPL-2.0
"""MPI jobs with a rank on each guest, started by their own runtimes."""

from proof import (MIB, either_policy, launcher, over_rdma, streamed,
                   with_programs)
from workloads import (SOURCES, build, mpirun, mpj_ping_pong, start_mpj,
                       start_sshd_for_mpi)

pytestmark = [with_programs, either_policy]
setup_module = build


def test_mpj_express(pair, policy):
    run = launcher(policy)
    # MPJ changes from eager sends to a rendezvous at 128 KiB.
    rounds, sizes = 8, (1, 4096, 100000, MIB)
    for guest in pair:
        guest.set_sysctl("net.sdp.zcopy_grace_ms", 10000)
    with over_rdma(pair, policy) as (_, remote):
        start_mpj(pair, run)
        mpj_ping_pong(pair, run, rounds, sizes)
    for direction in "rx", "tx":
        assert streamed(remote, direction) > rounds * sum(sizes)
        # The start of each message travels in its advertisement, as a copy.
        # Under both, the first large one may not have the link yet.
        assert remote.zcopy(direction) > 0.9 * MIB * (
            rounds - (policy == "both"))


def test_open_mpi(pair, policy):
    each_way = 4 * (2 * MIB - 1)
    with over_rdma(pair, policy, but=["policy" if policy == "sdp"
                                      else "loopback"]) as (_, remote):
        run = start_sshd_for_mpi(pair, policy)
        job = mpirun(pair, run, f"{SOURCES}/exchange.py").wait(300)
    assert job.stdout == f"{2 * each_way} bytes were right\n"
    assert min(streamed(remote, "rx"), streamed(remote, "tx")) > each_way
