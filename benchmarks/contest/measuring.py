"""One side of one row: from its runs to its figures."""

import json
import math
import sys
import time
from dataclasses import replace
from pathlib import Path
from statistics import median
from typing import Any

import yaml

from contest import ROOT
from contest.environments import versions
from contest.processes import SPARRING, Run, RunError, run_command, run_side, run_unity, scratch
from contest.rows import OURS, Row

SEEDS = 5


def measure(row: Row, side: str, python: Path, quick: bool) -> dict[str, Any]:
    started = time.time()
    method = {"rate": _rate, "solve": _solve, "unity": _unity}[row.kind]
    if side == OURS and not quick:
        method(row, side, python, True)  # Fills the caches of compiled kernels and C# builds.
    found = method(row, side, python, quick)
    return found | {"versions": versions(side, python), "benchmark_seconds": time.time() - started}


def _settings(row: Row, side: str, quick: bool) -> tuple[dict[str, Any], int]:
    settings = row.settings | (row.ours if side == OURS else {}) | (row.quick if quick else {})
    return settings, settings.pop("settled", row.settled)


def _steady(run: Run, settings: dict[str, Any], settled: int) -> dict[str, Any]:
    """Start-up is all that came before the steady stretch, less its share of steady training."""
    (start, end), rate = (
        run.window(settled, settings["steps"]),
        run.rate(settled, settings["steps"]),
    )
    trained = start.steps - settings.get("warmup", 0)
    return {
        "rate": rate,
        "timed_seconds": end.time - start.time,
        "startup_seconds": start.time - run.launched - trained / rate,
        "steps": settings["steps"],
        "settings": settings,
    }


def _rate(row: Row, side: str, python: Path, quick: bool) -> dict[str, Any]:
    settings, settled = _settings(row, side, quick)
    every = math.gcd(settled, settings["steps"])
    run = run_side(side, python, {"settings": settings, "every": every, "score": True})
    start, end = run.window(settled)
    figures = {
        "cpu_rate": (end.steps - start.steps) / (end.cpu - start.cpu),
        "peak_bytes": end.peak_bytes,
    }
    return _steady(run, settings, settled) | figures | run.facts


def _unity(row: Row, side: str, python: Path, quick: bool) -> dict[str, Any]:
    sys.path.append(str(ROOT / "tests"))
    from contest.sides.games import ball_score
    from scores.rows import ROWS as LEARNING_ROWS
    from scores.running import run_scene

    settings, settled = _settings(row, side, quick)
    with scratch() as folder:
        if "learning_row" in settings:
            scene = replace(LEARNING_ROWS[settings["learning_row"]], steps=settings["steps"])
            run, score = run_scene(scene, side, python, 0, folder)
        else:
            run = run_unity(side, python, folder, settings)
            score = ball_score(folder / "results" / "run" / "3DBall.onnx")
    # The timed stretch starts between two updates, so the usual subtraction would take too much.
    first_action = run.marks[0].time - run.launched
    return _steady(run, settings, settled) | {"score": score, "startup_seconds": first_action}


def _solve(row: Row, side: str, python: Path, quick: bool) -> dict[str, Any]:
    settings, _ = _settings(row, side, quick)
    runs = [_solve_once(side, python, settings | {"seed": n}) for n in range(1 if quick else SEEDS)]
    unsolved = [run for run in runs if run["score"] < settings["target_score"]]
    if 2 * len(unsolved) >= len(runs):
        raise RunError(f"{len(unsolved)} of {len(runs)} seeds never reached the score.")
    return {
        "seconds": median(math.inf if run in unsolved else run["seconds"] for run in runs),
        "steps": median(run["steps"] for run in runs),
        "score": median(run["score"] for run in runs),
        "seeds": runs,
        "settings": settings,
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
