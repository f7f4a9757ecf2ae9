# SPDX-License-Identifier: GPL-2.0
"""A sparse that can parse a kernel's headers."""

from pathlib import Path

from . import debian, host, toolchain
from .kernels import Kernel

# Up to Debian 13, sparse does not know __typeof_unqual__.
ARCHIVE = debian.Release("forky")


def options(kernel: Kernel) -> list[str]:
    """Return the arguments that make Kbuild check every file."""
    if kernel.name != "newest":
        return ["C=2"]
    package = ARCHIVE.find("sparse")

    def fill(folder: Path) -> None:
        ARCHIVE.unpack([package, ARCHIVE.find("libc6")], folder)
        toolchain.wrap(folder / "usr/bin/sparse", folder)

    folder = host.cached(f"sparse-{package.version}", fill)
    return ["C=2", f"CHECK={folder}/usr/bin/sparse"]
