# SPDX-License-Identifier: GPL-2.0
"""Folders, locks and programs on the host."""

import fcntl
import os
import shutil
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path
from typing import Callable, Iterator, Optional, Sequence, Union

ROOT = Path(__file__).resolve().parents[2]
BUILD = ROOT / "build"
CACHE = Path(os.environ.get("IB_SDP_CACHE") or Path(
    os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache",
    "ib_sdp")).resolve()
JOBS = f"-j{len(os.sched_getaffinity(0))}"

# A calling make must not pass its variables or job server on to Kbuild.
ENVIRONMENT = {
    **{name: value for name, value in os.environ.items()
       if name not in ("MAKEFLAGS", "MFLAGS", "MAKELEVEL")},
    "PATH": "/usr/sbin:/usr/bin:/sbin:/bin",
    "LC_ALL": "C.UTF-8",
}
PROGRESS_SECONDS = 20

Command = Sequence[Union[str, Path]]


class Error(Exception):
    """A failure whose message says all that the user needs."""


def say(message: str) -> None:
    print(message, file=sys.stderr, flush=True)


def run_main(main: Callable[[], int]) -> None:
    """Run a program's main function, with no traceback for an Error."""
    try:
        sys.exit(main())
    except Error as error:
        sys.exit(f"error: {error}")
    except KeyboardInterrupt:
        sys.exit(130)


def tied(command: Command) -> list[str]:
    """Wrap a command so that it cannot outlive this process."""
    return ["setpriv", "--pdeathsig", "TERM", *map(str, command)]


def run(*command: Union[str, Path], cwd: Optional[Path] = None,
        doing: str = "") -> str:
    """Return a command's output. With `doing`, show progress meanwhile."""
    if doing:
        say(f"{doing} ...")
    start = time.monotonic()
    with subprocess.Popen(tied(command), cwd=cwd, env=ENVIRONMENT, text=True,
                          stdin=subprocess.DEVNULL, stdout=subprocess.PIPE,
                          stderr=subprocess.PIPE) as process:
        while True:
            try:
                out, err = process.communicate(timeout=PROGRESS_SECONDS)
                break
            except subprocess.TimeoutExpired:
                if doing:
                    say(f"{doing} ... {time.monotonic() - start:.0f} s")
    if process.returncode:
        raise Error(f"{' '.join(map(str, command))} failed:\n"
                    f"{(err or out).rstrip()}")
    return out


@contextmanager
def locked(path: Path) -> Iterator[None]:
    """Keep other processes away from `path`."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with open(f"{path}.lock", "w") as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            say(f"Waiting for another process to finish {path} ...")
            fcntl.flock(lock, fcntl.LOCK_EX)
        yield


def cached(name: str, fill: Callable[[Path], None]) -> Path:
    """Return the cache's folder `name`, which `fill` makes on first use.

    Build trees record their own path, so a folder is filled in place, and a
    marker written last tells a whole one from an interrupted one.
    """
    folder = CACHE / name
    marker = folder / ".complete"
    if not marker.exists():
        with locked(folder):
            if not marker.exists():
                shutil.rmtree(folder, ignore_errors=True)
                folder.mkdir()
                fill(folder)
                marker.touch()
    return folder
