# SPDX-License-Identifier: GPL-2.0
"""Real programs run to a correct end while the RDMA device goes and returns.
"""

from contextlib import contextmanager

from proof import MIB, either_policy, launcher, random_file, with_programs
from workloads import (SOURCES, WEB_ROOT, mpirun, start_nginx, start_redis,
                       start_sshd_for_mpi)

pytestmark = [with_programs, either_policy]


@contextmanager
def interrupted(pair, policy):
    """The body starts the work, and ends it after pull() has returned."""
    victim = pair[0]

    def carried(since):
        counted = victim.stats() - since
        return counted.total("tx") + counted.total("rx")

    def pull():
        victim.wait_until(lambda: carried(before) > MIB, "RDMA to be in use")
        victim.remove_device()
        gone = victim.stats()
        if policy == "both":
            victim.wait_until(
                lambda: (victim.stats() - gone)["tcp_rx_bytes"]
                + (victim.stats() - gone)["tcp_tx_bytes"] > MIB / 4,
                "the work to go on by TCP")
        victim.add_device()
        victim.wait_until(lambda: (victim.stats() - before)["link_returns"]
                          and carried(gone) > MIB, "RDMA to be in use again")

    for guest in pair:
        guest.set_sysctls({"net.sdp.fallback_timeout_ms": 20000,
                           "net.sdp.fallback_cache_ms": 1000})
    before = victim.stats()
    yield pull
    counted = victim.stats() - before
    print({name: count for name, count in counted.items() if count})
    assert counted["link_loss_device"] and not counted["protocol_errors"]


def test_redis_with_replica(pair, policy):
    run = launcher(policy)
    primary, replica = pair
    cli = "redis-cli -e -s /tmp/redis.socket"
    for guest in pair:
        guest.run("rm -f /tmp/dump.rdb /tmp/stop")
        start_redis(guest, run, "--unixsocket /tmp/redis.socket "
                    "--enable-debug-command yes --repl-timeout 600 "
                    "--repl-diskless-sync-delay 0")
    replica.run(f"{cli} replicaof {primary.address} 6379")
    replica.wait_for(f"{cli} info | grep -q ^master_link_status:up")

    with interrupted(pair, policy) as pull:
        writer = primary.start(
            "until [ -e /tmp/stop ]; do head -c 200000 /dev/urandom |"
            f"{cli} -x rpush values; done")
        pull()
        primary.run(": >/tmp/stop")
        writer.wait()
        primary.wait_for(f"[ $({cli} wait 1 1000) = 1 ]")
        replica.wait_for(f"[ $({cli} llen values) = "
                         f"{writer.stdout.split()[-1]} ]")

    digests = {guest.run(f"{cli} debug digest").stdout for guest in pair}
    assert len(digests) == 1
    # Redis would mend a broken connection by itself, and must not have to.
    syncs = primary.run(f"{cli} info stats | grep ^sync_").stdout.split()
    assert syncs[:2] == ["sync_full:1", "sync_partial_ok:0"]


def test_nginx_download(pair, policy):
    run = launcher(policy)
    server, client = pair
    start_nginx(server, run)
    expected = random_file(server, f"{WEB_ROOT}/large", 48 * MIB)
    client.run("rm -f /tmp/stop")
    with interrupted(pair, policy) as pull:
        # The reader is slow until the device is back.
        download = client.start(
            f"{run} curl -fsS http://{server.address}/large | {{ "
            "until [ -e /tmp/stop ]; do head -c 100000; sleep 0.2; done; "
            "cat; } | md5sum")
        pull()
        client.run(": >/tmp/stop")
        assert download.wait().stdout == expected


def test_open_mpi(pair, policy):
    first = pair[0]
    first.run("rm -f /tmp/stop")
    run = start_sshd_for_mpi(pair, policy)
    with interrupted(pair, policy) as pull:
        job = mpirun(pair, run, f"{SOURCES}/exchange.py /tmp/stop")
        pull()
        first.run(": >/tmp/stop")
        assert job.wait(300).stdout.endswith(" bytes were right\n")
