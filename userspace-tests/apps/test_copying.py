# SPDX-License-Identifier: GPL-2.0
"""Programs that move bulk data: iperf3, OpenSSH and socat."""

import json

from proof import (MIB, either_policy, launcher, over_rdma, random_file,
                   streamed, with_programs)
from workloads import SSH_OPTIONS, start_sshd

SIZE = 16 * MIB
PORT = 5201

pytestmark = [with_programs, either_policy]


def iperf3(pair, policy, options):
    """Return the client's summary, and the server's counters."""
    run = launcher(policy)
    server, client = pair
    with over_rdma(pair, policy) as (served, _):
        job = server.start(f"{run} iperf3 --server --one-off")
        server.wait_for_listener(PORT)
        report = client.run(f"{run} iperf3 --client {server.address} --json "
                            f"{options}").stdout
        job.wait()
    return json.loads(report)["end"], served


def test_iperf3_reverse(pair, policy):
    """Not with --file, which garbles a file after a short write on TCP too."""
    summary, served = iperf3(pair, policy, f"--reverse --bytes {SIZE}")
    assert summary["sum_received"]["bytes"] >= SIZE
    assert streamed(served, "tx") > SIZE


def test_iperf3_parallel_sendfile(pair, policy):
    summary, served = iperf3(pair, policy, "--time 3 --parallel 4 --zerocopy")
    # The control connection is never busy.
    assert served["passive_opens"] == 4 + (policy == "sdp")
    assert all(stream["receiver"]["bytes"] for stream in summary["streams"])
    assert streamed(served, "rx") > summary["sum_received"]["bytes"]


def test_openssh(pair, policy):
    run = launcher(policy)
    server, client = pair
    sent = random_file(client, "/tmp/sent", SIZE)
    scp = f"{run} scp {SSH_OPTIONS}"
    with over_rdma(pair, policy) as (served, _):
        start_sshd(server, client, run)
        client.run(f"{scp} /tmp/sent {server.address}:/tmp/copy")
        assert client.run(f"{run} ssh {SSH_OPTIONS} {server.address} "
                          "'md5sum </tmp/copy'").stdout == sent
        client.run(f"{scp} {server.address}:/tmp/copy /tmp/back\n"
                   "cmp /tmp/sent /tmp/back")
    assert served["passive_opens"] >= 2 + (policy == "sdp")
    assert min(streamed(served, "rx"), streamed(served, "tx")) > SIZE


def test_socat_forks_and_half_closes(pair, policy):
    run = launcher(policy)
    server, client = pair
    sent = random_file(client, "/tmp/sent", SIZE)
    with over_rdma(pair, policy) as (served, _):
        # The socket becomes md5sum's input and output.
        server.start(f"exec {run} socat TCP6-LISTEN:{PORT},reuseaddr,fork "
                     "EXEC:md5sum,nofork")
        server.wait_for_listener(PORT)
        for address in server.address, f"[{server.address6}]":
            assert client.run(f"{run} socat -t 60 - TCP:{address}:{PORT} "
                              "</tmp/sent").stdout == sent
    assert served["passive_opens"] == 2
    assert streamed(served, "rx") == 2 * SIZE


def test_socat_gets_zcopy(pair, policy):
    run = launcher(policy)
    server, client = pair
    sent = random_file(client, "/tmp/sent", SIZE)
    socat = f"{run} socat -u -b {MIB}"
    server.set_sysctl("net.sdp.zcopy_grace_ms", 10000)
    with over_rdma(pair, policy) as (served, _):
        job = server.start(f"{socat} TCP-LISTEN:{PORT},reuseaddr - | md5sum")
        server.wait_for_listener(PORT)
        client.run(f"{socat} /tmp/sent TCP:{server.address}:{PORT}")
        assert job.wait().stdout == sent
    assert streamed(served, "rx") == SIZE
    assert served.zcopy("rx") > SIZE / 2
