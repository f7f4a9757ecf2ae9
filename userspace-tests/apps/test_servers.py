# SPDX-License-Identifier: GPL-2.0
"""Redis, nginx and PostgreSQL, each with its own clients."""

from proof import (MIB, digest, either_policy, launcher, over_rdma,
                   random_file, streamed, with_programs)
from workloads import (SOURCES, WEB_ROOT, create_database, postgres_client,
                       redis_benchmark, start_nginx, start_postgres,
                       start_redis, wrk)

pytestmark = [with_programs, either_policy]


def test_redis(pair, policy):
    run = launcher(policy)
    server, client = pair
    cli = f"{run} redis-cli -e -h {server.address}"
    server.run("rm -f /tmp/dump.rdb")
    value = random_file(client, "/tmp/value", MIB)
    requests, clients = 4000, 8

    with over_rdma(pair, policy, least_share=0.5) as (served, _):
        redis = start_redis(server, run)
        client.run(f"{cli} -x set large </tmp/value")
        rates = redis_benchmark(
            client, server, run,
            f"-n {requests} -c {clients} -d 1000 -t set,get,incr")
        assert list(rates) == ["SET", "GET", "INCR"]

        # The saving child closes its copies of the listeners and of this one.
        waiting = client.start(f"{cli} blpop queue 0")
        client.wait_for(f"{cli} info clients | grep -q ^blocked_clients:1")
        client.run(f"{cli} bgsave")
        redis.wait_for_output("Background saving terminated with success")
        client.run(f"{cli} rpush queue alive")
        assert waiting.wait().stdout.split() == ["queue", "alive"]

        redis.kill().wait(check=False)
        start_redis(server, run)
        assert digest(client, f"{cli} get large | head -c -1") == value
        assert client.run(f"{cli} get counter:__rand_int__"
                          ).stdout == f"{requests}\n"

    assert served["passive_opens"] > 3 * clients
    for direction in "rx", "tx":
        assert streamed(served, direction) > MIB + 1000 * requests


def test_nginx(pair, policy):
    run = launcher(policy)
    server, client = pair
    curl = f"{run} curl --fail --silent --show-error"
    page_size, connections = 30000, 8

    with over_rdma(pair, policy) as (served, _):
        start_nginx(server, run)
        large = random_file(server, f"{WEB_ROOT}/large", 16 * MIB)
        page = random_file(server, f"{WEB_ROOT}/page", page_size)
        for address in server.address, f"[{server.address6}]":
            assert digest(client, f"{curl} http://{address}/large") == large

        url = f"http://{server.address}/page"
        assert digest(client, f"{curl} {url} | tee /tmp/expected") == page
        server.run(": >/tmp/nginx.log")
        options = f"-t 2 -c {connections} -d 4s -s {SOURCES}/same-body.lua"
        kept = wrk(client, url, run, options)
    with over_rdma(pair, policy, least_share=0) as (brief, _):
        closed = wrk(client, url, run, f"{options} -H 'Connection: close'")

    assert min(kept, closed) > 0
    assert len(server.run("sort -u /tmp/nginx.log").stdout.split()) == 2
    assert served["passive_opens"] >= 2 + connections
    assert streamed(served, "tx") > 32 * MIB + kept * page_size
    assert streamed(brief, "tx") > closed * page_size
    # Under both, a connection that fetches one page is not worth a link.
    assert (brief["passive_opens"] >= closed if policy == "sdp"
            else brief["attaches"] == 0)


def test_postgresql(pair, policy):
    run = launcher(policy)
    server, client = pair
    pgbench, psql = (postgres_client(server, run, program)
                     for program in ("pgbench", "psql"))
    clients, transactions, accounts = 4, 25, 100000
    create_database(server)

    with over_rdma(pair, policy, least_share=0.5) as (served, _):
        start_postgres(server, run)
        client.run(f"{pgbench} --initialize")
        client.run(f"{pgbench} -c {clients} -j 2 -t {transactions}")
        rows = client.run(f"{psql} -At -c 'copy pgbench_accounts "
                          "(aid, abalance) to stdout' | cat").stdout.split()
        history = client.run(f"{psql} -At -c 'select count(*), sum(delta) "
                             "from pgbench_history'").stdout

    assert sorted(map(int, rows[::2])) == list(range(1, accounts + 1))
    assert history == f"{clients * transactions}|{sum(map(int, rows[1::2]))}\n"
    assert served["passive_opens"] >= clients + 2 + (policy == "sdp")
    assert min(streamed(served, "rx"), streamed(served, "tx")) > 7 * accounts
