"""How a measured process tells of its progress: lines of JSON in its working folder."""

import json
import os
import sys
import time
from pathlib import Path
from typing import Any, NamedTuple


class Mark(NamedTuple):
    steps: int
    time: float
    cpu: float
    peak_bytes: int


class Notes:
    def __init__(self, every: int = 1) -> None:
        self._every, self._due = every, 0
        self._file = Path(f"notes-{os.getpid()}.jsonl").open("w", 1, "utf-8")  # noqa: SIM115

    def reached(self, steps: int) -> bool:
        """Call when any update due at `steps` is done. True at each multiple of `every`."""
        if steps < self._due:
            return False
        self._due = (steps // self._every + 1) * self._every
        self.tell(mark=Mark(steps, time.time(), time.process_time(), _peak_bytes()))
        return steps > 0

    def tell(self, **facts: Any) -> None:
        print(json.dumps(facts), file=self._file)


def read_notes(folder: Path) -> tuple[list[Mark], dict[str, Any]]:
    """The marks, and the last value of every other fact. Several writers' steps are summed."""
    marks, facts = [], {}
    for path in folder.glob("notes-*.jsonl"):
        for line in path.read_bytes().splitlines():
            facts |= json.loads(line)
            if mark := facts.pop("mark", None):
                marks.append((path, Mark(*mark)))
    steps, merged = {}, []
    for path, mark in sorted(marks, key=lambda pair: pair[1].time):
        steps[path] = mark.steps
        merged.append(mark._replace(steps=sum(steps.values())))
    return merged, facts


def _peak_bytes() -> int:
    if sys.platform == "linux":  # Here getrusage would count the parent's peak from before exec.
        status = Path("/proc/self/status").read_text(encoding="utf-8")
        return 1024 * int(status.partition("VmHWM:")[2].split()[0])
    import resource

    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
