# SPDX-License-Identifier: GPL-2.0
"""What the benchmark needs of a machine, and real machines that offer it."""

import os
import shlex
import subprocess
import tempfile
import time
from typing import IO, Callable, Protocol, Sequence

from testbed import host
from testbed.guest import POLL_SECONDS, TIMEOUT

# Closing the input ends the command's whole group, even at ssh's far end.
TETHER = "exec 3<&0 </dev/null; (read -r _ <&3; kill 0) >&- 2>&- &"


class Job(Protocol):
    @property
    def stdout(self) -> str: ...

    def wait(self, timeout: float = ...) -> "Job": ...

    def wait_for_output(self, text: str) -> "Job": ...

    def kill(self) -> "Job": ...


class Node(Protocol):
    """A guest or a Host. Commands are for "sh -e" in the checkout."""

    address: str

    def start(self, command: str) -> Job: ...


def output(node: Node, command: str, timeout: float = TIMEOUT) -> str:
    job = node.start(command)
    try:
        return job.wait(timeout).stdout
    finally:
        job.kill()


def _read(file: IO[bytes]) -> str:
    size = os.fstat(file.fileno()).st_size
    return os.pread(file.fileno(), size, 0).decode(errors="replace")


class HostJob:
    def __init__(self, shell: Sequence[str], command: str) -> None:
        self._command = command
        self._out = tempfile.TemporaryFile()
        self._err = tempfile.TemporaryFile()
        script = (f"{TETHER}\nPATH=$PATH:/usr/sbin:/sbin\n"
                  f"cd {shlex.quote(str(host.ROOT))}\n{command}")
        self._process = subprocess.Popen(
            [*shell, f"setsid --wait sh -ec {shlex.quote(script)}"],
            stdin=subprocess.PIPE, stdout=self._out, stderr=self._err)

    @property
    def stdout(self) -> str:
        return _read(self._out)

    def _error(self, what: str) -> host.Error:
        return host.Error(f"{what}:\n$ {self._command}\n{self.stdout}"
                          f"{_read(self._err)}".rstrip())

    def _ended(self) -> bool:
        return self._process.poll() is not None

    def _wait_until(self, condition: Callable[[], bool],
                    timeout: float) -> None:
        deadline = time.monotonic() + timeout
        while not condition():
            if time.monotonic() > deadline:
                raise self._error(f"{timeout:g} s passed")
            time.sleep(POLL_SECONDS)

    def wait(self, timeout: float = TIMEOUT) -> "HostJob":
        self._wait_until(self._ended, timeout)
        if self._process.returncode:
            raise self._error(f"exit status {self._process.returncode}")
        return self

    def wait_for_output(self, text: str) -> "HostJob":
        self._wait_until(lambda: self._ended() or text in self.stdout, TIMEOUT)
        if text not in self.stdout:
            raise self._error(f"ended without {text!r}")
        return self

    def kill(self) -> "HostJob":
        self._process.communicate()
        return self


class Host:
    """A real machine, whose `shell` takes a command as one more argument."""

    def __init__(self, shell: Sequence[str], address: str = "") -> None:
        self._shell = shell
        self.address = address

    def start(self, command: str) -> HostJob:
        return HostJob(self._shell, command)
