"""A trained run, opened for playing."""

import sys
from pathlib import Path
from typing import Any

import numpy as np

from sparring.contract import Environment, Requests
from sparring.envs.spaces import SpaceCodec
from sparring.errors import InputError, suggestion
from sparring.experience.screening import screen_requests
from sparring.models.loading import model_from_state
from sparring.models.model import Model
from sparring.runs.callbacks import Result, Score
from sparring.runs.checkpoints import Checkpoint, latest_checkpoint, read_checkpoint
from sparring.runs.episodes import REWARD_METRICS
from sparring.runs.evaluation import evaluate, held_out_seed
from sparring.runs.folder import RunFolder
from sparring.runs.games import game_name, open_game
from sparring.runs.resolving import resolve
from sparring.runs.settings import Settings
from sparring.runs.unity import restore_parameters, saved_curriculum
from sparring.storage import State


class Policy:
    """What `train` and `load` return. `result` is set only by `train`."""

    def __init__(self, path: Path, state: State, models: dict[str, Model]) -> None:
        self.path = path
        self.steps: int = state["steps"]
        self.result: Result | None = None
        self.models = models
        self._settings: State = state["settings"]
        self._directory: str = state["directory"]
        self._curriculum = saved_curriculum(state.get("extensions", {}))
        self._codecs = {name: SpaceCodec(model.spec) for name, model in models.items()}

    @property
    def behaviors(self) -> list[str]:
        return list(self.models)

    def act(self, observations: Any, mask: Any = None, *, behavior: str | None = None) -> Any:
        """The best action for each of a batch of observations, as the game takes them.

        `mask` is true where an action is allowed. `behavior` is needed only if there are several.
        """
        name = self.one_behavior(behavior)
        model, codec = self.models[name], self._codecs[name]
        seen = codec.observations(observations, mask)
        screen_requests(Requests(np.arange(len(seen.vectors)), seen), model.spec, 0)
        return codec.actions(model.spec.game_actions(model.choose(seen)))

    def one_behavior(self, name: str | None) -> str:
        if name is None and len(self.models) == 1:
            return next(iter(self.models))
        if name is None or name not in self.models:
            known = f"Name one (--behavior, or behavior=): {', '.join(self.models)}."
            raise InputError(
                f"The run has no behaviour '{name}'.{suggestion(name, self.models) or f' {known}'}"
                if name
                else f"The run has {len(self.models)} policies. {known}"
            )
        return name

    def settings(self, **changes: Any) -> Settings:
        return resolve([changes], self._settings)

    def open_game(
        self, game: str | None = None, render: bool = False, **changes: Any
    ) -> Environment:
        """One copy of the run's game, or of another that fits. This runs the game's code."""
        changes = {"num_envs": 1, "workers": 0, "ray": None} | changes
        if game is None:
            find_modules_in(self._directory)
        elif game_name(game) != self._settings["game"]:
            changes = {"game": game_name(game), "type": None, "actors": None} | changes
        environment = open_game(self.settings(**changes), render=render)
        restore_parameters(environment, self._curriculum)
        return environment


def load(
    run: str | Path, *, best: bool = False, engine: str = "auto", device: str = "cpu"
) -> Policy:
    """The latest whole checkpoint of a run, or its best tested model, or one checkpoint file.

    Nothing in the files is executed, and the game is not opened.
    """
    checkpoint = open_checkpoint(run, best)
    try:
        models = {
            name: model_from_state(learner["trainer"]["model"], engine, device)
            for name, learner in checkpoint.state["learners"].items()
        }
        return Policy(Path(run), checkpoint.state, models)
    except (LookupError, TypeError, AttributeError) as error:
        raise InputError(f"{checkpoint.path} does not hold a usable policy.") from error


def score_policy(
    policy: Policy, episodes: int, seed: int, game: str | None = None
) -> dict[str, Score]:
    """Greedy play by behaviour, on episodes that training with `seed` never saw."""
    metric = REWARD_METRICS.get(policy.settings().reward_metric or "")
    with policy.open_game(game) as environment:
        return evaluate(environment, policy.models, episodes, held_out_seed(seed), metric)


def open_checkpoint(run: str | Path, best: bool = False) -> Checkpoint:
    folder = RunFolder(run)
    if folder.path.is_file():
        return read_checkpoint(folder.path)
    if not best:
        return latest_checkpoint(folder)
    if not folder.best.exists():
        raise InputError(f"{folder.path} has no best model. Train with test_every to keep one.")
    return read_checkpoint(folder.best)


def find_modules_in(directory: str) -> None:
    """A `module:factory` game was named from where the run began, which may not be here."""
    if directory not in sys.path:
        sys.path.append(directory)
