"""Times each engine call on both engines, and finds the sizes at which torch takes the lead.

python benchmarks/engines.py [calls] [crossover] [pixels] [startup] [--threads N]
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from sparring.contract import Sensor, Spec
from sparring.engines.architecture import Architecture, Convolution
from sparring.engines.seam import Engine, Optimiser, PolicyBatch, PolicyObjective, QObjective
from sparring.engines.selection import EngineName, build_engine, choose_engine

ENGINES: tuple[EngineName, ...] = ("compiled", "torch")
CARTPOLE = Spec((Sensor((4,)),), (2,))
BALANCE = Spec((Sensor((8,)),), continuous=2)
Call = Callable[[], object]
Workload = Callable[[Engine], tuple[Call, int]]
"""Gives a call, and how many of the things being timed it does."""


def microseconds(call: Call) -> float:
    """The best of seven rounds, since whatever else the machine does can only add time."""
    call()
    repeats, rounds = 1, []
    while len(rounds) < 7:
        start = time.perf_counter()
        for _ in range(repeats):
            call()
        elapsed = time.perf_counter() - start
        if elapsed < 0.01:
            repeats *= 2
        else:
            rounds.append(elapsed / repeats)
    return min(rounds) * 1e6


def measure(name: EngineName, architecture: Architecture, workload: Workload) -> float:
    engine = build_engine(architecture, choose_engine(architecture, name))
    engine.load_parameters(architecture.initial_parameters(np.random.default_rng(0)))
    engine.set_optimiser(Optimiser("adam", 0.9, 0.999, 1e-8))
    call, count = workload(engine)
    return microseconds(call) / count


def batch_of(spec: Spec, rows: int) -> PolicyBatch:
    rng = np.random.default_rng(0)
    return PolicyBatch(
        rng.standard_normal((rows, spec.vector_size), np.float32),
        rng.integers(0, 256, (rows, spec.pixel_size), np.uint8),
        np.ones((rows, spec.mask_size), np.bool_),
        rng.integers(0, 2, (rows, spec.action_size)).astype(np.float32),
        np.full(rows, -0.7, np.float32),
        *rng.standard_normal((2, rows), np.float32),
    )


def forward(spec: Spec, rows: int) -> Workload:
    vectors, pixels = batch_of(spec, rows)[:2]
    return lambda engine: (lambda: engine.forward(vectors, pixels), 1)


def ppo_minibatch(spec: Spec, rows: int, steps: int = 8) -> Workload:
    batch, orders = batch_of(spec, steps * rows), np.arange(steps * rows)[None]
    objective = PolicyObjective(3e-4, 0.5, 0.2, 0.5, 0.01)
    return lambda engine: (lambda: engine.update_policy(batch, orders, rows, objective), steps)


def dqn_step(architecture: Architecture, rows: int) -> Workload:
    """Act, value the next states, and update; with fresh noise if there is any."""
    vectors, pixels, _, actions, _, targets, _ = batch_of(architecture.spec, rows)
    weights, objective = np.ones(rows, np.float32), QObjective(1e-4, 10.0, True, 1.0)
    noise = np.random.default_rng(0).standard_normal(architecture.noise_size, np.float32)

    def step(engine: Engine) -> None:
        if noise.size:
            engine.set_noise(noise)
        engine.forward(vectors[:1], pixels[:1], True)
        engine.forward(vectors, pixels, True)
        engine.update_q(vectors, pixels, actions, targets, weights, objective)

    return lambda engine: (lambda: step(engine), 1)


def copy_parameters(engine: Engine) -> tuple[Call, int]:
    return lambda: engine.load_parameters(engine.parameters()), 1


def compare(label: str, architecture: Architecture, workload: Workload, *more: object) -> None:
    compiled, torch = (measure(name, architecture, workload) for name in ENGINES)
    row(label, f"{compiled:,.1f}", f"{torch:,.1f}", f"{torch / compiled:.2f}", *more)


def row(*cells: object) -> None:
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def heading(*cells: str) -> None:
    print()
    row(*cells)
    row("---", *["--:"] * (len(cells) - 1))


def calls() -> None:
    heading("call", "compiled, µs", "torch, µs", "ratio")
    for label, network in (
        ("2x64 tanh", Architecture(CARTPOLE, "policy", (64, 64), "tanh")),
        ("2x128 Swish", Architecture(BALANCE, "policy", (128, 128), "swish")),
    ):
        for rows in (1, 256):
            compare(f"forward of {rows}, {label}", network, forward(network.spec, rows))
        for rows in (64, 256, 1024):
            compare(f"PPO minibatch of {rows}, {label}", network, ppo_minibatch(network.spec, rows))
    for label, noisy_layers in (("2x128 ReLU", 0), ("2x128 ReLU, noisy", 2)):
        network = Architecture(CARTPOLE, "q", (128, 128), "relu", noisy_layers=noisy_layers)
        compare(f"DQN step of 32, {label}", network, dqn_step(network, 32))
        compare(f"copy the parameters, {label}", network, copy_parameters)


def crossover() -> None:
    heading("DQN step", "compiled, µs", "torch, µs", "ratio", "auto picks")
    for width in (256, 512, 768, 1024):
        for rows in (32, 256, 1024):
            network = Architecture(CARTPOLE, "q", (width, width), "relu")
            choice = choose_engine(network, batch_size=rows)
            compare(f"2x{width}, batch {rows}", network, dqn_step(network, rows), choice.name)


def pixels() -> None:
    heading("DQN step of 32 from pixels", "torch, µs")
    nature = (Convolution(32, 8, 4), Convolution(64, 4, 2), Convolution(64, 3))
    for label, spec, hidden, convolutions in (
        ("Atari", Spec((Sensor((1, 84, 84), True),), (6,), frames=4), 512, nature),
        ("MinAtar", Spec((Sensor((4, 10, 10), True),), (3,)), 128, (Convolution(16, 3),)),
    ):
        network = Architecture(spec, "q", (hidden,), "relu", convolutions)
        row(label, f"{measure('torch', network, dqn_step(network, 32)):,.0f}")


def first_calls(name: EngineName) -> None:
    """Prints the seconds from here to the end of a first forward pass, PPO update and DQN step."""
    start = time.perf_counter()
    actor, q = (Architecture(CARTPOLE, kind, (64, 64), "tanh") for kind in ("policy", "q"))
    for network, workload in (
        (actor, forward(CARTPOLE, 1)),
        (actor, ppo_minibatch(CARTPOLE, 1, 1)),
        (q, dqn_step(q, 1)),
    ):
        engine = build_engine(network, choose_engine(network, name))
        engine.set_optimiser(Optimiser("adam", 0.9, 0.999, 1e-8))
        workload(engine)[0]()
        print(f"{time.perf_counter() - start:.2f}")


def startup() -> None:
    heading("seconds in a new process until", "a forward pass", "a PPO update", "a DQN step")
    with tempfile.TemporaryDirectory() as cache:
        for label in ("compiled, first time", "compiled, cached", "torch"):
            code = f"import engines; engines.first_calls({label.split(',')[0]!r})"
            printed = subprocess.check_output(
                [sys.executable, "-c", code],
                cwd=Path(__file__).parent,
                env={**os.environ, "NUMBA_CACHE_DIR": cache},
                encoding="utf-8",
            )
            row(label, *printed.split())


def main() -> None:
    import torch

    tables: dict[str, Any] = {each.__name__: each for each in (calls, crossover, pixels, startup)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tables", nargs="*", help=f"any of {', '.join(tables)}; all by default")
    parser.add_argument("--threads", type=int, default=1, help="for torch; the kernels use one")
    arguments = parser.parse_args()
    if unknown := set(arguments.tables) - set(tables):
        parser.error(f"no table is called {', '.join(sorted(unknown))}")
    torch.set_num_threads(arguments.threads)
    for name in arguments.tables or tables:
        tables[name]()


if __name__ == "__main__":
    main()
