# SPDX-License-Identifier: GPL-2.0
"""The limits of real adapters and fabrics, as far as they can be imitated.

The emulated adapter warns of a request that the real driver would get wrong,
and a warning fails the test.
"""

import json

import pytest

from support.transfers import (LARGE_SENDS, PEER, PORT, PYTHON, SMALL_SENDS,
                               ask_at_once, be_patient, call_command,
                               drop_links, serve, transfer,
                               transfer_both_kinds)
from testbed.infiniband import PARAMETERS

ADAPTERS = f"{PYTHON}/adapters.py"
# From enum rdma_driver_id.
DRIVERS = {"ocrdma": 7, "hns": 12}
BNXT_RE = 6
SWIOTLB = "/sys/kernel/debug/swiotlb"
# Half of the default pool, at 144 KiB for each end.
BOUNCING_CONNECTIONS = 113
PROGRAM_TOS, ADMIN_TOS = 0x20, 0x68

pytestmark = pytest.mark.configs("6.12-ib")
bouncing = pytest.mark.configs("6.12-ib", bounce=True)
both_modes = pytest.mark.parametrize("mode", ["read", "write"])


@pytest.fixture
def adapter(guest):
    """Call with a parameter and its value, to get a device that has it."""
    def plug(name, value):
        guest.remove_device()
        guest.run(f"echo {value} >{PARAMETERS}/{name}")
        guest.add_device()
        # The test bed replaces the device after each test.
        guest.run(f"echo 0 >{PARAMETERS}/{name}")
    return plug


def check_bcopy_alone(guest, mode):
    sent = transfer(guest, guest, SMALL_SENDS + LARGE_SENDS, mode)
    assert sent["bcopy_tx_bytes"] == sent.total("tx")
    assert not sent.losses()


@both_modes
def test_device_with_smaller_pages_gets_zcopy(guest, adapter, mode):
    """As irdma is to a kernel with 16 KiB pages."""
    adapter("page_sizes", 1024 | 2 << 20)
    sent = transfer_both_kinds(guest, guest, mode)
    assert sent["zcopy_miss_pin"] == sent.losses() == 0


def test_device_with_larger_pages_gets_bcopy(guest, adapter):
    adapter("page_sizes", 2 << 20)
    check_bcopy_alone(guest, "read")


@both_modes
@pytest.mark.parametrize("driver", DRIVERS)
def test_driver_without_usable_regions_gets_bcopy(guest, adapter, driver,
                                                  mode):
    adapter("driver_id", DRIVERS[driver])
    check_bcopy_alone(guest, mode)


@both_modes
def test_driver_that_cannot_send_inline(guest, adapter, mode):
    adapter("driver_id", BNXT_RE)
    assert not transfer_both_kinds(guest, guest, mode).losses()


def test_empty_writes_are_well_formed(guest):
    """One is posted to drain a free link, and one to flush a lost link."""
    events = "/sys/kernel/tracing/events/sdp/sdp_post_send"
    guest.run(f"echo >/sys/kernel/tracing/trace; echo 1 >{events}/enable")
    transfer(guest, guest, SMALL_SENDS)
    drop_links(guest)
    trace = guest.run(f"echo 0 >{events}/enable\n"
                      "cat /sys/kernel/tracing/trace").stdout
    assert " length=0 key=0x1 " in trace

    before = guest.stats()
    guest.start(f"{PEER} hold {guest.address} {PORT}").wait_for_output(
        "holding")
    guest.remove_device()
    guest.add_device()
    assert (guest.stats() - before).losses() == 2


@bouncing
@both_modes
def test_bounce_buffers_get_zcopy(guest, mode):
    guest.run(f"echo 0 >{SWIOTLB}/io_tlb_used_hiwater")
    sent = transfer_both_kinds(guest, guest, mode)
    assert sent["zcopy_miss_pin"] == sent.losses() == 0
    # Slots have 2 KiB, and a piece is mapped at both ends.
    assert int(guest.run(f"cat {SWIOTLB}/io_tlb_used_hiwater").stdout) > 1024


@bouncing
def test_bounce_buffers_at_any_alignment(guest):
    be_patient(guest)
    guest.set_sysctl("net.sdp.zcopy_grace_ms", 10000)
    before = guest.stats()
    guest.run(f"{ADAPTERS} send_unaligned {guest.address} {PORT}")
    moved = guest.stats() - before
    assert moved.zcopy("rx") > 0.99 * moved.total("rx")
    assert moved["zcopy_miss_pin"] == moved.losses() == 0


