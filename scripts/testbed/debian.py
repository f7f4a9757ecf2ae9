# SPDX-License-Identifier: GPL-2.0
"""Debian packages, unpacked into the cache and never installed.

The cache has package lists of its own, so that it needs no root and a new
kernel release does not start a long build in the middle of a day's work.
"""

import hashlib
import re
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Optional, Sequence

from . import host

APT = host.CACHE / "apt"
LISTS_UPDATED = APT / "updated"
LISTS_LIFETIME = 7 * 24 * 3600
APT_OPTIONS = [
    "-o", f"Dir::State::Lists={APT}/lists",
    "-o", f"Dir::Cache={APT}",
    "-o", "Dir::Cache::pkgcache=pkgcache.bin",
    "-o", "Debug::NoLocking=true",
    "-o", "APT::Sandbox::User=root",
]


@dataclass(frozen=True)
class Package:
    name: str
    version: str
    depends: tuple[str, ...]

    def dependency(self, pattern: str) -> "Package":
        """Return the first dependency whose name matches."""
        for name in self.depends:
            if re.match(pattern, name):
                return find(name)
        raise host.Error(f"{self.name} has no dependency like {pattern}")


def _update_lists() -> None:
    (APT / "lists/partial").mkdir(parents=True, exist_ok=True)
    (APT / "archives/partial").mkdir(parents=True, exist_ok=True)
    try:
        host.run("apt-get", *APT_OPTIONS, "update", "--error-on=any",
                 doing="Fetching Debian's package lists")
    except host.Error as error:
        # One dead source, or no network, need not stop the work.
        host.say(f"warning: {error}")
    if any((APT / "lists").glob("*_Packages*")):
        LISTS_UPDATED.touch()


def _apt(program: str, *arguments: str, cwd: Optional[Path] = None,
         doing: str = "") -> str:
    if (not LISTS_UPDATED.exists()
            or time.time() - LISTS_UPDATED.stat().st_mtime > LISTS_LIFETIME):
        with host.locked(APT):
            _update_lists()
    try:
        return host.run(program, *APT_OPTIONS, *arguments, cwd=cwd,
                        doing=doing)
    except host.Error as error:
        LISTS_UPDATED.unlink(missing_ok=True)
        raise host.Error(f"{error}\nThe next run will fetch new package "
                         "lists. Debian 12's main and security archives "
                         "must be among apt's sources.") from None


def find(name: str) -> Package:
    """Return the version of a package that apt would install."""
    text = _apt("apt-cache", "show", "--no-all-versions", name)
    fields = dict(re.findall(r"^(\S+): (.*)$", text, re.MULTILINE))
    depends = re.findall(r"(?:^|[,|] )([^\s,]+)", fields.get("Depends", ""))
    return Package(name, fields["Version"], tuple(depends))


def download(packages: Sequence[Package], folder: Path) -> None:
    """Put the packages' .deb files into `folder`."""
    names = ", ".join(package.name for package in packages)
    _apt("apt-get", "download",
         *(f"{package.name}={package.version}" for package in packages),
         cwd=folder, doing=f"Downloading {names}")


def unpack(packages: Sequence[Package], folder: Path) -> None:
    """Download packages and put their files under `folder`."""
    with tempfile.TemporaryDirectory(dir=folder) as downloads:
        download(packages, Path(downloads))
        for deb in sorted(Path(downloads).iterdir()):
            host.run("dpkg-deb", "-x", deb, folder,
                     doing=f"Unpacking {deb.name}")


def _merge_usr(folder: Path) -> None:
    """On the host these are links, which a layer's folders would hide."""
    for name in ("bin", "sbin", "lib", "lib64"):
        if (folder / name).is_dir():
            (folder / "usr").mkdir(exist_ok=True)
            host.run("cp", "-a", folder / name, folder / "usr")
            host.run("rm", "-r", folder / name)


def layer(names: Sequence[str]) -> Path:
    """Return a tree of these packages and the dependencies the host lacks.

    No maintainer script runs, so no daemon starts and no user is added.
    """
    plan = _apt("apt-get", "install", "--simulate", "--reinstall",
                "--no-install-recommends", *names)
    packages = [Package(name, version, ()) for name, version in re.findall(
        r"^Inst (\S+) (?:\[\S+\] )?\((\S+)", plan, re.MULTILINE)]
    key = hashlib.sha256(repr(packages).encode()).hexdigest()[:12]

    def fill(folder: Path) -> None:
        unpack(packages, folder)
        _merge_usr(folder)

    return host.cached(f"layer-{key}", fill)
