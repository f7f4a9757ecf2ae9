# SPDX-License-Identifier: GPL-2.0
"""Installing into a folder. packages/ installs into guests, which is slow."""

import re
import subprocess

import pytest

from testbed.host import ENVIRONMENT, ROOT

RDMA = "CONFIG_INFINIBAND_ADDR_TRANS=y\nCONFIG_IPV6=m\n"
EXAMPLES = "usr/local/share/doc/ib-sdp/examples"
MAN_PAGES = {"man5/libsdp.conf.5", "man7/sdp.7", "man8/sdpctl.8",
             "man8/sdpnetstat.8"}
LIBC_HEADERS = ["sys/socket.h", "netinet/in.h", "netinet/tcp.h", "netdb.h"]

# They share build/man/.
pytestmark = pytest.mark.xdist_group("install")


def run(*command, **options):
    return subprocess.run(command, env=ENVIRONMENT, text=True,
                          capture_output=True, **options)


def make(*arguments):
    return run("make", "-s", "-C", ROOT, *arguments)


def succeed(result):
    assert (result.returncode, result.stderr) == (0, "")
    return result.stdout


def files(folder):
    return {str(path.relative_to(folder)) for path in folder.rglob("*")
            if not path.is_dir()}


@pytest.fixture
def root(tmp_path):
    folder = tmp_path / "a root"
    succeed(make("install-tools", f"DESTDIR={folder}"))
    return folder


def test_install_and_uninstall(root):
    assert files(root) == {
        "etc/libsdp.conf", "usr/local/bin/sdpctl", "usr/local/bin/sdpnetstat",
        "usr/local/include/linux/sdp.h", "usr/local/lib/libsdp.so",
        "usr/local/libexec/ib-sdp/still-enabled",
        "usr/local/share/bash-completion/completions/sdpctl",
        *(f"usr/local/share/man/{page}" for page in MAN_PAGES),
        *(f"{EXAMPLES}/{name}" for name in files(ROOT / "tools/examples"))}
    succeed(make("uninstall", f"DESTDIR={root}"))
    assert not files(root)


def test_edited_rules_are_kept(root):
    rules = root / "etc/libsdp.conf"
    rules.write_text("use tcp server sshd *:*\n")
    succeed(make("install-tools", f"DESTDIR={root}"))
    assert "Kept" in succeed(make("uninstall", f"DESTDIR={root}"))
    assert files(root) == {"etc/libsdp.conf"}
    assert rules.read_text() == "use tcp server sshd *:*\n"


def test_prefix_and_libdir(tmp_path):
    places = f"DESTDIR={tmp_path}", "PREFIX=/usr", "LIBDIR=/usr/lib64"
    succeed(make("install-tools", *places))
    assert {"usr/bin/sdpctl", "usr/lib64/libsdp.so"} < files(tmp_path)
    succeed(make("uninstall", *places))
    assert not files(tmp_path)


def test_loader(tmp_path):
    succeed(run("env", f"DESTDIR={tmp_path}", "PREFIX=/opt/a b",
                ROOT / "scripts/install", "loader"))
    assert files(tmp_path) == {
        "lib/modprobe.d/zz-ib_sdp.conf", "opt/a b/libexec/ib-sdp/load-module",
        "opt/a b/lib/modules-load.d/ib_sdp.conf"}
    assert "install ib_sdp '/opt/a b/libexec/ib-sdp/load-module' " in (
        tmp_path / "lib/modprobe.d/zz-ib_sdp.conf").read_text()
    succeed(make("uninstall", f"DESTDIR={tmp_path}", "PREFIX=/opt/a b"))
    assert not files(tmp_path)


def test_header_compiles_beside_libc(root):
    for language in "c", "c++":
        for headers in ([*LIBC_HEADERS, "linux/sdp.h"],
                        ["linux/sdp.h", *LIBC_HEADERS]):
            source = "".join(f"#include <{name}>\n" for name in headers) + (
                "struct sdp_info info;\n"
                "int main(void) { return socket(AF_SDP, SOCK_STREAM, 0); }\n")
            succeed(run("gcc", "-x", language, "-fsyntax-only", "-Wall",
                        "-Wextra", "-pedantic", f"-I{root}/usr/local/include",
                        "-", input=source))


def test_installed_example_compiles(root):
    succeed(run("gcc", f"-I{root}/usr/local/include", "-o", "hello-client",
                "hello-client.c", "common.c", cwd=root / EXAMPLES))
    assert "usage" in run(root / EXAMPLES / "hello-client").stderr


def test_man_pages_fit_a_terminal(root):
    for page in MAN_PAGES:
        text = succeed(run("groff", "-t", "-man", "-Tascii", "-ww",
                           "-rLL=78n", root / "usr/local/share/man" / page))
        assert "NAME" in re.sub(".\b|\x1b\\[\\d+m", "", text)


def test_versions_agree():
    version = (ROOT / "VERSION").read_text().strip()
    assert (ROOT / "debian/changelog").read_text().startswith(
        f"ib-sdp ({version}) ")
    spec = (ROOT / "rpm/ib-sdp.spec").read_text()
    assert re.findall(r"^Version: +(.*)", spec, re.MULTILINE) == [version]


def build_for(folder, release, config=RDMA, *arguments):
    """Run "make module" against headers whose own Makefile only answers."""
    headers = {
        "Makefile": "modules: ; @echo built\n",
        "include/config/auto.conf": config,
        "include/generated/utsrelease.h": f'#define UTS_RELEASE "{release}"\n'}
    for name, text in headers.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
    return make("module", f"KDIR={folder}", *arguments)


def only_line(result):
    assert result.returncode and not result.stdout
    line, = result.stderr.splitlines()
    return line


def dkms_builds_for(release):
    pattern = re.search('^BUILD_EXCLUSIVE_KERNEL="(.*)"',
                        (ROOT / "scripts/dkms.conf").read_text(),
                        re.MULTILINE)[1]
    return bool(re.search(pattern, release))


@pytest.mark.parametrize("release", ["6.1.0-18-amd64", "6.8.0-45-generic",
                                     "6.12.22+bpo-amd64", "6.20.0",
                                     "7.0.0-rc1", "7.3.1+deb13-amd64",
                                     "10.0.0", "25.1.0"])
def test_supported_kernel(tmp_path, release):
    assert succeed(build_for(tmp_path, release)) == "built\n"
    assert dkms_builds_for(release)


@pytest.mark.parametrize("release", ["5.14.0-427.el9.x86_64", "6.0.19",
                                     "6.0-rc7", "4.19.0", "2.6.32"])
def test_old_kernel(tmp_path, release):
    assert f"Linux {release} is too old: use 6.1 or later" in only_line(
        build_for(tmp_path, release))
    assert not dkms_builds_for(release)
    assert succeed(build_for(tmp_path, release, RDMA,
                             "ANY_KERNEL=1")) == "built\n"


def test_kernel_without_rdma(tmp_path):
    assert "it lacks CONFIG_INFINIBAND_ADDR_TRANS." in only_line(
        build_for(tmp_path, "6.1.0", "CONFIG_IPV6=y\n"))


def test_missing_headers(tmp_path):
    assert "No kernel headers in" in only_line(make(f"KDIR={tmp_path}"))