@bouncing
@pytest.mark.slow
def test_links_leave_bounce_buffers_to_others(guest):
    ask_at_once(guest)
    guest.run(f"echo 0 >{SWIOTLB}/io_tlb_used_hiwater")
    before = guest.stats()
    number, *lenient = guest.run(
        f"{ADAPTERS} crowd {guest.address} {PORT}", 600).stdout.split()
    moved = guest.stats() - before
    assert 0.9 * BOUNCING_CONNECTIONS < int(number) <= BOUNCING_CONNECTIONS
    assert lenient == ["tcp", "no_resources"]
    assert moved.total("rx") == int(number) * 256 * 1024
    assert moved["limit_refusals"] and not moved.losses()
    peak, slots = map(int, guest.run(
        f"cd {SWIOTLB}; cat io_tlb_used_hiwater io_tlb_nslabs").stdout.split())
    assert peak < 0.75 * slots

    drop_links(guest)
    assert not transfer_both_kinds(guest, guest)["zcopy_miss_pin"]


@pytest.mark.slow
def test_path_query_is_repeated(guest, change):
    """rdma_cm gives one up after ten tries, within 4 s."""
    drop_links(guest)
    be_patient(guest)
    serve(guest, PORT, policy="sdp")
    queries = guest.adapter_counters()["path_queries"]
    change(guest, f"echo 1 >{PARAMETERS}/sa_deaf",
           f"echo 0 >{PARAMETERS}/sa_deaf")
    call = guest.start(call_command(PORT, guest.address, policy="sdp"))
    guest.wait_for(f"[ $(cat {PARAMETERS}/path_queries) -gt {queries + 30} ]",
                   25)
    guest.run(f"echo 0 >{PARAMETERS}/sa_deaf")
    assert call.wait().stdout == "ib -\n"


@pytest.mark.slow
def test_silent_subnet_manager_is_a_timeout(guest, change):
    drop_links(guest)
    guest.set_sysctl("net.sdp.fallback_cache_ms", 60000)
    serve(guest, PORT, policy="sdp")
    change(guest, f"echo 1 >{PARAMETERS}/sa_deaf",
           f"echo 0 >{PARAMETERS}/sa_deaf")
    assert guest.run(call_command(PORT, guest.address, policy="sdp")
                     ).stdout == "ETIMEDOUT\n"


@pytest.mark.slow
def test_lost_dial_does_not_keep_a_host_on_tcp(guest):
    drop_links(guest)
    guest.set_sysctls({"net.sdp.attach_bytes": 0,
                       "net.sdp.fallback_timeout_ms": 500,
                       "net.sdp.fallback_cache_ms": 600000})
    serve(guest, PORT)
    call = call_command(PORT, guest.address)
    assert guest.run(f"""echo 1 >{PARAMETERS}/cm_deaf; {call}
        echo 0 >{PARAMETERS}/cm_deaf; {call}""").stdout.splitlines() == [
            "tcp timeout", "tcp cached"]
    be_patient(guest)
    guest.wait_for(f"{call} | grep -x 'ib -'", 30)


@pytest.mark.configs("newest-rxe", namespaces=True)
@pytest.mark.parametrize("port_tos, expected", [(0, PROGRAM_TOS),
                                                (ADMIN_TOS, ADMIN_TOS)])
@pytest.mark.slow
def test_program_cannot_leave_the_lossless_class(pair, change, port_tos,
                                                 expected):
    guest, server = pair[0].guest, pair[1]
    drop_links(*pair)
    be_patient(*pair)
    change(guest, f"""modprobe nf_tables
        mkdir -p /run/config; mount -t configfs none /run/config
        cd /run/config/rdma_cm; mkdir rxe1 rxe2
        echo {port_tos} | tee rxe?/ports/1/default_roce_tos""",
           """cd /run/config/rdma_cm
        echo 0 | tee rxe?/ports/1/default_roce_tos
        rmdir rxe1 rxe2; cd /; umount /run/config""")
    # The connection manager's own packets are shorter.
    data = "udp dport 4791 meta length gt 1000"
    change(server, f"""nft 'add table inet test
        add chain inet test rules {{ type filter hook input priority 0; }}
        add rule inet test rules {data} ip dscp {expected >> 2} counter accept
        add rule inet test rules {data} counter'""",
           "nft delete table inet test")
    guest.run(f"{ADAPTERS} send_with_tos {server.address} {PORT} "
              f"{PROGRAM_TOS}")
    rules = json.loads(server.run("nft -j list table inet test").stdout)
    right, wrong = [step["counter"]["bytes"] for item in rules["nftables"]
                    for step in item.get("rule", {}).get("expr", [])
                    if "counter" in step]
    assert right >= 16384 and not wrong
