# SPDX-License-Identifier: GPL-2.0
"""What an administrator sees: sysctls and /proc."""

import pytest

from testbed.guest import Counters
from support.transfers import PEER, PORT, transfer

pytestmark = pytest.mark.configs("6.1-rxe")

NEVER_VALID = ("-1", "many", "4096x", str(1 << 40))
# name: (default, another good value, bad values)
SYSCTLS = {
    "zcopy_threshold": (32768, 4096, ("1", "4095")),
    "zcopy_adaptive": (1, 0, ("-1", "2")),
    "zcopy_grace_ms": (20, 10000, ("0", "10001")),
    "read_wait_ms": (100, 0, ("10001",)),
    "connect_timeout_ms": (7000, 3000, ()),
    "fallback_timeout_ms": (500, 3000, ()),
    "fallback_cache_ms": (60000, 0, ()),
    "attach_bytes": (262144, 0, ()),
    "attach_calls": (64, 0, ()),
    "idle_ms": (10000, 1, ("0", "86400001")),
    "keep_ms": (20000, 0, ("86400001",)),
    "service_port": (1021, 1023, ("0", "1024")),
    "iwarp": (0, 1, ("2",)),
}
NOBODY = "65534"


@pytest.mark.parametrize("name", SYSCTLS)
def test_bad_sysctl_value_changes_nothing(guest, name):
    _, good, bad = SYSCTLS[name]
    guest.set_sysctl(f"net.sdp.{name}", good)
    path = f"/proc/sys/net/sdp/{name}"
    values = bad + NEVER_VALID
    result = guest.run("\n".join(f"/bin/echo {value} >{path} || cat {path}"
                                 for value in values))
    assert result.stderr.count("Invalid argument") == len(values)
    assert result.stdout == f"{good}\n" * len(values)


@pytest.mark.parametrize("name", SYSCTLS)
def test_sysctl_is_per_namespace(guest, name):
    default, good, _ = SYSCTLS[name]
    path = f"/proc/sys/net/sdp/{name}"
    guest.set_sysctl(f"net.sdp.{name}", default)
    seen = guest.run(f"unshare --net sh -ec 'cat {path}; echo {good} >{path}; "
                     f"cat {path}'; cat {path}").stdout
    assert list(map(int, seen.split())) == [default, good, default]


def test_sockets_and_counters_are_per_namespace(guest):
    guest.start(f"{PEER} hold {guest.address} {PORT}").wait_for_output(
        "holding")
    inside = guest.run("unshare --net cat /proc/net/sdp").stdout
    assert len(inside.splitlines()) == 1
    counters = Counters.parse(
        guest.run("unshare --net cat /proc/net/sdpstats").stdout)
    assert counters == {name: 0 for name in guest.stats()
                        if not name.startswith("host_")}


@pytest.mark.configs("6.1-rxe", "debug-siw")
def test_socket_table(guest):
    program = guest.start(f"{PEER} hold {guest.address} {PORT}", user=True)
    *inodes, client_port, _ = program.wait_for_output("holding").stdout.split()
    table = {row["inode"]: row for row in guest.sockets()}
    listener, client, server = (table[inode] for inode in inodes)

    # 192.0.2.1, as /proc/net/tcp writes it.
    here, there = (f"010200C0:{port:04X}" for port in (PORT, int(client_port)))
    idle = dict(uid=NOBODY, policy="sdp", fallback="-", bcopy_tx="0",
                bcopy_rx="0", zcopy_tx="0", zcopy_rx="0", tcp_tx="0",
                tcp_rx="0")
    established = dict(idle, state="01", device=f"{guest.device}0",
                       transport={"rxe": "roce", "siw": "iwarp"}[guest.device])
    for row, expected in (
            (listener, dict(idle, local_address=here, state="0A",
                            rem_address="00000000:0000", transport="-")),
            (client, dict(established, local_address=there, rem_address=here,
                          rx_queue="00000000", bcopy_tx="8")),
            (server, dict(established, local_address=here, rem_address=there,
                          rx_queue="00000003", tx_queue="00000000",
                          bcopy_rx="8"))):
        assert {column: row[column] for column in expected} == expected

    program.kill().wait(check=False)
    guest.wait_until(
        lambda: not {here, there} & {row["local_address"]
                                     for row in guest.sockets()},
        "the closed sockets' rows to go")


def test_threshold_chooses_the_path(guest):
    guest.set_sysctl("net.sdp.zcopy_threshold", 16384)
    assert transfer(guest, guest, [16383])["zcopy_read_tx_bytes"] == 0
    assert transfer(guest, guest, [16384])["zcopy_read_tx_bytes"] > 0
