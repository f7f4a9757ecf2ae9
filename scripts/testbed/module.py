# SPDX-License-Identifier: GPL-2.0
"""Builds of the module, in a folder for each kernel."""

import re
from contextlib import contextmanager
from pathlib import Path
from typing import Iterator, Optional

from . import host
from .kernels import Kernel

# What a plain "make" leaves among the sources.
GENERATED = re.compile(r"^\.|\.(o|ko|mod|mod\.c|order|gcno)$")
# Guests have no use for debug information, but for that of the kfunc.
OPTIONS = ("CONFIG_DEBUG_INFO_BTF_MODULES=", "W=1", "KCFLAGS=-Werror -g0",
           "CFLAGS_kernel/sock/adopt.o=-g",
           "PAHOLE_VERSION=$(CONFIG_PAHOLE_VERSION)")


def _copy_sources(folder: Path) -> None:
    """Touch only the files that differ, so that Kbuild keeps the rest."""
    for copy in (*folder.glob("kernel/**/*"), *folder.glob("include/**/*")):
        if (copy.is_file() and not GENERATED.search(copy.name)
                and not (host.ROOT / copy.relative_to(folder)).exists()):
            copy.unlink()
    for source in (host.ROOT / "Kbuild", host.ROOT / "VERSION",
                   *host.ROOT.glob("kernel/**/*"),
                   *host.ROOT.glob("include/**/*")):
        if not source.is_file() or GENERATED.search(source.name):
            continue
        copy = folder / source.relative_to(host.ROOT)
        text = source.read_bytes()
        if not copy.exists() or copy.read_bytes() != text:
            copy.parent.mkdir(parents=True, exist_ok=True)
            copy.write_bytes(text)


def _btf_options(kernel: Kernel) -> list[str]:
    """Ask for BTF on the kernels that can adopt a cgroup's sockets."""
    if kernel.name not in ("6.12", "newest"):
        return []
    own = Path(f"{kernel.module_root}/usr/bin/pahole")
    return ["CONFIG_DEBUG_INFO_BTF_MODULES=y",
            f"PAHOLE={own if own.exists() else 'pahole'}"]


@contextmanager
def built(kernel: Kernel, *options: str,
          folder: Optional[Path] = None) -> Iterator[Path]:
    """Update a build, and lend its folder while nobody else can change it.

    By default that is in the cache, so a new clone compiles only what differs.
    """
    if not (host.ROOT / "Kbuild").exists():
        raise host.Error(f"{host.ROOT}/Kbuild is missing")
    folder = folder or (host.CACHE / "module"
                        / kernel.headers.relative_to(host.CACHE).parts[0])
    with host.locked(folder):
        _copy_sources(folder)
        host.run("make", "-s", host.JOBS, "-C", kernel.headers, f"M={folder}",
                 *OPTIONS, *_btf_options(kernel), *options, "modules",
                 doing=f"Building the module for Linux {kernel.name}")
        yield folder
