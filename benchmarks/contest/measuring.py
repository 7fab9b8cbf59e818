"""One run of one side of a row, and its figures."""

import json
import math
import sys
from dataclasses import replace
from pathlib import Path
from statistics import median
from typing import Any

import yaml

from contest import ROOT
from contest.environments import source_of
from contest.processes import SPARRING, Run, RunError, run_command, run_side, run_unity, scratch
from contest.rivals import GAME, OURS, SIDES
from contest.rows import Row

SEEDS_A_ROUND = 9
"""A seed needs anything from 2,000 to 40,000 decisions to solve CartPole, on either side."""


def measure(row: Row, side: str, python: Path, round_number: int, quick: bool) -> dict[str, Any]:
    settings = row.settings | SIDES[side].changes
    if quick:
        settings |= row.quick
    elif side in row.shorter:
        settings["steps"] = row.shorter[side]
    settled = settings.pop("settled", row.settled)
    match row.kind:
        case "rate":
            return _rate(side, python, settings | {"seed": round_number}, settled, row.cores)
        case "unity":
            return _unity(side, python, settings, settled)
        case "host":
            return _host(side, python, settings)
    first = round_number * SEEDS_A_ROUND
    return _solve(side, python, settings, range(first, first + (1 if quick else SEEDS_A_ROUND)))


def _rate(
    side: str, python: Path, settings: dict[str, Any], settled: int, cores: int
) -> dict[str, Any]:
    """Start-up is all that came before the steady stretch, less its share of steady training."""
    every = math.gcd(settled, settings["steps"])
    job = {"settings": settings, "every": every, "score": not SIDES[side].commit}
    run = run_side(side, python, job, cores)
    (start, end), rate = run.window(settled), run.rate(settled)
    trained = start.steps - settings.get("warmup", 0) * (side != GAME)
    return run.facts | {
        "rate": rate * (2 if settings.get("self_play") and side != GAME else 1),
        "startup_seconds": start.time - run.launched - trained / rate,
        "peak_bytes": end.peak_bytes,
    }


def _unity(side: str, python: Path, settings: dict[str, Any], settled: int) -> dict[str, Any]:
    sys.path.append(str(ROOT / "tests"))
    from contest.sides.games import ball_score
    from scores.rows import ROWS as LEARNING_ROWS
    from scores.running import run_scene

    run: Run
    with scratch() as folder:
        if "learning_row" in settings:
            scene = replace(LEARNING_ROWS[settings["learning_row"]], steps=settings["steps"])
            run, score = run_scene(scene, side, python, 0, folder)
        else:
            run = run_unity(side, python, folder, settings)
            score = None if side == GAME else ball_score(folder / "results/run/3DBall.onnx")
    return {
        "rate": run.rate(settled, settings["steps"]),
        "startup_seconds": run.marks[0].time - run.launched,
        "score": score,
    }


def _host(side: str, python: Path, settings: dict[str, Any]) -> dict[str, Any]:
    with scratch() as folder:
        command = [python, "-m", "contest.sides.host", json.dumps(settings)]
        return run_command(command, folder, source=source_of(side)).facts


def _solve(side: str, python: Path, settings: dict[str, Any], seeds: range) -> dict[str, Any]:
    runs = [_solve_once(side, python, settings | {"seed": seed}) for seed in seeds]
    unsolved = [run for run in runs if run["score"] < settings["target_score"]]
    if 2 * len(unsolved) >= len(runs):
        raise RunError(f"{len(unsolved)} of {len(runs)} seeds never reached the score.")
    return {
        "seconds": median(math.inf if run in unsolved else run["seconds"] for run in runs),
        "seeds": runs,
    }


def _solve_once(side: str, python: Path, settings: dict[str, Any]) -> dict[str, Any]:
    if side != OURS:
        run = run_side(side, python, {"settings": settings, "every": settings["test_every"]})
        return {"seconds": run.seconds, "steps": run.marks[-1].steps, "score": run.facts["score"]}
    with scratch() as folder:
        (folder / "config.yaml").write_text(yaml.safe_dump(settings), encoding="utf-8")
        run = run_command([*SPARRING, "train", "--config", "config.yaml", "--out", "run"], folder)
        result = json.loads((folder / "run" / "result.json").read_bytes())
    return {"seconds": run.seconds, "steps": result["steps"], "score": result["best_return"]}
