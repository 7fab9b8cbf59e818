"""One seed of one row, in a fresh process: its final score and its curve."""

from pathlib import Path
from typing import Any

import yaml

from contest.processes import Run, run_command, scratch, unity_command
from scores.episodes import curve
from scores.rows import ROWS, Row


def run_seed(name: str, side: str, python: Path, seed: int) -> dict[str, Any]:
    row = ROWS[name]
    with scratch() as folder:
        if row.agents:
            _, score = run_scene(row, side, python, seed, folder)
        else:
            command = [python, "-m", "scores.on_gymnasium", side, name, seed]
            score = run_command(command, folder, cores=None).facts["score"]
        return {"score": round(score, 3), "curve": curve(folder, row.steps)}


def run_scene(row: Row, side: str, python: Path, seed: int, folder: Path) -> tuple[Run, float]:
    """And its model's score."""
    from scores.player import model_score, write_launcher
    from scores.scenes import SCENES

    behavior = SCENES[row.game].brain.name
    section = {"trainer_type": "ppo", "hyperparameters": {}, "max_steps": row.steps} | row.settings
    config = yaml.safe_dump({"behaviors": {behavior: section}})
    (folder / "config.yaml").write_text(config, encoding="utf-8")
    launcher = write_launcher(folder, row.game, row.agents)
    run = run_command(
        unity_command(side, python, "config.yaml", launcher, seed), folder, cores=None
    )
    lacks_tanh = side == "mlagents" and section["trainer_type"] == "sac"
    return run, model_score(folder / "results" / "run" / f"{behavior}.onnx", row.game, lacks_tanh)
