# SPDX-License-Identifier: GPL-2.0
"""What a kernel adds to TCP's two tables must not be lost without a word.

The members' names come from the kernel's headers, and their values from live
sockets, through the module socket_tables.c.
"""

import hashlib
import re
import shutil
from pathlib import Path

import pytest

from support.transfers import PEER, PORT
from testbed import host, kernels, module

SOURCE = Path(__file__).with_name("socket_tables.c")
TABLES = ("proto_ops", "proto")

# Members of proto_ops that TCP has and SDP has not, even after a fallback.
REFUSED = {
    "mmap": "maps TCP's skbs for TCP_ZEROCOPY_RECEIVE; sdp(7) rules it out",
    "read_sock": "for strparser, whose users (sockmap, KCM, espintcp) our ULP "
                 "shuts out, and for sockets that the kernel creates",
    "peek_len": "for strparser too, and for vhost-net, which takes no stream",
    "read_skb": "for sockmap, which takes no socket that has a ULP",
    "sendmsg_locked": "for espintcp, a ULP, whose slot is taken",
    "sendpage_locked": "the older kernels' companion of sendmsg_locked",
}

# Over RDMA, struct proto is a copy of TCP's, and the TCP sock stays closed.
# These are the members that the copy leaves as they are, by the reason why.
INHERITED = {
    "reached only through TCP's proto_ops, when ours choose to call them":
        "accept connect disconnect getsockopt pre_connect recvmsg sendmsg "
        "sendpage setsockopt shutdown splice_eof",
    "the TCP sock's own life and lock":
        "close destroy init release_cb",
    "the TCP sock holds the port, and is in no table of connections":
        "get_port hash put_port unhash",
    "for TCP's segments and their memory, of which there are none":
        "backlog_rcv enter_memory_pressure leave_memory_pressure "
        "stream_memory_free",
    "looks at an option's number, and at no sock":
        "bpf_bypass_getsockopt",
    "sockmap takes neither a closed sock nor one that has a ULP":
        "psock_update_sk_prot",
    "ss -K finds no closed sock, and tcp_abort() would end no RDMA stream":
        "diag_destroy",
    "a known gap: io_uring's SIOCINQ and SIOCOUTQ call it, and are told 0":
        "ioctl",
    "data on the TCP sock's allocation, accounting and lookup":
        "freeptr_offset h inuse_idx ipv6_pinfo_offset max_header "
        "memory_allocated memory_pressure name no_autobind node obj_size "
        "orphan_count owner per_cpu_fw_alloc rsk_prot slab slab_flags "
        "sockets_allocated sysctl_mem sysctl_rmem_offset sysctl_wmem_offset "
        "twsk_prot",
}

pytestmark = pytest.mark.configs(
    *(f"{name}-rxe" for name in kernels.STOCK_FLAVOURS))


def members_of(struct, text):
    """List a struct's members, from preprocessed C."""
    body = re.search(rf"^struct {struct} {{(.*?)^}}", text, re.M | re.S)[1]
    body = re.sub(r"^#.*|\[.*?\]|__attribute__\s*\(\(.*?\)\)+", "", body,
                  flags=re.M)
    # A union with a name is one member. The members of one without all count.
    body = re.sub(r"{[^{}]*}(?=\s*\w)", "", body)
    body = re.sub(r"\(\s*\*\s*(\w+)\s*\)[^;]*", r" \1", body)
    return re.findall(r"(\w+)\s*[;,]", body)


def build(kernel):
    """Return the module, which is built once for each kernel."""
    def fill(folder):
        make = ("make", "-s", "-C", kernel.headers, f"M={folder}",
                *module.OPTIONS)
        shutil.copy(SOURCE, folder)
        (folder / "Kbuild").write_text(f"obj-m := {SOURCE.stem}.o\n")
        (folder / "members.h").touch()
        host.run(*make, f"{SOURCE.stem}.i")
        text = (folder / f"{SOURCE.stem}.i").read_text()
        (folder / f"{SOURCE.stem}.i").unlink()
        (folder / "members.h").write_text("".join(
            f'show_member(seq, "{table} {member}", &{table}->{member}, '
            f"sizeof({table}->{member}));\n"
            for table in TABLES for member in members_of(table, text)))
        host.run(*make, "modules")

    key = hashlib.sha256(SOURCE.read_bytes() + Path(__file__).read_bytes()
                         + bytes(kernel.headers)).hexdigest()[:12]
    folder = host.cached(f"tables-{kernel.release}-{key}", fill)
    return folder / f"{SOURCE.stem}.ko"


def read_tables(guest, address):
    """For each table, return the members that TCP sets and those of SDP."""
    shutil.copy(build(kernels.get(guest.kernel)), guest.share)
    lines = guest.run(f"insmod /share/{SOURCE.stem}.ko\n"
                      f"({PEER} show_tables {address} {PORT})\n"
                      f"rmmod {SOURCE.stem}").stdout
    return [[dict(re.findall(rf"^{sock} {table} (\w+) (.*)", lines, re.M))
             for sock in ("tcp", "sdp")] for table in TABLES]


def is_served(member, table):
    return not table.get(member, "sock_no_").startswith("sock_no_")


def check_proto_ops(tcp, sdp):
    assert tcp["poll"] == "tcp_poll" and sdp["poll"].endswith("[ib_sdp]")
    lost = {member for member in tcp
            if is_served(member, tcp) and not is_served(member, sdp)}
    unknown = sorted(lost - set(REFUSED))
    assert not unknown, (
        f"TCP's proto_ops has {unknown}, and ours has not. Implement each, "
        "and forward it on a socket that fell back, with a probe in compat.h. "
        "Or else add it to REFUSED, with the reason.")
    served = [member for member in REFUSED if is_served(member, sdp)]
    assert not served, f"Take {served} out of REFUSED."


def check_proto(tcp, sdp):
    assert tcp["close"] == "tcp_close"
    assert sdp["keepalive"].endswith("[ib_sdp]")
    reviewed = " ".join(INHERITED.values()).split()
    ours = [member for member in sdp if sdp[member].endswith("[ib_sdp]")]
    unknown = sorted(set(tcp).difference(reviewed, ours))
    assert not unknown, (
        f"TCP's struct proto has {unknown}. Find who uses each. What the "
        "kernel calls without passing our proto_ops acts on the closed TCP "
        "sock, so replace it in our copy, as ->keepalive is. Or else add it "
        "to INHERITED, with the reason.")
    changed = [member for member in reviewed
               if sdp.get(member) != tcp.get(member)]
    assert not changed, f"Take {changed} out of INHERITED."


@pytest.mark.parametrize("family", ["address", "address6"],
                         ids=["ipv4", "ipv6"])
def test_each_member_of_tcp_is_served_or_listed(guest, family):
    proto_ops, proto = read_tables(guest, getattr(guest, family))
    check_proto_ops(*proto_ops)
    check_proto(*proto)
