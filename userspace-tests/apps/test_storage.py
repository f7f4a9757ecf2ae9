# SPDX-License-Identifier: GPL-2.0
"""Drivers that take a socket from a program, and then use TCP by themselves.
"""

import pytest

from proof import MIB
from support.tools import SDPCTL, with_rules

RUN = f"{SDPCTL} run"
DISK = "/run/disk"
TARGET = "iqn.2001-04.com.example:disk"

pytestmark = [
    pytest.mark.configs("6.12-rxe", packages=(
        "nbd-client", "nbd-server", "nfs-kernel-server", "open-iscsi", "tgt")),
    pytest.mark.spoils_guest,
    pytest.mark.parametrize("rule, attach_bytes", [
        pytest.param("both", 262144, id="shipped"),
        pytest.param("both", 0, id="asking"),
        pytest.param("tcp", 0, id="tcp")])]


@pytest.fixture
def run(guest, rule, attach_bytes):
    """Make a command of a program that hands its socket to the kernel."""
    guest.set_sysctls({"net.sdp.attach_bytes": attach_bytes,
                       "net.sdp.fallback_timeout_ms": 20000})
    guest.run(f"head -c {4 * MIB} /dev/urandom >{DISK}")
    return lambda command: with_rules(
        f"use {rule} client * *:*\nuse {rule} server * *:*",
        f"{RUN} {command}")


def check_disk(guest, device):
    """Read it, overwrite it and read it again, past the page cache."""
    read = f"dd if={device} iflag=direct bs=256K status=none"
    guest.run(f"""{read} | cmp - {DISK}
        head -c {4 * MIB} /dev/urandom >/run/new
        dd if=/run/new of={device} oflag=direct conv=notrunc,fsync bs=256K
        cmp /run/new {DISK}
        {read} | cmp - /run/new""")


def check_taken(guest, rule, port):
    """The driver has an SDP socket, which is not on a link."""
    rows = [row for row in guest.sockets()
            if row["rem_address"].endswith(f":{port:04X}")]
    assert [(row["policy"], row["transport"]) for row in rows] == [
        (rule, "tcp")]
    assert not guest.stats()["protocol_errors"]


def test_nbd(guest, run, rule):
    guest.run(f"""modprobe nbd
        printf '[generic]\\n[disk]\\nexportname = {DISK}\\n' >/run/nbd.conf""")
    guest.run(f"{RUN} nbd-server -C /run/nbd.conf")
    guest.wait_for_listener(10809)
    guest.run(run(f"nbd-client -N disk {guest.address} /dev/nbd0"))
    check_disk(guest, "/dev/nbd0")
    check_taken(guest, rule, 10809)
    guest.run("nbd-client -d /dev/nbd0")


def test_iscsi(guest, run, rule):
    guest.run("""modprobe -a iscsi_tcp sd_mod; mkdir -p /run/lock /run/tgtd
        echo InitiatorName=iqn.2001-04.com.example:guest \\
            >/etc/iscsi/initiatorname.iscsi""")
    guest.start(f"{RUN} tgtd --foreground")
    guest.wait_for_listener(3260)
    guest.wait_for(f"tgtadm -L iscsi -o new -m target -t 1 -T {TARGET}")
    guest.run(f"""tgtadm -L iscsi -o new -m logicalunit -t 1 -l 1 -b {DISK}
        tgtadm -L iscsi -o bind -m target -t 1 -I ALL""")
    guest.start(run("iscsid --foreground"))
    guest.wait_for("ss -xl | grep -q ISCSIADM")
    node = f"iscsiadm -m node -T {TARGET} -p {guest.address}"
    guest.run(f"{node} -o new; {node} --login")
    guest.wait_for("[ -b /dev/sda ]")
    check_disk(guest, "/dev/sda")
    check_taken(guest, rule, 3260)
    guest.run(f"{node} --logout")


def test_nfs(guest, run, rule):
    guest.run("""modprobe -a nfsd nfsv4; mount -t nfsd nfsd /proc/fs/nfsd
        mkdir -p /var/lib/nfs/v4recovery /tmp/nfs; touch /var/lib/nfs/etab
        echo 10 >/proc/fs/nfsd/nfsv4gracetime
        exportfs -i -o rw,fsid=0,no_root_squash '*:/run'""")
    guest.start("rpc.mountd --foreground -N 2 -N 3")
    guest.run(run("rpc.nfsd -N 3 --no-udp 2"))
    assert {row["policy"] for row in guest.sockets()} == {rule}
    guest.run(f"mount -t nfs4 {guest.address}:/ /tmp/nfs")
    check_disk(guest, "/tmp/nfs/disk")
    guest.run("umount /tmp/nfs; rpc.nfsd 0")
    guest.wait_for("[ $(wc -l </proc/net/sdp) = 1 ]")
