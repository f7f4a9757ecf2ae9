# SPDX-License-Identifier: GPL-2.0
"""A kernel's own compiler and build tools, for a host that lacks them."""

import os
import shlex
import shutil
from pathlib import Path

from . import host

TRIPLET = "x86_64-linux-gnu"
PROGRAMS = ("usr/bin/*", "usr/lib/gcc*/**/*", "usr/libexec/gcc*/**/*",
            "usr/lib/linux-kbuild-*/**/*")


def on_host(compiler: str) -> bool:
    """Tell whether a compiler, such as gcc-12, is installed."""
    return bool(shutil.which(f"{TRIPLET}-{compiler}",
                             path=host.ENVIRONMENT["PATH"]))


def _is_program(path: Path) -> bool:
    if (path.is_symlink() or not path.is_file() or ".so" in path.suffixes
            or not os.access(path, os.X_OK)):
        return False
    with path.open("rb") as file:
        return file.read(4) == b"\x7fELF"


def wrap(program: Path, root: Path) -> None:
    """Make a program run on the libraries under `root`, not the host's."""
    libraries = root / "usr/lib" / TRIPLET
    real = program.rename(f"{program}.elf")
    loader = shlex.join([f"{libraries}/ld-linux-x86-64.so.2",
                         "--library-path", str(libraries)])
    # gcc, modpost and objtool find their parts through argv[0].
    program.write_text(f'#!/bin/sh\nexec {loader} --argv0 "$0" '
                       f'{shlex.quote(str(real))} "$@"\n')
    program.chmod(0o755)


def adopt(root: Path, headers: Path, target: str = TRIPLET) -> None:
    """Make Kbuild use the programs under `root`, which compile for `target`.
    """
    for program in [path for pattern in PROGRAMS
                    for path in root.glob(pattern) if _is_program(path)]:
        wrap(program, root)
    # Or gcc would take the host's assembler.
    for compiler in root.glob(f"usr/lib*/gcc*/{target}/*/cc1"):
        compiler.with_name("as").symlink_to(root / f"usr/bin/{target}-as")
    with (headers / ".kernelvariables").open("a") as variables:
        variables.write(
            f"override CROSS_COMPILE = {root}/usr/bin/{target}-\n")
