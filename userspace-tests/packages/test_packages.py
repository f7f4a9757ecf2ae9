# SPDX-License-Identifier: GPL-2.0
"""Both ways of installing, in guests that cannot see the checkout."""

import shlex
import shutil

import pytest

from testbed import debian, host, kernels
from support.tools import transfer

# Without KVM, the guest's compiler is many times slower than the host's.
BUILD_TIMEOUT = 3600
SIZE = 4 << 20
VERSION = (host.ROOT / "VERSION").read_text().strip()

# They share build/deb/.
pytestmark = pytest.mark.xdist_group("packages")


@pytest.fixture(scope="module")
def packages():
    host.run("make", host.JOBS, "deb", cwd=host.ROOT)
    return sorted(host.BUILD.glob("ib-sdp-*.deb"))


def prepare(guest):
    """Install the kernel as its packages would, and hide the checkout.

    Only the RDMA core's modules are there, or depmod would take minutes.
    """
    kernel = kernels.get(guest.kernel)
    guest.run(f"""
        mount -t tmpfs -o mode=755 modules /lib/modules
        cd {shlex.quote(str(kernel.module_root))}
        ln -s "$PWD"/usr/src/* /usr/src
        cd lib/modules
        cp -a --parents */build */modules.builtin* */modules.order \\
            */kernel/drivers/infiniband/core */kernel/fs/configfs /lib/modules
        depmod
        mount -t tmpfs checkout {shlex.quote(str(host.ROOT))}
    """)


def use(guest, prefix):
    """Do what the manual promises of an installation."""
    guest.run(f"""
        grep -qx ib_sdp {prefix}/lib/modules-load.d/ib_sdp.conf
        echo net.sdp.allowed_subnets = 192.0.2.0/24 >/etc/sysctl.d/sdp.conf
        modprobe ib_sdp
        modprobe -r ib_sdp
        modprobe ib_sdp
        grep -x 192.0.2.0/24 /proc/sys/net/sdp/allowed_subnets
        {prefix}/bin/sdpctl check | grep 'ib_sdp {VERSION} is loaded'
        {prefix}/bin/sdpctl check
        {prefix}/bin/sdpnetstat -S
        cd {prefix}/share
        ls man/man5/libsdp.conf.5* man/man7/sdp.7* man/man8/sdpctl.8*
        bash -c '. bash-completion/completions/sdpctl; complete -p sdpctl'
        cd doc/ib-sdp/examples
        cc -o /tmp/hello-client hello-client.c common.c
    """, BUILD_TIMEOUT)

    guest.set_sysctl("net.sdp.zcopy_grace_ms", 10000)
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


def test_lintian(packages):
    assert [path.name.split("_")[0] for path in packages] == [
        "ib-sdp-dkms", "ib-sdp-tools"]
    assert host.run("lintian", "--fail-on=none", "--display-level",
                    ">=warning", *packages) == ""


@pytest.mark.configs("6.1-rxe", module=False)
@pytest.mark.spoils_guest
def test_dkms(packages, guest):
    debian.HOST.download([debian.HOST.find(name)
                          for name in ("lsb-release", "dkms")], guest.share)
    for package in packages:
        shutil.copy(package, guest.share)
    prepare(guest)
    guest.run("""
        rm -f /var/lib/man-db/auto-update /etc/dpkg/dpkg.cfg.d/*
        dpkg -i /share/lsb-release_*.deb
        dpkg -i /share/dkms_*.deb /share/ib-sdp-*.deb ||
            { cat /var/lib/dkms/ib-sdp/*/build/make.log; exit 1; }
    """, BUILD_TIMEOUT)
    assert "installed" in guest.run("dkms status ib-sdp").stdout
    assert "DKMS" in guest.run("modinfo -F signer ib_sdp").stdout

    use(guest, "/usr")
    guest.run("dpkg --purge ib-sdp-dkms ib-sdp-tools", BUILD_TIMEOUT)
    assert_removed(guest, "/usr")


@pytest.fixture
def clone(tmp_path):
    """The last commit, compiled here for the guest's kernel."""
    folder = tmp_path / "ib_sdp"
    host.run("git", "clone", host.ROOT.as_uri(), folder)
    host.run("make", host.JOBS, f"KDIR={kernels.get('6.12').headers}",
             cwd=folder)
    return folder


@pytest.mark.configs("6.12-rxe", module=False)
@pytest.mark.spoils_guest
def test_make_install(clone, guest):
    prepare(guest)
    guest.run(f"make -C {clone} install; mount -t tmpfs hide {clone}",
              BUILD_TIMEOUT)
    use(guest, "/usr/local")
    guest.run(f"umount {clone}; make -C {clone} uninstall", BUILD_TIMEOUT)
    assert_removed(guest, "/usr/local")
