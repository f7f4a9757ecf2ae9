# SPDX-License-Identifier: GPL-2.0
"""Debian packages, unpacked into the cache and never installed.

The cache has package lists of its own, so that it needs no root and a new
kernel release does not start a long build in the middle of a day's work.
"""

import hashlib
import os
import re
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Optional, Sequence

from . import host

LISTS_LIFETIME = 7 * 24 * 3600
KEYRING = "/usr/share/keyrings/debian-archive-keyring.gpg"


@dataclass(frozen=True)
class Package:
    name: str
    version: str
    depends: tuple[str, ...] = ()

    def dependency(self, pattern: str) -> str:
        """Return the name of the first dependency that matches."""
        for name in self.depends:
            if re.match(pattern, name):
                return name
        raise host.Error(f"{self.name} has no dependency like {pattern}")


class Archive:
    """What the host's apt offers, given what the host has installed."""

    def __init__(self, name: str) -> None:
        self._folder = host.CACHE / name
        self._updated = self._folder / "updated"
        self._settings = {
            "Dir::State::Lists": f"{self._folder}/lists",
            "Dir::Cache": str(self._folder),
            "Dir::Cache::pkgcache": "pkgcache.bin",
            "Debug::NoLocking": "true",
            "APT::Sandbox::User": "root",
        }

    def _options(self) -> list[str]:
        return [f"-o{name}={value}" for name, value in self._settings.items()]

    def _stale(self) -> bool:
        return (not self._updated.exists() or
                time.time() - self._updated.stat().st_mtime > LISTS_LIFETIME)

    def _update(self) -> None:
        try:
            host.run("apt-get", *self._options(), "update", "--error-on=any",
                     doing=f"Fetching package lists into {self._folder}")
        except host.Error as error:
            # One dead source, or no network, need not stop the work.
            host.say(f"warning: {error}")
        if any((self._folder / "lists").glob("*_Packages*")):
            self._updated.touch()

    def _apt(self, program: str, *arguments: str, cwd: Optional[Path] = None,
             doing: str = "") -> str:
        if self._stale():
            with host.locked(self._folder):
                for name in ("lists/partial", "archives/partial"):
                    (self._folder / name).mkdir(parents=True, exist_ok=True)
                if self._stale():
                    self._update()
        try:
            return host.run(program, *self._options(), *arguments, cwd=cwd,
                            doing=doing)
        except host.Error as error:
            self._updated.unlink(missing_ok=True)
            raise host.Error(f"{error}\nThe next run will fetch new package "
                             "lists.") from None

    def mirror(self, label: str) -> str:
        """Return the address of the source with this label, or nothing."""
        return self._apt("apt-get", "indextargets", "--format", "$(REPO_URI)",
                         f"Label: {label}").partition("\n")[0]

    def find(self, name: str) -> Package:
        """Return the version of a package that apt would install."""
        text = self._apt("apt-cache", "show", "--no-all-versions", name)
        fields = dict(re.findall(r"^(\S+): (.*)$", text, re.MULTILINE))
        return Package(name, fields["Version"], tuple(re.findall(
            r"(?:^|[,|] )([^\s,]+)", fields.get("Depends", ""))))

    def plan(self, names: Sequence[str]) -> list[Package]:
        """Return these packages, and the dependencies that are missing."""
        text = self._apt("apt-get", "install", "--simulate", "--reinstall",
                         "--no-install-recommends", *names)
        return [Package(name, version) for name, version in re.findall(
            r"^Inst (\S+) (?:\[\S+\] )?\((\S+)", text, re.MULTILINE)]

    def download(self, packages: Sequence[Package], folder: Path) -> None:
        """Put the packages' .deb files into `folder`."""
        self._apt("apt-get", "download",
                  *(f"{each.name}={each.version}" for each in packages),
                  cwd=folder, doing=f"Downloading {_summary(packages)}")

    def unpack(self, packages: Sequence[Package], folder: Path) -> None:
        """Download packages and put their files under `folder`."""
        with tempfile.TemporaryDirectory(dir=folder) as downloads:
            self.download(packages, Path(downloads))
            host.say(f"Unpacking {_summary(packages)} ...")
            for deb in sorted(Path(downloads).iterdir()):
                host.run("dpkg-deb", "-x", deb, folder)


class Release(Archive):
    """Suites of Debian, whatever the host is and has. `prefer` is one."""

    def __init__(self, *suites: str, prefer: str = "",
                 architecture: str = "amd64") -> None:
        super().__init__(f"apt-{suites[0]}-{architecture}")
        self._suites = suites
        self._settings |= {
            "APT::Architecture": architecture,
            "APT::Architectures": architecture,
            "Dir::Etc::SourceList": f"{self._folder}/sources.list",
            "Dir::Etc::SourceParts": "/dev/null",
            "Dir::Etc::Preferences": "/dev/null",
            "Dir::Etc::PreferencesParts": "/dev/null",
            "Dir::State::status": "/dev/null",
            "APT::Default-Release": prefer,
            "Acquire::Languages": "none",
            "Acquire::GzipIndexes": "false",
        }

    def _update(self) -> None:
        (self._folder / "sources.list").write_text("".join(
            f"deb [signed-by={KEYRING}] {_mirror(suite)} {suite} main\n"
            for suite in self._suites))
        super()._update()


HOST = Archive("apt")
BOOKWORM = Release("bookworm", "bookworm-security")
BACKPORTS = Release("trixie", "trixie-backports", prefer="trixie-backports")


def _mirror(suite: str) -> str:
    chosen = os.environ.get("IB_SDP_MIRROR")
    main = (chosen or HOST.mirror("Debian")).rstrip("/")
    if not main:
        raise host.Error("apt knows no Debian mirror: set IB_SDP_MIRROR to "
                         "the address of one, which ends in /debian")
    if not suite.endswith("-security"):
        return main
    return (os.environ.get("IB_SDP_SECURITY_MIRROR")
            or (not chosen and HOST.mirror("Debian-Security"))
            or f"{main}-security")


def _summary(packages: Sequence[Package]) -> str:
    if len(packages) > 6:
        return f"{len(packages)} packages"
    return ", ".join(package.name for package in packages)


def key_of(packages: Sequence[Package]) -> str:
    """Return a short name for these packages in these versions."""
    return hashlib.sha256(repr(packages).encode()).hexdigest()[:12]


def merge_usr(folder: Path) -> None:
    """Move bin, lib and the like into usr, where newer packages have them."""
    for name in ("bin", "sbin", "lib", "lib64"):
        if (folder / name).is_dir():
            (folder / "usr").mkdir(exist_ok=True)
            host.run("cp", "-al", folder / name, folder / "usr")
            host.run("rm", "-r", folder / name)


def layer(names: Sequence[str]) -> Path:
    """Return a tree of these packages and the dependencies the host lacks.

    They are the host's versions, since they run on the host's libraries. No
    maintainer script runs, so no daemon starts and no user is added.
    """
    packages = HOST.plan(names)

    def fill(folder: Path) -> None:
        HOST.unpack(packages, folder)
        # On the host these are links, which a layer's folders would hide.
        merge_usr(folder)

    return host.cached(f"layer-{key_of(packages)}", fill)
