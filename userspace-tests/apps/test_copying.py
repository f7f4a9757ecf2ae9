# SPDX-License-Identifier: GPL-2.0
"""Programs that move bulk data: iperf3, OpenSSH and socat."""

import json

from proof import MIB, RUN, digest, over_rdma, random_file, with_programs
from workloads import SSH_OPTIONS, start_sshd

SIZE = 4 * MIB
PORT = 5201

pytestmark = with_programs


def iperf3(pair, server_options, client_options):
    """Return the client's summary, and the server's counters."""
    server, client = pair
    with over_rdma(pair) as (served, _):
        job = server.start(f"{RUN} iperf3 --server --one-off {server_options}")
        server.wait_for_listener(PORT)
        report = client.run(f"{RUN} iperf3 --client {server.address} --json "
                            f"{client_options}").stdout
        job.wait()
    return json.loads(report)["end"], served


def test_iperf3_file(pair):
    server, client = pair
    sent = random_file(server, "/tmp/sent", SIZE)
    # A receiving server would drop what is in flight when the client is done.
    _, served = iperf3(pair, "--file /tmp/sent",
                       f"--reverse --bytes {SIZE} --file /tmp/received")
    assert digest(client, "cat /tmp/received") == sent
    assert served.total("tx") > SIZE


def test_iperf3_parallel_sendfile(pair):
    summary, served = iperf3(pair, "", "--time 3 --parallel 4 --zerocopy")
    assert served["passive_opens"] == 1 + 4
    assert all(stream["receiver"]["bytes"] for stream in summary["streams"])
    assert served.total("rx") > summary["sum_received"]["bytes"]


def test_openssh(pair):
    server, client = pair
    sent = random_file(client, "/tmp/sent", SIZE)
    scp = f"{RUN} scp {SSH_OPTIONS}"
    with over_rdma(pair) as (served, _):
        start_sshd(server, client, RUN)
        client.run(f"{scp} /tmp/sent {server.address}:/tmp/copy")
        assert client.run(f"{RUN} ssh {SSH_OPTIONS} {server.address} "
                          "'md5sum </tmp/copy'").stdout == sent
        client.run(f"{scp} {server.address}:/tmp/copy /tmp/back\n"
                   "cmp /tmp/sent /tmp/back")
    assert served["passive_opens"] == 3
    assert min(served.total("rx"), served.total("tx")) > SIZE


def test_socat_forks_and_half_closes(pair):
    server, client = pair
    sent = random_file(client, "/tmp/sent", SIZE)
    with over_rdma(pair) as (served, _):
        # The socket becomes md5sum's input and output.
        server.start(f"exec {RUN} socat TCP6-LISTEN:{PORT},reuseaddr,fork "
                     "EXEC:md5sum,nofork")
        server.wait_for_listener(PORT)
        for address in server.address, f"[{server.address6}]":
            assert client.run(f"{RUN} socat -t 60 - TCP:{address}:{PORT} "
                              "</tmp/sent").stdout == sent
    assert served["passive_opens"] == 2
    assert served.total("rx") == 2 * SIZE


def test_socat_gets_zcopy(pair):
    server, client = pair
    sent = random_file(client, "/tmp/sent", SIZE)
    socat = f"{RUN} socat -u -b {MIB}"
    server.set_sysctl("net.sdp.zcopy_grace_ms", 10000)
    with over_rdma(pair) as (served, _):
        job = server.start(f"{socat} TCP-LISTEN:{PORT},reuseaddr - | md5sum")
        server.wait_for_listener(PORT)
        client.run(f"{socat} /tmp/sent TCP:{server.address}:{PORT}")
        assert job.wait().stdout == sent
    assert served.total("rx") == SIZE
    assert served.zcopy("rx") > SIZE / 2
