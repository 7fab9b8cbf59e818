"""The results file. Each entry says when and where it was measured."""

import json
import os
import platform
import re
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from contest.rows import OURS


class Results:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.rows: dict[str, dict[str, dict[str, Any]]] = (
            json.loads(path.read_bytes())["rows"] if path.exists() else {}
        )

    def put(self, row: str, side: str, found: dict[str, Any]) -> None:
        when = datetime.now(UTC).isoformat(timespec="seconds")
        self.rows.setdefault(row, {})[side] = found | {"measured": when, "machine": machine()}
        self.path.parent.mkdir(parents=True, exist_ok=True)
        text = json.dumps({"format": 1, "rows": self.rows}, indent=1)
        self.path.write_text(text + "\n", encoding="utf-8")

    def get(self, row: str, side: str) -> dict[str, Any] | None:
        found = self.rows.get(row, {}).get(side)
        return None if found is None or "failure" in found else found

    def ratio(self, row: str, peer: str) -> float | None:
        """How many times as fast Sparring was. None unless the two can be compared."""
        ours, theirs = self.get(row, OURS), self.get(row, peer)
        if not ours or not theirs or any(ours[key] != theirs[key] for key in ("machine", "quick")):
            return None
        if "rate" in ours:
            return ours["rate"] / theirs["rate"]
        return theirs["seconds"] / ours["seconds"]


def machine() -> str:
    processor, details = platform.processor(), Path("/proc/cpuinfo")
    if details.exists():
        text = details.read_text(encoding="utf-8")
        if model := re.search(r"model name\s*: (.*)", text):
            processor = model[1] + (", AVX-512" if "avx512f" in text else "")
    system = f"{platform.system()} {platform.machine()}"
    return f"{processor}, {os.cpu_count()} cores, {system}, Python {platform.python_version()}"
