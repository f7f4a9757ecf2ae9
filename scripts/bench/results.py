# SPDX-License-Identifier: GPL-2.0
"""A run's figures, and their JSON file."""

import json
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Optional

from testbed import host

# A measurement's figures by name, such as per_second.
Cell = dict[str, float]


@dataclass
class Results:
    # Where they were measured, with a line for each place.
    setting: str = ""
    cells: dict[str, dict[str, Cell]] = field(default_factory=dict)
    failures: list[str] = field(default_factory=list)

    def put(self, row: str, column: str, cell: Cell) -> None:
        self.cells.setdefault(row, {})[column] = {
            name: float(f"{value:.6g}") for name, value in cell.items()}

    def get(self, row: str, column: str,
            figure: str = "per_second") -> Optional[float]:
        return self.cells.get(row, {}).get(column, {}).get(figure)

    def rate(self, row: str, column: str) -> float:
        """Messages a second, or KeyError."""
        return self.cells[row][column]["per_second"]

    def save(self, path: Path) -> None:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(json.dumps(asdict(self), indent=1) + "\n")

    @classmethod
    def load(cls, path: Path) -> "Results":
        try:
            return cls(**json.loads(path.read_text()))
        except (OSError, TypeError, ValueError) as error:
            raise host.Error(f"{path} holds no results: {error}") from None
