# SPDX-License-Identifier: GPL-2.0
"""Line coverage of kernel/, from the debug kernel's gcov.

While $IB_SDP_COVERAGE names a folder, debug guests get a module that counts,
and each leaves its counts there when it stops.
"""

import json
import os
from collections import Counter, defaultdict
from pathlib import Path
from typing import Optional

from . import host
from .guest import Guest

VARIABLE = "IB_SDP_COVERAGE"
FOLDER = host.BUILD / "coverage"
OBJECTS = FOLDER / "debug"

# For each file, how often each of its lines ran.
Lines = dict[str, Counter[int]]


def folder_for(kernel: str) -> Optional[Path]:
    name = os.environ.get(VARIABLE)
    return Path(name) if name and kernel == "debug" else None


def collect(guest: Guest, folder: Path) -> None:
    """Unloaded modules count too: the kernel keeps their data."""
    guest.run(f"mkdir /share/gcov; cd /sys/kernel/debug/gcov{OBJECTS}\n"
              "find . -name '*.gcda' -exec cp --parents -t /share/gcov {} +",
              timeout=600)
    root = guest.share / "gcov"
    data = sorted(root.rglob("*.gcda"))
    for path in data:
        notes = path.with_suffix(".gcno")
        notes.symlink_to(OBJECTS / notes.relative_to(root))
    folder.mkdir(parents=True, exist_ok=True)
    (folder / f"{guest.console.parent.name}.json").write_text(
        host.run("gcov", "--json-format", "--stdout", *data))


def merge(folder: Path) -> Lines:
    """Add up what guests have left, without the KUnit tests' own lines."""
    lines: Lines = defaultdict(Counter)
    for path in folder.glob("*.json"):
        for document in map(json.loads, path.read_text().splitlines()):
            for source in document["files"]:
                name = os.path.relpath(
                    Path(document["current_working_directory"],
                         source["file"]), OBJECTS)
                if (name.startswith("kernel/")
                        and not name.startswith("kernel/tests/")):
                    for line in source["lines"]:
                        lines[name][line["line_number"]] += line["count"]
    return lines
