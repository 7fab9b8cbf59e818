"""Kills training at random moments, and checks that no run is lost.

    python benchmarks/kills.py [--kills 200]

Runs checkpoint so often that many kills land in a save. After each kill the run must open, and
hold no fewer steps than before. In the end it must have the weights of an unbroken run, and one
row of metrics for each summary.
"""

import argparse
import csv
import random
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

import gymnasium
import numpy as np

from sparring import load, train
from sparring.runs.checkpoints import checkpoint_files
from sparring.runs.folder import RunFolder

EPISODE = 20
KILLS_PER_RUN = 25
EARLY_SHARE = 0.2
"""Of the kills, those that land while the run is still resuming."""


class Tape(gymnasium.Env):
    """Deterministic, and wide enough that its replay is saved in pieces."""

    observation_space = gymnasium.spaces.Box(-1, 1, (600,), np.float32)
    action_space = gymnasium.spaces.Discrete(3)

    def reset(self, seed: int | None = None, options: Any = None) -> Any:
        self.time = 0
        return np.zeros(600, np.float32), {}

    def step(self, action: int) -> Any:
        self.time += 1
        seen = np.sin(np.arange(600, dtype=np.float32) * self.time + action)
        return seen, float(action == self.time % 3), self.time == EPISODE, False, {}


def kill_once(run: Path, chance: random.Random) -> bool:
    """Whether the kill left a file half written."""
    command = [sys.executable, "-m", "sparring", "train", "--resume", "--out", str(run)]
    folder = RunFolder(run)
    saved = checkpoint_files(folder)
    with subprocess.Popen([*command, "--steps", "1e9"], stdout=subprocess.PIPE) as process:
        try:
            assert process.stdout is not None
            # The first line comes while the checkpoint is loaded, before anything is written.
            process.stdout.readline()
            # A fixed wait would, on a slow machine, put every kill before the first save.
            if chance.random() > EARLY_SHARE:
                while checkpoint_files(folder)[-1:] == saved[-1:] and process.poll() is None:
                    time.sleep(0.01)
            time.sleep(chance.uniform(0, 0.3))
            if process.poll() is not None:
                sys.exit(f"{run} did not resume.")
        finally:
            process.kill()
    return any(run.rglob("*.partial"))


def survives(folder: Path, algo: str, kills: int, chance: random.Random) -> bool:
    settings: dict[str, Any] = {
        "game": f"{Path(__file__).resolve()}:Tape",
        "algo": algo,
        "hidden_size": 16,
        "buffer_size": 2000 if algo == "dqn" else 200,
        "summary_every": EPISODE,
        "progress": False,
    }
    run, unbroken, steps, torn = folder / "killed", folder / "unbroken", 1000, 0
    train(**settings, out=run, steps=steps, checkpoint_every=EPISODE)
    for _ in range(kills):
        torn += kill_once(run, chance)
        before, steps = steps, load(run).steps
        if steps < before:
            return False
    steps += 10 * EPISODE
    ours = train(out=run, resume=True, steps=steps, progress=False).models["agent"].parameters()
    theirs = train(**settings, out=unbroken, steps=steps).models["agent"].parameters()
    with (run / "metrics.csv").open(encoding="utf-8") as file:
        rows = [int(row["step"]) for row in csv.DictReader(file)]
    same = all((ours[name] == theirs[name]).all() for name in ours)
    once_each = rows == list(range(EPISODE, steps + 1, EPISODE))
    print(f"{algo}: {kills} kills ({torn} in mid-file), {steps:,} steps, {same=}, {once_each=}")
    return same and once_each


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=200)
    total = parser.parse_args().kills
    chance, lost, share = random.Random(0), 0, min(KILLS_PER_RUN, -(-total // 2))
    for number, done in enumerate(range(0, total, share)):
        with tempfile.TemporaryDirectory() as folder:
            algo = ("dqn", "ppo")[number % 2]
            lost += not survives(Path(folder), algo, min(share, total - done), chance)
    print(f"{total} kills, {lost} runs lost")
    return int(lost > 0)


if __name__ == "__main__":
    sys.exit(main())
