# SPDX-License-Identifier: GPL-2.0
"""MPI jobs with a rank on each guest, started by their own runtimes."""

from proof import (MIB, either_policy, launcher, over_rdma, streamed,
                   with_programs)
from support.tools import SDPCTL
from workloads import (SOURCES, SSH_OPTIONS, build, mpj_ping_pong, name_hosts,
                       start_mpj, start_sshd, write)

# Each rank reaches its own host's daemon by loopback.
STRICT_RULES = """
use tcp server * 127.0.0.0/8:*
use tcp client * 127.0.0.0/8:*
use sdp server * *:*
use sdp client * *:*
"""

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
    run = f"env LIBSDP_CONFIG_FILE=/tmp/rules {SDPCTL} run"
    first, second = pair
    each_way = 4 * (2 * MIB - 1)
    name_hosts(pair)
    for guest in pair:
        write(guest, "/tmp/rules", STRICT_RULES if policy == "sdp" else "")
    with over_rdma(pair, policy, but=["policy" if policy == "sdp"
                                      else "loopback"]) as (_, remote):
        start_sshd(second, first, run)
        job = first.run(
            f"{run} mpirun.openmpi --allow-run-as-root "
            f"--host {first.address},{second.address} "
            f"--mca plm_rsh_args '{SSH_OPTIONS}' "
            f"--launch-agent '{run} orted' --mca pml ob1 --mca btl tcp,self "
            "--mca mpi_yield_when_idle 1 /usr/bin/python3 "
            f"{SOURCES}/exchange.py", timeout=300)
    assert job.stdout == f"{2 * each_way} bytes were right\n"
    assert min(streamed(remote, "rx"), streamed(remote, "tx")) > each_way
