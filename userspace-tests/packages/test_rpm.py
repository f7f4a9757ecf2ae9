# SPDX-License-Identifier: GPL-2.0
"""The RPMs, which rpm itself installs, though in a Debian guest."""

import re

import pytest

from testbed import headers, host
from support.installation import (NEXT_VERSION, RULE, TIMEOUT, VERSION,
                                  assert_removed, build, build_next, install,
                                  offer, prepare, upgrade_in_use, use)

# They share build/rpm/.
pytestmark = pytest.mark.xdist_group("packages")
# Its database has none of Debian's packages.
RPM = "rpm --nodeps"


@pytest.fixture(scope="module")
def packages():
    return build("rpm")


def test_rpmlint(packages):
    assert [path.name.split(f"-{VERSION}-")[0] for path in packages] == [
        "ib-sdp", "ib-sdp-dkms", "ib-sdp-tools"]
    assert "3 packages and 0 specfiles checked; 0 errors, 0 warnings" in (
        host.run("rpmlint", "--strict", "--config",
                 host.ROOT / "rpm/rpmlint.toml", *packages))


@pytest.mark.configs("6.12-rxe", module=False)
@pytest.mark.spoils_guest
def test_install_upgrade_and_erase(packages, guest, tmp_path):
    newer = offer(guest, build_next("rpm", tmp_path))
    prepare(guest)
    headers.install_dkms(guest)
    guest.run("echo /usr/lib64 >/etc/ld.so.conf.d/lib64.conf")
    install(guest, f"{RPM} --install {offer(guest, packages)}")
    upgrade_in_use(guest, f"{RPM} --upgrade {newer}")
    use(guest, "/usr", NEXT_VERSION)

    guest.run(f"{RPM} --erase ib-sdp-dkms ib-sdp-tools", TIMEOUT)
    assert_removed(guest, "/usr")
    assert RULE in guest.run("cat /etc/libsdp.conf.rpmsave").stdout


@pytest.mark.configs("6.12-none", module=False)
@pytest.mark.spoils_guest
def test_without_headers_it_says_so(packages, guest):
    headers.install_dkms(guest)
    job = guest.run(f"{RPM} --install {offer(guest, packages)}", TIMEOUT)
    assert "ib_sdp was not built for the running kernel" in job.stderr
    assert guest.run("dkms status").stdout == f"ib-sdp/{VERSION}: added\n"


@pytest.mark.configs("6.12-none", module=False)
@pytest.mark.spoils_guest
def test_elsewhere_rpmbuild_names_what_is_missing(guest):
    job = guest.run("""
        rm /etc/debian_version /usr/bin/apt* /usr/bin/dpkg*
        make rpm
    """, TIMEOUT, check=False)
    assert "pkgconfig(libseccomp) is needed by ib-sdp" in job.stderr


def test_spec_asks_for_each_library(packages):
    """Debian's rpmbuild cannot check that."""
    source, _, tools = packages
    asked = re.findall(r"pkgconfig\((?:lib)?(.*)\)",
                       host.run("rpm", "-qp", "--requires", source))
    linked = re.findall(r"^lib(.*?)\.so",
                        host.run("rpm", "-qp", "--requires", tools),
                        re.MULTILINE)
    assert set(linked).difference(asked) == {"c", "m"}
