"""What every learner does: count, shape rewards, follow schedules and keep its state."""

from abc import ABC, abstractmethod
from collections import defaultdict, deque
from collections.abc import Callable
from dataclasses import replace
from time import perf_counter
from typing import Any

import numpy as np

from sparring.contract import Events, Floats, Outcomes, Requests
from sparring.engines.architecture import Architecture
from sparring.experience.screening import screen_outcomes, screen_requests
from sparring.models.learners import LearnerDefs
from sparring.models.model import Model
from sparring.models.networks import Network
from sparring.runs.episodes import EpisodeTracker as EpisodeTally
from sparring.runs.episodes import Finished
from sparring.settings.declarations import BehaviorSettings
from sparring.storage import State
from sparring.trainer import Trainer


class Learner(ABC):
    trainer: Trainer[Any]

    _SAVED: tuple[str, ...] = ("steps", "episodes", "_episodes_at_update", "_steps_at_update")

    def __init__(
        self,
        architecture: Architecture,
        settings: BehaviorSettings,
        tally: EpisodeTally,
        seed: int,
        run_steps: int,
        run_progress: Callable[[], float],
    ) -> None:
        self._run_progress = run_progress
        self.settings = settings
        self.tally = tally
        self.steps = 0
        self.episodes = 0
        self.recent_returns: deque[float] = deque(maxlen=100)
        self.recent_lengths: deque[float] = deque(maxlen=100)
        self.updating_seconds = 0.0
        self.budget = min(settings.max_steps or run_steps, run_steps)
        self._max_steps = settings.max_steps or np.inf
        self._episodes_at_update = self._steps_at_update = 0
        self._shapes_rewards = settings.clip_rewards or settings.reward_scale != 1
        self._sums: dict[str, float] = defaultdict(float)
        self._idle_rng = np.random.default_rng([seed, 2])
        self._build(
            Network(architecture),
            normalize=settings.normalize,
            seed=seed,
            engine=settings.engine,
            device=settings.device,
            batch_size=settings.batch_size,
        )
        self.model: Model = self.trainer.model

    @property
    def learning(self) -> bool:
        """Past `max_steps` a behaviour only plays, for the sake of the others."""
        return self.steps < self._max_steps

    def act(self, requests: Requests) -> Floats:
        if self.steps < self._max_steps:
            return self.trainer.act(requests)
        spec = self.model.spec
        screen_requests(requests, spec, self.steps)
        return spec.game_actions(self.model.choose(requests.observations, self._idle_rng))

    def observe(self, events: Events) -> Finished | None:
        """Store what happened, and update if that is due."""
        outcomes, finished = events.outcomes, None
        count = len(outcomes.slots)
        if count and self.steps < self._max_steps:
            self.trainer.observe(self._shaped(outcomes) if self._shapes_rewards else outcomes)
            self.trainer.steps = self.steps = self.steps + count
            if finished := self.tally.add(outcomes):
                self._count(finished)
            if self._is_due(outcomes):
                self._timed_update(outcomes)
        if len(events.cancelled):
            self.trainer.cancel(events.cancelled)
            self.tally.cancel(events.cancelled)
        return finished

    def finish(self) -> None:  # noqa: B027
        """No more steps will come."""

    def drop_open_episodes(self) -> None:
        self.trainer.cancel()
        self.tally.cancel()

    def take_figures(self) -> dict[str, float]:
        """Means since the last call, and the present values of what is scheduled."""
        sums = dict(self._sums)
        self._sums.clear()
        figures = {"learning_rate": self.trainer.learning_rate, **self._present_figures()}
        if episodes := sums.pop("episodes", 0):
            figures |= {name: sums.pop(name) / episodes for name in ("mean_return", "mean_length")}
        updates = sums.pop("updates", 0)
        return figures | {name: total / updates for name, total in sums.items()}

    def start_from(self, model: State) -> None:
        self.model.load_state(model)

    def state(self) -> State:
        return {
            "trainer": self.trainer.state(),
            "counts": {name.lstrip("_"): getattr(self, name) for name in self._SAVED},
            "recent_returns": list(self.recent_returns),
            "recent_lengths": list(self.recent_lengths),
            "sums": dict(self._sums),
        }

    def load_state(self, state: State) -> None:
        self.trainer.load_state(state["trainer"])
        for name in self._SAVED:
            setattr(self, name, state["counts"][name.lstrip("_")])
        self.recent_returns.extend(state["recent_returns"])
        self.recent_lengths.extend(state["recent_lengths"])
        self._sums.update(state["sums"])

    @abstractmethod
    def _build(self, network: Network, **model_options: Any) -> None:
        """Set `trainer`."""

    @abstractmethod
    def _is_due(self, outcomes: Outcomes) -> bool: ...

    @abstractmethod
    def _update(self, outcomes: Outcomes) -> None: ...

    @abstractmethod
    def _present_figures(self) -> dict[str, float]: ...

    def _timed_update(self, outcomes: Outcomes) -> None:
        started = perf_counter()
        self._update(outcomes)
        self._episodes_at_update = self.episodes
        self.updating_seconds += perf_counter() - started

    def _optimiser(self) -> LearnerDefs:
        settings = self.settings
        if settings.optimizer == "adam":
            return LearnerDefs.adam(settings.learning_rate, epsilon=settings.adam_epsilon)
        make = LearnerDefs.sgd if settings.optimizer == "sgd" else LearnerDefs.momentum_sgd
        return make(settings.learning_rate)

    def _scheduled(self, first: float, final: float | None) -> float:
        if final is None:
            return first
        if self.settings.schedule_steps:
            progress = self.steps / self.settings.schedule_steps
        else:  # Other behaviours spend the run's steps too.
            progress = max(self.steps / self._max_steps, self._run_progress())
        progress = min(1.0, progress)
        return first * (1 - progress) + final * progress

    def _shaped(self, outcomes: Outcomes) -> Outcomes:
        screen_outcomes(outcomes, self.model.spec, self.steps)  # Clipping would hide infinity.
        rewards = outcomes.rewards * np.float32(self.settings.reward_scale)
        return replace(
            outcomes, rewards=rewards.clip(-1, 1) if self.settings.clip_rewards else rewards
        )

    def _count(self, finished: Finished) -> None:
        returns, lengths = finished.returns.tolist(), finished.lengths.tolist()
        self.episodes += len(returns)
        self.recent_returns.extend(returns)
        self.recent_lengths.extend(lengths)
        self._sums["episodes"] += len(returns)
        self._sums["mean_return"] += sum(returns)
        self._sums["mean_length"] += sum(lengths)
