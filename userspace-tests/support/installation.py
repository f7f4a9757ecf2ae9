# SPDX-License-Identifier: GPL-2.0
"""What every way of installing must achieve."""

import shlex
import shutil

from testbed import headers, host
from support.tools import transfer

TIMEOUT = 1800
SIZE = 4 << 20
VERSION = (host.ROOT / "VERSION").read_text().strip()
NEXT_VERSION = f"{VERSION}.1"
RULE = "use tcp server sshd *:*"


def prepare(guest):
    """Install the kernel's headers, and hide the checkout."""
    headers.install(guest)
    guest.run(f"mount -t tmpfs checkout {shlex.quote(str(host.ROOT))}")


def build(kind, tree=host.ROOT):
    """Return the packages that "make deb" or "make rpm" builds."""
    host.run("make", kind, cwd=tree)
    return sorted(tree.glob(f"build/ib-sdp-*.{kind}"))


def build_next(kind, tree):
    """Build NEXT_VERSION, whose default rules differ, in a new folder."""
    host.run(host.ROOT / "scripts/copy-source", tree)
    for name in "VERSION", "debian/changelog", "rpm/ib-sdp.spec":
        path = tree / name
        path.write_text(path.read_text().replace(VERSION, NEXT_VERSION))
    with (tree / "tools/libsdp/libsdp.conf").open("a") as rules:
        rules.write("# A new remark.\n")
    return build(kind, tree)


def offer(guest, packages):
    """Return the binary packages' paths in the guest, for a command."""
    names = [path.name for path in packages if ".src." not in path.name]
    for name in names:
        shutil.copy(packages[0].with_name(name), guest.share)
    return " ".join(f"/share/{name}" for name in names)


def install(guest, command):
    """Run a command after which DKMS must have installed one module."""
    job = guest.run(command, TIMEOUT, check=False)
    status = guest.run("dkms status ib-sdp", TIMEOUT).stdout.splitlines()
    log = guest.run("cat /var/lib/dkms/ib-sdp/*/build/make.log", check=False)
    assert job.status == 0, f"{job}\n{log}"
    assert [line.split(": ")[-1] for line in status] == ["installed"], (
        f"{job}\n{log}")
    assert "DKMS" in guest.run("modinfo -F signer ib_sdp").stdout


def upgrade_in_use(guest, command):
    """Go to NEXT_VERSION in the middle of a stream, and unload the module."""
    guest.run(f"""
        modprobe ib_sdp
        echo '{RULE}' >>/etc/libsdp.conf
        cp /etc/libsdp.conf /tmp/edited
        head -c {SIZE} /dev/urandom >/tmp/half
        mkfifo /tmp/upgraded
    """)
    guest.set_sysctl("net.sdp.fallback_timeout_ms", 10000)
    before = guest.stats()
    server = guest.start(
        "sdpctl run -- socat -u TCP-LISTEN:7001 - >/tmp/received")
    guest.wait_for_listener(7001)
    client = guest.start(
        "cat /tmp/half /tmp/upgraded /tmp/half | LD_PRELOAD=libsdp.so "
        f"LIBSDP_POLICY=sdp socat -u - TCP:{guest.address}:7001")
    guest.wait_for("cmp -s /tmp/half /tmp/received")

    install(guest, command)
    assert guest.run("""
        cat /sys/module/ib_sdp/version
        modinfo -F version ib_sdp
        ls -d /usr/src/ib-sdp-*
    """).stdout.split() == [VERSION, NEXT_VERSION,
                            f"/usr/src/ib-sdp-{NEXT_VERSION}"]
    guest.run("cmp /tmp/edited /etc/libsdp.conf; : >/tmp/upgraded")
    client.wait()
    server.wait()
    guest.run("cat /tmp/half /tmp/half | cmp - /tmp/received")
    assert (guest.stats() - before).total("rx") == 2 * SIZE
    guest.wait_for("modprobe -r ib_sdp")


def use(guest, prefix, version=VERSION):
    """Do what the manual promises of an installation."""
    guest.run(f"""
        grep -qx ib_sdp {prefix}/lib/modules-load.d/ib_sdp.conf
        echo net.sdp.allowed_subnets = 192.0.2.0/24 >/etc/sysctl.d/sdp.conf
        modprobe ib_sdp
        modprobe -r ib_sdp
        modprobe ib_sdp
        grep -x 192.0.2.0/24 /proc/sys/net/sdp/allowed_subnets
        {prefix}/bin/sdpctl check | grep 'ib_sdp {version} is loaded'
        {prefix}/bin/sdpctl check
        {prefix}/bin/sdpnetstat -S
        cd {prefix}/share
        ls man/man5/libsdp.conf.5* man/man7/sdp.7* man/man8/sdpctl.8*
        bash -c '. bash-completion/completions/sdpctl; complete -p sdpctl'
        cd doc/ib-sdp/examples
        cc -o /tmp/hello-client hello-client.c common.c
    """, TIMEOUT)
    # Debian's headers for 6.1 lack the vmlinux that BTF is built on.
    if guest.kernel != "6.1":
        guest.run("test -s /sys/kernel/btf/ib_sdp")

    # Or the choice of ZCopy would follow the host's load.
    guest.set_sysctls({"net.sdp.zcopy_grace_ms": 10000,
                       "net.sdp.read_wait_ms": 10000,
                       "net.sdp.zcopy_adaptive": 0})
    moved = transfer(
        guest,
        f"{prefix}/bin/sdpctl run -- socat -u -b 1048576 TCP-LISTEN:7000 -",
        "LD_PRELOAD=libsdp.so LIBSDP_POLICY=sdp socat -u -b 1048576 - "
        f"TCP:{guest.address}:7000", SIZE)
    assert moved.total("rx") == SIZE
    assert moved.zcopy("rx") >= 0.9 * SIZE
    guest.run("modprobe -r ib_sdp")


def assert_removed(guest, prefix):
    assert "not found" in guest.run("modprobe ib_sdp", check=False).stderr
    assert "libsdp" not in guest.run("ldconfig -p").stdout
    assert guest.run(f"""
        find /lib/modules/ -name 'ib_sdp*'
        cd {prefix}
        for path in bin/sdp[cn]* include/linux/sdp.h share/doc/ib-sdp* \\
                share/man/man?/*sdp* lib/modules-load.d/ib_sdp.conf \\
                libexec/ib-sdp /lib/modprobe.d/*ib_sdp* \\
                /etc/libsdp.conf /usr/src/ib-sdp* /var/lib/dkms/ib-sdp; do
            [ ! -e $path ] || echo $path
        done
    """).stdout == ""
