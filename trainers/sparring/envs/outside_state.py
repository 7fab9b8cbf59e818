"""Warns of state that shapes a Python game, and that neither a seed nor a checkpoint holds."""

import logging
import random
import sys
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from typing import Any

import numpy as np

from sparring.contract import Environment, Floats, Tick
from sparring.envs.wrapper import Wrapper

_WATCHED_TICKS = 200
_RUNNING_STATISTICS = {
    "obs_rms": "Evaluations, resumes and exports will give the policy other observations than it "
    "trained on. Remove it: the setting normalize does the same, and is saved with the policy.",
    "return_rms": "Reported returns are in its drifting units, which start again at a resume. "
    "Remove it: Sparring scales returns by itself.",
}

_log = logging.getLogger("sparring")


def warn_of_running_statistics(game: Any) -> None:
    for layer in _layers(game):
        for attribute, consequence in _RUNNING_STATISTICS.items():
            is_live = own_attribute(layer, "_update_running_mean", True)
            if own_attribute(layer, attribute) is not None and is_live:
                name = type(layer).__name__
                _log.warning("%s keeps running statistics outside the run. %s", name, consequence)


def own_attribute(layer: object, name: str, default: Any = None) -> Any:
    """Not one that a wrapper forwards. Reading `__dict__` would slow a game by a tenth for good."""
    with suppress(Exception):
        return object.__getattribute__(layer, name)
    return default


def _layers(game: Any) -> Iterator[Any]:
    """From the outermost wrapper inwards, and on into a vector environment's first copy."""
    seen = set()
    while game is not None and id(game) not in seen:
        seen.add(id(game))
        yield game
        copies = own_attribute(game, "envs")
        first_copy = copies[0] if isinstance(copies, list) and copies else None
        game = own_attribute(game, "env", first_copy)


def _global_generators() -> dict[str, object]:
    _, key, position, *normal = np.random.get_state(legacy=True)  # noqa: NPY002
    states = {"numpy.random": (key[0], position, *normal), "random": random.getstate()}
    if torch := sys.modules.get("torch"):
        states["torch"] = torch.get_rng_state().numpy().tobytes()
    return dict(states)


def unwatched(environment: Environment) -> Environment:
    """For a second copy of a game that is watched already."""
    return environment.environment if type(environment) is WatchedForGlobalDraws else environment


class WatchedForGlobalDraws(Wrapper):
    """It watches the first ticks only, and then steps aside."""

    def __init__(self, environment: Environment) -> None:
        super().__init__(environment)
        self._left = _WATCHED_TICKS

    def reset(self, seed: int) -> Tick:
        return self._watching(self.environment.reset, seed)

    def step(self, actions: Mapping[str, Floats]) -> Tick:
        if self._left <= 0:
            self.step = self.environment.step  # type: ignore[method-assign]
            return self.step(actions)
        return self._watching(self.environment.step, actions)

    def _watching(self, call: Callable[[Any], Tick], argument: Any) -> Tick:
        before, tick = _global_generators(), call(argument)
        after, self._left = _global_generators(), self._left - 1
        if self._left >= 0 and (used := [name for name in before if before[name] != after[name]]):
            self._left = 0
            _log.warning(
                "The game draws from the global generator of %s, which the run's seed does not "
                "set, so the run will not repeat. Draw from a generator of the game's own, seeded "
                "where it is given a seed, such as Gymnasium's self.np_random.",
                " and ".join(used),
            )
        return tick
