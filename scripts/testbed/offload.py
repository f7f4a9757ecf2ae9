# SPDX-License-Identifier: GPL-2.0
"""Compiling a guest's kernel modules on the host, as distcc would.

An emulated compiler takes 20 minutes over ib_sdp. The guest sends each source
file with the module's headers, and the same compiler sees no others here, so
a file that the guest lacks still fails the build. All else runs in the guest.
"""

import hashlib
import shlex
import shutil
import subprocess
import tarfile
import tempfile
import threading
import time
from pathlib import Path

from . import host, kernels
from .guest import Guest

WRAPPER = Path(__file__).with_name("offload.sh")
OBJECTS = host.BUILD / "offload"
POLL_SECONDS = 0.05
# Stands for the module's folder, which each version and each job has anew.
FOLDER = "@MODULE@"


def _files(folder: Path) -> list[Path]:
    return sorted(path for path in folder.rglob("*") if path.is_file())


def _key(words: list[str], sources: Path) -> str:
    return hashlib.sha256(repr((words, [
        (path.relative_to(sources), path.read_bytes())
        for path in _files(sources)])).encode()).hexdigest()


def _compile(words: list[str], folder: Path, messages: Path) -> list[Path]:
    """Run the command words[1:] in words[0]. Return the files that it made."""
    cwd, *command = (word.replace(FOLDER, str(folder)) for word in words)
    sources = _files(folder)
    with messages.open("w") as log:
        subprocess.run([*command, f"-ffile-prefix-map={folder}=."], cwd=cwd,
                       env=host.ENVIRONMENT, stdin=subprocess.DEVNULL,
                       stdout=log, stderr=log, check=True)
    return [path for path in _files(folder) if path not in sources]


def _build(words: list[str], job: Path) -> Path:
    """Return a folder of what the command makes, which is kept for reuse."""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        host.run("tar", "-C", folder, "-xf", job / "sources.tar")
        kept = OBJECTS / _key(words, folder)
        with host.locked(kept):
            if not kept.exists():
                made = _compile(words, folder, job / "messages")
                for path in set(_files(folder)).difference(made):
                    path.unlink()
                for path in folder.rglob("*.d"):
                    path.write_text(path.read_text().replace(name, FOLDER))
                shutil.copytree(folder, f"{kept}.new", dirs_exist_ok=True)
                Path(f"{kept}.new").rename(kept)
    return kept


def _answer(job: Path) -> None:
    try:
        module, *words = (job / "request").read_text().split("\0")[:-1]
        kept = _build([word.replace(module, FOLDER) for word in words], job)
        made = shutil.copytree(kept, job / "made")
        for path in made.rglob("*.d"):
            path.write_text(path.read_text().replace(FOLDER, module))
        with tarfile.open(job / "made.tar", "w") as archive:
            for path in _files(made):
                archive.add(path, path.relative_to(made))
        shutil.rmtree(made)
    except subprocess.CalledProcessError:
        # The compiler has said why.
        pass
    finally:
        (job / "answered").touch()


def _serve(guest: Guest) -> None:
    while guest.qemu.alive():
        try:
            for marker in guest.share.glob("offload/*/asked"):
                taken = marker.with_name("taken")
                if taken.exists():
                    continue
                taken.touch()
                threading.Thread(target=_answer, args=(marker.parent,),
                                 daemon=True).start()
        except FileNotFoundError:
            # The guest has just removed a finished job.
            pass
        time.sleep(POLL_SECONDS)


def start(guest: Guest) -> None:
    """Compile for the guest until it stops. Its kernel must be Debian's."""
    variables = kernels.get(guest.kernel).headers / ".kernelvariables"
    (guest.share / "offload").mkdir()
    shutil.copy(WRAPPER, guest.share)
    guest.run(f"""
        install /share/{WRAPPER.name} /usr/local/bin/offload
        printf '%s\\n' DEBIAN_KERNEL_USE_CCACHE=y \\
            CCACHE=/usr/local/bin/offload >>{shlex.quote(str(variables))}
    """)
    threading.Thread(target=_serve, args=(guest,), daemon=True).start()
