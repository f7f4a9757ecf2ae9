# SPDX-License-Identifier: GPL-2.0
"""Stands in for busctl, with the units of $SDPCTL_ROOT/units.json."""

import json
import os
import re
import sys
from fnmatch import fnmatch
from pathlib import Path

root = Path(os.environ["SDPCTL_ROOT"])
units = json.loads((root / "units.json").read_text())
path, _, method, *arguments = sys.argv[sys.argv.index("call") + 2:]

if method == "Reload":
    with open(root / "reloads", "a") as reloads:
        reloads.write(".")
    sys.exit()
if method == "Get":
    reply = {"data": units.get("manager", [])}
elif method == "ListUnitsByPatterns":
    reply = [[name] for name in units if fnmatch(name, arguments[-1])]
else:
    name = re.sub("_(..)", lambda code: chr(int(code[1], 16)),
                  path.rpartition("/")[2])
    facts = {"Id": name, "ActiveState": "inactive",
             **units.get(name, {"LoadState": "not-found"})}
    reply = {key: {"data": value} for key, value in facts.items()}
json.dump({"data": [reply]}, sys.stdout)
