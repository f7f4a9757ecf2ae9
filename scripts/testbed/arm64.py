# SPDX-License-Identifier: GPL-2.0
"""Debian's newest arm64 kernel with 16 KiB pages, for the socket cases.

The host's programs cannot run there. So this guest has a root of its own in
memory, runs one script, and reports on its console.
"""

import shutil
import subprocess
import tempfile
from pathlib import Path

from . import debian, host, initramfs, kernels, module
from .qemu import KERNEL_ARGUMENTS

ARCHIVE = debian.Release("trixie", "trixie-backports",
                         prefer="trixie-backports", architecture="arm64")
TRIPLET = "aarch64-linux-gnu"
PAGE_SIZE = 16384
BUILD = host.BUILD / "arm64"


def _userland() -> Path:
    """Return a tree with busybox, iproute2 and liburing."""
    packages = ARCHIVE.plan(["busybox-static", "iproute2", "liburing-dev"])

    def fill(folder: Path) -> None:
        ARCHIVE.unpack(packages, folder)
        (folder / "lib").symlink_to("usr/lib")

    return host.cached(f"arm64-userland-{debian.key_of(packages)}", fill)


def _socket_tests(userland: Path) -> Path:
    # Its folder also has a C library, which is not that of the compiler.
    BUILD.mkdir(parents=True, exist_ok=True)
    shutil.copy(userland / f"usr/lib/{TRIPLET}/liburing.a", BUILD)
    host.run("make", "-s", host.JOBS, f"BUILD={BUILD}", f"CC={TRIPLET}-gcc",
             f"CPPFLAGS=-DPAGE={PAGE_SIZE}L -idirafter {userland}/usr/include",
             f"LDFLAGS=-static -L{BUILD}",
             cwd=host.ROOT / "userspace-tests/socket",
             doing="Building the socket cases for arm64")
    return BUILD / "socket-tests"


def _write_initramfs(kernel: kernels.Kernel, script: str) -> Path:
    userland = _userland()
    with tempfile.TemporaryDirectory() as name:
        tree = Path(name)
        shutil.copy(_socket_tests(userland), tree)
        shutil.copy(userland / "usr/bin/busybox", tree)
        shutil.copy(Path(__file__).with_name("init-arm64.sh"), tree / "init")
        with module.built(kernel) as folder:
            shutil.copy(folder / "ib_sdp.ko", tree)
        initramfs.add_drivers(kernel, tree / "drivers")
        (tree / "script").write_text(script)
        initramfs.pack(tree, BUILD / "initramfs")
    return BUILD / "initramfs"


def run(script: str, timeout: float) -> str:
    """Run a script beside /socket-tests, with the module and an rxe device.

    Return the console's log, which has the script's output.
    """
    kernel = kernels.stock("arm64-16k", ARCHIVE, "arm64-16k",
                           debian.BACKPORTS, TRIPLET)
    arguments = KERNEL_ARGUMENTS.replace("ttyS0", "ttyAMA0")
    console = BUILD / "console.log"
    command: host.Command = [
        "qemu-system-aarch64", "-M", "virt", "-cpu", "neoverse-n1",
        "-smp", "2", "-m", "2048", "-accel", "tcg,thread=multi",
        "-nodefaults", "-no-user-config", "-no-reboot", "-display", "none",
        "-kernel", kernel.image, "-initrd", _write_initramfs(kernel, script),
        "-append", arguments, "-serial", f"file:{console}",
        "-virtfs", f"local,path={_userland()},mount_tag=userland,"
        "security_model=none,readonly=on",
        "-device", "virtio-net-pci,romfile="]
    try:
        subprocess.run(host.tied(command), env=host.ENVIRONMENT, check=True,
                       stdin=subprocess.DEVNULL, timeout=timeout)
    except subprocess.SubprocessError as error:
        raise host.Error(f"{error}\nConsole log: {console}") from None
    return console.read_text(errors="replace")
