"""What the default settings score, over seeds from 0. Prints their table in docs/results.md.

    python benchmarks/default_scores.py [GAME ...] [--out runs/defaults] [--jobs 2]

Each row is one `sparring sweep`, so a second call goes on where the first stopped.
"""

import argparse
import csv
import subprocess
import sys
from pathlib import Path
from statistics import median

ROWS = [
    ("CartPole-v1", "ppo", 100_000, 475),
    ("CartPole-v1", "dqn", 100_000, 475),
    ("Acrobot-v1", "ppo", 100_000, -100),
    ("Acrobot-v1", "dqn", 100_000, -100),
    ("Pendulum-v1", "ppo", 200_000, -200),
    ("Pendulum-v1", "sac", 20_000, -170),
    ("CartPole-v0", "nrowan", 30_000, 187),
    ("CartPole-v0", "noisy-dqn", 30_000, 165),
    ("CartPole-v0", "reinforce", 200_000, 165),
    ("maze", "dqn", 30_000, 0.8),
    ("pole", "ppo", 100_000, 180),
    ("ball", "ppo", 150_000, 180),
]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("games", nargs="*", metavar="GAME")
    parser.add_argument("--out", type=Path, default=Path("runs/defaults"))
    parser.add_argument("--jobs", default="2")
    options = parser.parse_args()
    print("| game | algorithm | steps | each seed | median | aim |\n|---|---|--:|---|--:|--:|")
    missed = 0
    for game, algo, steps, aim in (row for row in ROWS if row[0] in (options.games or row)):
        out = options.out / f"{game}-{algo}"
        flags = ["--algo", algo, "--steps", str(steps), "--episodes", "50", "--jobs", options.jobs]
        flags += ["--seeds", "10" if game == "CartPole-v1" else "5"]
        command = [sys.executable, "-m", "sparring", "sweep", game, "--out", str(out), *flags]
        subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
        with (out / "runs.csv").open(encoding="utf-8-sig") as file:
            scores = [float(row["mean_return"]) for row in csv.DictReader(file)]
        missed += median(scores) < aim
        each = ", ".join(f"{score:.4g}" for score in scores)
        print(
            f"| {game} | {algo} | {steps:,} | {each} | {median(scores):.4g} | {aim} |", flush=True
        )
    return int(missed > 0)


if __name__ == "__main__":
    sys.exit(main())
