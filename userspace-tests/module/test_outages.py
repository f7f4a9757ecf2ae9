# SPDX-License-Identifier: GPL-2.0
"""A stream outlives its link, with the shipped sysctls, and in how long.

The hosts are namespaces of a guest that counts instructions for time.
"""

import json
import shlex

import pytest

from support.transfers import PYTHON, ask_at_once
from testbed.namespaces import NETEM

FIRST, SECOND = "ip netns exec host1", "ip netns exec host2"
NEAR, FAR = "198.51.100.1", "198.51.100.2"
SILENCE, FIREWALL, RETURN, CALL = 6, 20, 75, 0.25
# A strict end pauses for 5 s at most, and its try may take 7 s.
NEXT_TRY = 14
NO_RULES = f"{SECOND} nft delete table inet test"

pytestmark = pytest.mark.configs("newest-rxe", namespaces=True, icount=True)


def experiment(pair, *words):
    guest = pair[0].guest
    guest.run("modprobe -a nf_tables")
    seen = json.loads(guest.run(
        f"{PYTHON}/outages.py {shlex.join(map(str, words))}", 600).stdout)
    print(seen)
    assert not any(host.stats()["protocol_errors"] for host in pair)
    return seen


def suffer(pair, begin, seconds, end, address=None):
    """Return what a `both` and an `sdp` connection have seen."""
    seen = experiment(pair, "suffer", address or pair[1].address, begin,
                      seconds, end)
    lenient, strict = seen["both"], seen["sdp"]
    assert lenient["result"] == strict["result"] == "success"
    assert lenient["returns"] - lenient["resumes"] < RETURN
    assert strict["returns"] and not strict["tcp_bytes"]
    return lenient, strict


def causes(seen):
    return [cause for _, _, cause in seen["losses"]]


def loss(percent):
    return "\n".join(f"{host} tc qdisc change {NETEM} loss {percent}%"
                     for host in (FIRST, SECOND))


def drop(hook, match):
    return (f"{SECOND} nft 'add table inet test; add chain inet test rules "
            f"{{ type filter hook {hook} priority 0; }}; "
            f"add rule inet test rules {match} drop'")


def test_outage_of_two_minutes(pair):
    lenient, strict = suffer(pair, loss(100), 120, loss(0))
    assert causes(lenient)[0] == causes(strict)[0] == "silence"
    assert strict["resumes"] < NEXT_TRY


def test_roce_alone_is_lost(pair):
    lenient, strict = suffer(pair, drop("input", "udp dport 4791"), 20,
                             NO_RULES)
    assert lenient["longest_pause"] < SILENCE
    assert strict["longest_pause"] > 19 and strict["resumes"] < NEXT_TRY


def test_device_is_removed_and_added(pair):
    lenient, strict = suffer(
        pair, f"{SECOND} rdma link delete rxe2", 10,
        f"{SECOND} rdma link add rxe2 type rxe netdev eth0")
    assert lenient["longest_pause"] < CALL
    assert causes(lenient) == ["peer", "device"]
    assert strict["resumes"] < NEXT_TRY


def test_address_goes_and_returns(pair):
    change = f"{SECOND} ip address {{}} {pair[1].address}/24 dev eth0"
    _, strict = suffer(pair, change.format("delete"), 10, change.format("add"))
    assert strict["resumes"] < NEXT_TRY


@pytest.mark.slow
@pytest.mark.spoils_guest
def test_address_fails_over_to_another_device(pair):
    """As a bond's does. From a wire, rxe cannot receive on a bond's slave."""
    first, second = pair
    first.run(f"""ip link add switch up mtu 4200 type bridge
        for n in 0 1; do
            ip link add port$n up mtu 4200 master switch type veth \\
                peer slave$n mtu 4200 address 02:00:00:00:00:02 netns host2
        done
        ip address add {NEAR}/24 dev switch
        rdma link add rxe_switch type rxe netdev switch""")
    second.run(f"""for n in 0 1; do
            rdma link add rxe_slave$n type rxe netdev slave$n
        done
        ip link set slave0 up; ip address add {FAR}/24 dev slave0""")
    lenient, strict = suffer(pair, f"""{SECOND} ip -batch - <<END
        link set slave1 up
        address add {FAR}/24 dev slave1
        address delete {FAR}/24 dev slave0
        link set slave0 down\nEND""", 0, ":", FAR)
    assert causes(lenient)[1] == causes(strict)[1] == "device"
    assert max(lenient["longest_pause"], strict["longest_pause"]) < SILENCE


@pytest.mark.parametrize("hook", [
    "input", pytest.param("output", marks=pytest.mark.slow)])
def test_later_firewall_rule_stops_rdma(pair, hook):
    for seen in suffer(pair, drop(hook, "meta l4proto tcp"), 45, NO_RULES):
        assert seen["rdma_stops"] < FIREWALL
        assert seen["longest_pause"] > 45 - FIREWALL - 1


def test_changing_links_is_no_way_round_a_firewall(pair):
    """Each device's removal costs the connections their links."""
    churn = (f"for n in $(seq 8); do sleep 5; {SECOND} rdma link delete rxe2\n"
             f"{SECOND} rdma link add rxe2 type rxe netdev eth0; done")
    seen = experiment(pair, "suffer", pair[1].address,
                      f"{drop('input', 'meta l4proto tcp')}\n{churn}", 10,
                      NO_RULES)["sdp"]
    assert seen["result"] == "success" and seen["losses"][0][0] > 1
    # Time without a link does not count.
    assert seen["rdma_stops"] < 1.5 * FIREWALL


@pytest.mark.parametrize("policy", [
    "both", pytest.param("sdp", marks=pytest.mark.slow)])
def test_host_vanishes_after_an_offer(pair, policy):
    ask_at_once(*pair)
    for host in pair:
        host.set_sysctls({"net.sdp.zcopy_grace_ms": 10000,
                          "net.sdp.fallback_cache_ms": 60000})
    longest, stalled = experiment(pair, "vanish", pair[1].address, policy,
                                  loss(100), loss(0))
    assert longest < CALL and stalled == [1, 0, "stall"]
