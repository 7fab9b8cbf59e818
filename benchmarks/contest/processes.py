"""Runs one trainer in a fresh process, and reads the notes that it leaves."""

import json
import os
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import yaml

from contest import ROOT
from contest.environments import HOME, source_of
from contest.rivals import GAME, OURS, SIDES
from contest.rows import ball_config
from contest.sides.notes import Mark, read_notes

SPARRING = [sys.executable, "-m", "sparring"]
_THREADED = ("OMP", "MKL", "OPENBLAS", "NUMBA")
_VARIABLES = {
    "PYTHONDONTWRITEBYTECODE": "",  # Or an editable install would be compiled at every start.
    "JAX_PLATFORMS": "cpu",
    "XLA_FLAGS": "--xla_cpu_multi_thread_eigen=false intra_op_parallelism_threads=1",
    # We keep compiled kernels on disk, so JAX may too.
    "JAX_COMPILATION_CACHE_DIR": str(HOME / "jax-cache"),
    "JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS": "0",
}


class RunError(Exception):
    summary = "failed"


@dataclass(frozen=True)
class Run:
    launched: float
    seconds: float
    marks: list[Mark]
    facts: dict[str, Any]

    def window(self, first: int, last: float = float("inf")) -> tuple[Mark, Mark]:
        """The first marks at or past these decisions. The run's last mark stands in for `last`."""
        marks = [mark for mark in self.marks if mark.steps >= first]
        if len(marks) < 2:
            raise RunError(f"The run has no timed stretch after decision {first:,}.")
        return marks[0], next((mark for mark in marks if mark.steps >= last), marks[-1])

    def rate(self, first: int, last: float = float("inf")) -> float:
        start, end = self.window(first, last)
        return (end.steps - start.steps) / (end.time - start.time)


@contextmanager
def scratch() -> Iterator[Path]:
    with tempfile.TemporaryDirectory(prefix="sparring-benchmark-") as folder:
        yield Path(folder)


def run_command(
    command: Sequence[Any], folder: Path, cores: int | None = 1, source: Path = ROOT
) -> Run:
    """In `folder`, held to so many cores, so that no library gains from a thread that we failed to
    turn off. With None, processes may use every core, and each network has one thread.
    """
    pin = None
    if cores and hasattr(os, "sched_setaffinity"):
        pin = partial(os.sched_setaffinity, 0, sorted(os.sched_getaffinity(0))[-cores:])
    paths = [source / name for name in ("trainers", "bridge", "unity_env")]
    paths += [ROOT / "benchmarks", ROOT / "tests"]
    variables = {f"{library}_NUM_THREADS": str(cores or 1) for library in _THREADED}
    variables["PYTHONPATH"] = os.pathsep.join(map(str, paths))
    launched = time.time()
    done = subprocess.run(
        [str(word) for word in command],
        cwd=folder,
        env=os.environ | _VARIABLES | variables,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        preexec_fn=pin,
    )
    seconds = time.time() - launched
    if done.returncode:
        raise RunError(done.stdout.decode(errors="replace")[-3000:])
    return Run(launched, seconds, *read_notes(folder))


def run_side(side: str, python: Any, job: dict[str, Any], cores: int | None = 1) -> Run:
    """`job` has the `settings`, the decisions between marks (`every`), and whether to `score`."""
    with scratch() as folder:
        command = [python, "-m", f"contest.sides.with_{SIDES[side].program}", json.dumps(job)]
        return run_command(command, folder, cores, source_of(side))


def run_unity(
    side: str, python: Any, folder: Path, settings: dict[str, Any], players: int = 1
) -> Run:
    """The player keeps the time, so both trainers are measured by the same code."""
    from contest.sides.player import write_launcher

    config = ball_config(settings["steps"], settings["buffer_size"])
    (folder / "ball.yaml").write_text(yaml.safe_dump(config), encoding="utf-8")
    launcher = write_launcher(folder, settings["agents"], settings.get("delay", 0))
    command = [*unity_command(side, python, "ball.yaml", launcher, 0), "--num-envs", players]
    if side == GAME:
        command = [python, "-m", "contest.sides.unity_alone", launcher, settings["steps"]]
    return run_command(command, folder, cores=None)


def unity_command(side: str, python: Any, config: str, launcher: Path, seed: int) -> list[Any]:
    module = "sparring_unity.learn" if side == OURS else f"contest.sides.with_{side}"
    flags = ["--env", launcher, "--run-id", "run", "--seed", seed, "--no-graphics"]
    return [
        python,
        "-m",
        module,
        config,
        *flags,
        "--base-port",
        0 if side == OURS else _free_port(),
    ]


def _free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]
