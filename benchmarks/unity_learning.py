"""How well `sparring-learn` learns the stand-in scenes, over several seeds.

    python benchmarks/unity_learning.py [--seeds 5] [CASE ...]

Each line gives the mean return when onnxruntime plays the exported model, for each seed. The best
possible is about 1 (0.96 in the corridor, 100 for the ball).
"""

import argparse
import contextlib
import io
import sys
import tempfile
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

from scores.player import model_score
from support.unity_learning import QUICK, learn, onnx_returns

BALL = {"network_settings": {"normalize": True}, "max_steps": 103_000}
"""ML-Agents' defaults. 80 agents divide their buffer, and 12 and 84 leave 8 rows over."""
CASES = {
    "mixed": ("--scene mixed --agents 16", QUICK | {"max_steps": 9000}),
    "corridor": ("--scene corridor --agents 16", {"trainer_type": "dqn", "max_steps": 10_000}),
    "camera-chw": ("--scene camera --agents 16 --layout chw", QUICK | {"max_steps": 3000}),
    "camera-hwc": ("--scene camera --agents 16 --layout hwc", QUICK | {"max_steps": 3000}),
    **{f"ball-{agents}": (f"--scene ball --agents {agents}", BALL) for agents in (12, 80, 84)},
}


def returns_of(case: str, seed: int) -> dict[str, float]:
    scene, section = CASES[case]
    with tempfile.TemporaryDirectory() as folder, contextlib.redirect_stdout(io.StringIO()):
        run = learn(Path(folder), {"default_settings": section}, scene, f"--seed={seed}")
        if section is BALL:  # Its best episodes are its longest, so each agent's first counts.
            return {"3DBall": model_score(run / "3DBall.onnx", "ball")}
        return onnx_returns(run, Path(folder), scene, episodes=96)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("cases", nargs="*", metavar="CASE", help=", ".join(CASES))
    parser.add_argument("--seeds", type=int, default=5)
    arguments = parser.parse_args()
    if unknown := set(arguments.cases) - CASES.keys():
        parser.error(f"there is no case {min(unknown)}")
    for case in arguments.cases or CASES:
        results = [returns_of(case, seed) for seed in range(arguments.seeds)]
        for behavior in results[0]:
            figures = "  ".join(f"{each[behavior]:7.3f}" for each in results)
            print(f"{case:12}{behavior:10}{figures}", flush=True)


if __name__ == "__main__":
    main()
