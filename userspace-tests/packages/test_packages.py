# SPDX-License-Identifier: GPL-2.0
"""Debian's packages and "make install", in guests that see no checkout."""

import pytest

from testbed import headers, host
from support.installation import (NEXT_VERSION, TIMEOUT, assert_removed, build,
                                  build_next, install, offer, prepare,
                                  upgrade_in_use, use)

# They share build/deb/.
pytestmark = pytest.mark.xdist_group("packages")


@pytest.fixture(scope="module")
def packages():
    return build("deb")


def install_packages(guest, packages):
    prepare(guest)
    headers.install_dkms(guest)
    install(guest, f"dpkg -i {offer(guest, packages)}")


def purge(guest):
    guest.run("dpkg --purge ib-sdp-dkms ib-sdp-tools", TIMEOUT)
    assert_removed(guest, "/usr")


def test_lintian(packages):
    assert [path.name.split("_")[0] for path in packages] == [
        "ib-sdp-dkms", "ib-sdp-tools"]
    assert host.run("lintian", "--fail-on=none", "--display-level",
                    ">=warning", *packages) == ""


@pytest.mark.configs("6.1-rxe", "newest-rxe", module=False)
@pytest.mark.spoils_guest
def test_dkms(packages, guest):
    install_packages(guest, packages)
    use(guest, "/usr")
    purge(guest)


@pytest.mark.configs("6.12-rxe", module=False)
@pytest.mark.spoils_guest
def test_dkms_upgrade(packages, guest, tmp_path):
    newer = offer(guest, build_next("deb", tmp_path))
    install_packages(guest, packages)
    # That is dpkg's default answer, when both sides have changed a file.
    upgrade_in_use(guest, f"dpkg -i --force-confold {newer}")
    use(guest, "/usr", NEXT_VERSION)
    purge(guest)


@pytest.mark.configs("6.12-rxe", "newest-rxe", module=False)
@pytest.mark.spoils_guest
def test_make_install(guest, tmp_path):
    clone = tmp_path / "ib_sdp"
    host.run("git", "clone", host.ROOT.as_uri(), clone)
    host.run("make", host.JOBS, "user-tools", "man", cwd=clone)
    prepare(guest)
    guest.run(f"make -j2 -C {clone} install; mount -t tmpfs hide {clone}",
              TIMEOUT)
    use(guest, "/usr/local")
    guest.run(f"umount {clone}; make -C {clone} uninstall", TIMEOUT)
    assert_removed(guest, "/usr/local")


@pytest.mark.configs("6.12-none", module=False)
@pytest.mark.spoils_guest
def test_host_compiles_only_what_the_guest_has(guest, tmp_path):
    """Or a package that lacked a header would still pass."""
    (tmp_path / "Kbuild").write_text("obj-m := probe.o\n")
    (tmp_path / "probe.c").write_text('#include "lost.h"\n')
    (tmp_path / "lost.h").touch()
    headers.install(guest)
    job = guest.run(f"""
        rm {tmp_path}/lost.h
        make -C /lib/modules/*/build M={tmp_path}
    """, TIMEOUT, check=False)
    assert job.status and "lost.h: No such file" in job.stderr
    assert (tmp_path / "lost.h").exists()
