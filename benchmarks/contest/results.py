"""The results file. A row is measured whole, and says when and where."""

import json
import os
import platform
import re
from datetime import UTC, datetime
from pathlib import Path
from statistics import median
from typing import Any

from contest.rivals import OURS


class Results:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.rows: dict[str, dict[str, Any]] = (
            json.loads(path.read_bytes())["rows"] if path.exists() else {}
        )

    def put(self, row: str, found: dict[str, Any]) -> None:
        """`found` has each side's `runs`, in the order of the rounds, or else its `failures`."""
        when = datetime.now(UTC).isoformat(timespec="seconds")
        self.rows[row] = found | {"measured": when, "machine": machine()}
        self.path.parent.mkdir(parents=True, exist_ok=True)
        text = json.dumps({"format": 2, "rows": self.rows}, indent=1, default=str)
        self.path.write_text(text + "\n", encoding="utf-8")

    def runs(self, row: str, side: str) -> list[dict[str, Any]]:
        return self.rows.get(row, {}).get("runs", {}).get(side, [])

    def typical(self, row: str, side: str, figure: str) -> float | None:
        values = [run[figure] for run in self.runs(row, side) if figure in run]
        return median(values) if values else None

    def ratios(self, row: str, rival: str) -> list[float]:
        """How many times as fast Sparring was, in each round."""
        return [
            ours["rate"] / theirs["rate"] if "rate" in ours else theirs["seconds"] / ours["seconds"]
            for ours, theirs in zip(self.runs(row, OURS), self.runs(row, rival), strict=False)
        ]


def machine() -> str:
    processor, details = platform.processor(), Path("/proc/cpuinfo")
    if details.exists():
        text = details.read_text(encoding="utf-8")
        if model := re.search(r"model name\s*: (.*)", text):
            processor = model[1] + (", AVX-512" if "avx512f" in text else "")
    system = f"{platform.system()} {platform.machine()}"
    return f"{processor}, {os.cpu_count()} cores, {system}, Python {platform.python_version()}"
