# SPDX-License-Identifier: GPL-2.0
"""MPI jobs with a rank on each guest, started by their own runtimes."""

from proof import MIB, RUN, over_rdma, with_programs
from workloads import (SOURCES, SSH_OPTIONS, build, mpj_ping_pong, name_hosts,
                       start_mpj, start_sshd)

pytestmark = with_programs
setup_module = build


def test_mpj_express(pair):
    # MPJ changes from eager sends to a rendezvous at 128 KiB.
    rounds, sizes = 3, (1, 4096, 100000, MIB)
    for guest in pair:
        guest.set_sysctl("net.sdp.zcopy_grace_ms", 10000)
    with over_rdma(pair) as (_, remote):
        start_mpj(pair, RUN)
        mpj_ping_pong(pair, RUN, rounds, sizes)
    assert min(remote.total("rx"), remote.total("tx")) > rounds * sum(sizes)
    # The start of each message travels in its advertisement, as a copy.
    assert min(remote.zcopy("rx"), remote.zcopy("tx")) > 0.9 * rounds * MIB


def test_open_mpi(pair):
    first, second = pair
    each_way = 2 * MIB - 1
    name_hosts(pair)
    # Each rank reaches its own host's daemon by loopback.
    with over_rdma(pair, but=["loopback", "tcp_peer"]) as (_, remote):
        start_sshd(second, first, RUN)
        job = first.run(
            f"{RUN} mpirun.openmpi --allow-run-as-root "
            f"--host {first.address},{second.address} "
            f"--mca plm_rsh_args '{SSH_OPTIONS}' "
            f"--launch-agent '{RUN} orted' --mca pml ob1 --mca btl tcp,self "
            "--mca mpi_yield_when_idle 1 /usr/bin/python3 "
            f"{SOURCES}/exchange.py", timeout=300)
    assert job.stdout == f"{2 * each_way} bytes were right\n"
    assert min(remote.total("rx"), remote.total("tx")) > each_way
