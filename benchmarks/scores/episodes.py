"""The game's own record of each training episode, from which both sides' curves are made."""

from pathlib import Path

import numpy as np

_FILE = "episodes.txt"
POINTS = 10


def open_log():
    """In the working folder. Each line is the decisions so far, and an episode's return."""
    return Path(_FILE).open("w", 1, "utf-8")


def curve(folder: Path, steps: int) -> list[float | None]:
    """The mean return of the episodes that ended in each tenth of the run."""
    ended, returns = np.loadtxt(folder / _FILE, ndmin=2).T
    parts = (returns[(ended - 1) * POINTS // steps == part] for part in range(POINTS))
    return [round(part.mean(), 3) if len(part) else None for part in parts]
