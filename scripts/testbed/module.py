# SPDX-License-Identifier: GPL-2.0
"""Builds of the module, in a folder for each kernel."""

import re
from contextlib import contextmanager
from pathlib import Path
from typing import Iterator

from . import host
from .kernels import Kernel

# What a plain "make" leaves among the sources.
GENERATED = re.compile(r"^\.|\.(o|ko|mod|mod\.c|order|gcno)$")
# Guests have no use for debug information, or for BTF, which needs pahole.
OPTIONS = ("CONFIG_DEBUG_INFO_BTF_MODULES=", "W=1", "KCFLAGS=-Werror -g0")


def _link_sources(folder: Path) -> None:
    """Kbuild writes beside the sources, so each kernel gets links to them."""
    for link in folder.rglob("*"):
        if link.is_symlink() and not link.exists():
            link.unlink()
    for source in (host.ROOT / "Kbuild", *host.ROOT.glob("kernel/**/*"),
                   *host.ROOT.glob("include/**/*")):
        link = folder / source.relative_to(host.ROOT)
        if (source.is_file() and not GENERATED.search(source.name)
                and link.resolve() != source):
            link.parent.mkdir(parents=True, exist_ok=True)
            link.unlink(missing_ok=True)
            link.symlink_to(source)


@contextmanager
def built(kernel: Kernel, *options: str,
          variant: str = "module") -> Iterator[Path]:
    """Update a build, and lend its folder while nobody else can change it."""
    if not (host.ROOT / "Kbuild").exists():
        raise host.Error(f"{host.ROOT}/Kbuild is missing")
    folder = host.BUILD / variant / kernel.name
    with host.locked(folder):
        _link_sources(folder)
        host.run("make", "-s", host.JOBS, "-C", kernel.headers, f"M={folder}",
                 *OPTIONS, *options, "modules",
                 doing=f"Building the module for Linux {kernel.name}")
        yield folder
