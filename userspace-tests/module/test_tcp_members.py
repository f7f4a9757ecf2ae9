# SPDX-License-Identifier: GPL-2.0
"""What a kernel adds to TCP's proto_ops must not be lost without a word.

Its struct proto is copied, with two changes for io_uring. The members' names
come from the kernel's headers, and their values from live sockets, through
socket_tables.c.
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

# Members of proto_ops that TCP has and SDP has not, even without a link.
REFUSED = {
    "sendmsg_locked": "for espintcp, a ULP, which is shown TCP's own ops",
    "sendpage_locked": "the older kernels' companion of sendmsg_locked",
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
        "and forward it on a socket that is on TCP, with a probe in compat.h. "
        "Or else add it to REFUSED, with the reason.")
    served = [member for member in REFUSED if is_served(member, sdp)]
    assert not served, f"Take {served} out of REFUSED."


@pytest.mark.parametrize("family", ["address", "address6"],
                         ids=["ipv4", "ipv6"])
def test_each_member_of_tcp_is_served_or_listed(guest, family):
    proto_ops, proto = read_tables(guest, getattr(guest, family))
    check_proto_ops(*proto_ops)
    tcp, sdp = proto
    assert tcp["close"] == "tcp_close"
    changed = {member for member in tcp
               if "tcp" in tcp[member] and sdp.get(member) != tcp[member]}
    # IORING_OP_RECV_ZC takes only a sock whose recvmsg is TCP's.
    assert changed - {"hash"} == {"6.1": set(), "6.12": {"ioctl"},
                                  "newest": {"ioctl", "recvmsg"}}[guest.kernel]
