# SPDX-License-Identifier: GPL-2.0
"""Running sdpctl on the host, against a made-up /proc and /sys."""

import json
import os
import pty
import subprocess

from testbed import host
from support.tools import SDPCTL


def build():
    for folder in "tools", "userspace-tests/tools/sdpctl":
        host.run("make", "-s", "-C", host.ROOT / folder)


class Tree:
    """A folder that stands for / when sdpctl runs."""

    def __init__(self, root):
        self.root = root
        self.environment = {"SDPCTL_ROOT": str(root), "LC_ALL": "C.UTF-8",
                            "TERM": "xterm"}
        (root / "proc/net").mkdir(parents=True)

    def write(self, folder, **files):
        """Each file gets a line break at its end, as the kernel's have."""
        for name, value in files.items():
            path = self.root / folder / name
            path.parent.mkdir(parents=True, exist_ok=True)
            data = value if isinstance(value, bytes) else str(value).encode()
            path.write_bytes(data + b"\n")

    def link(self, path, target):
        (self.root / path).parent.mkdir(parents=True, exist_ok=True)
        (self.root / path).symlink_to(target)

    def run(self, arguments, status=0, program=SDPCTL):
        result = subprocess.run([program, *arguments.split()], text=True,
                                env=self.environment, capture_output=True)
        assert result.returncode == status, result.stdout + result.stderr
        return result

    def json(self, arguments, status=0):
        return json.loads(self.run(f"{arguments} --json", status).stdout)

    def on_terminal(self, arguments):
        """What a terminal receives, which must be less than 4 KiB."""
        ours, theirs = pty.openpty()
        with open(ours, "rb") as screen:
            subprocess.run([SDPCTL, *arguments.split()], stdout=theirs,
                           env=self.environment, check=True)
            os.write(theirs, b"\0")
            os.close(theirs)
            return b"".join(iter(lambda: screen.read(1), b"\0"))
