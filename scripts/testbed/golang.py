# SPDX-License-Identifier: GPL-2.0
"""A current Go, which may be years ahead of the host's."""

from pathlib import Path

from . import debian, host


def current() -> Path:
    """Return the go command of Debian's backports."""
    archive = debian.BACKPORTS
    name = archive.find("golang-go").dependency(r"golang-[\d.]+-go")
    compiler = archive.find(name)

    def fill(folder: Path) -> None:
        archive.unpack(
            [compiler, archive.find(compiler.dependency("golang-.*-src"))],
            folder)

    folder = host.cached(f"golang-{compiler.version}", fill)
    return next(folder.glob("usr/lib/go-*/bin/go"))
