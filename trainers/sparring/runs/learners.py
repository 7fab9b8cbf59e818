"""One behaviour's trainer, with the settings' rules for when and how it updates."""

from abc import ABC, abstractmethod
from collections import Counter, deque
from dataclasses import replace
from time import perf_counter
from typing import Any

import numpy as np

from sparring.contract import Events, Floats, Outcomes, Requests
from sparring.dql import TrainerDQLSimple
from sparring.engines.architecture import Architecture
from sparring.experience.screening import screen_outcomes, screen_requests
from sparring.models.dql_model import DQLModel
from sparring.models.learners import LearnerDefs
from sparring.models.model import Model
from sparring.models.networks import Network
from sparring.models.ppo_model import PPOModel
from sparring.ppo import TrainerPPOSimple
from sparring.reinforce import TrainerReinforce
from sparring.runs.episodes import EpisodeTally, Finished
from sparring.runs.settings import BehaviorSettings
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
    ) -> None:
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
        self._sums: dict[str, float] = Counter()  # type: ignore[assignment]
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
                started = perf_counter()
                self._update(outcomes)
                self._episodes_at_update = self.episodes
                self.updating_seconds += perf_counter() - started
        if len(events.cancelled):
            self.trainer.cancel(events.cancelled)
            self.tally.cancel(events.cancelled)
        return finished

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

    def _optimiser(self) -> LearnerDefs:
        settings = self.settings
        if settings.optimizer == "adam":
            return LearnerDefs.adam(settings.learning_rate, epsilon=settings.adam_epsilon)
        make = LearnerDefs.sgd if settings.optimizer == "sgd" else LearnerDefs.momentum_sgd
        return make(settings.learning_rate)

    def _scheduled(self, first: float, final: float | None) -> float:
        if final is None:
            return first
        progress = min(1.0, self.steps / (self.settings.schedule_steps or self.budget))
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


class PolicyLearner(Learner):
    trainer: TrainerPPOSimple

    def _build(self, network: Network, **model_options: Any) -> None:
        settings = self.settings
        self._reinforce = settings.algo == "reinforce"
        normalize_values = settings.normalize_values and not self._reinforce
        model = PPOModel(network, normalize_values=normalize_values, **model_options)
        if self._reinforce:
            self.trainer = TrainerReinforce(model, self._optimiser(), settings.buffer_size)
        else:
            self.trainer = TrainerPPOSimple(
                model,
                self._optimiser(),
                buffer_size=settings.buffer_size,
                reward_gae_factor=settings.gae_lambda,
                value_loss_weight=settings.value_weight,
                clip_epsilon=settings.clip,
                time_horizon=settings.time_horizon,
            )
        self.trainer.reward_discount_factor = settings.gamma
        self.trainer.max_grad_norm = settings.max_grad_norm
        self.trainer.entropy_loss_weight = settings.entropy_weight

    def _is_due(self, outcomes: Outcomes) -> bool:
        episodes = self.episodes - self._episodes_at_update
        if self.settings.collect_episodes:
            return episodes >= self.settings.collect_episodes
        enough = self.steps - self._steps_at_update >= self.settings.buffer_size
        return enough and (episodes > 0 or not self._reinforce)

    def _update(self, outcomes: Outcomes) -> None:
        trainer, settings = self.trainer, self.settings
        trainer.learning_rate = self._scheduled(
            settings.learning_rate, settings.final_learning_rate
        )
        trainer.entropy_loss_weight = self._scheduled(
            settings.entropy_weight, settings.final_entropy_weight
        )
        if self._reinforce:
            trainer.train_all_data(trainer.data_count_stored, 1)
        else:
            trainer.clip_epsilon = self._scheduled(settings.clip, settings.final_clip)
            trainer.train_all_data(settings.batch_size, settings.epochs)
        assert trainer.last_losses is not None
        losses = trainer.last_losses._asdict()
        if self._reinforce:
            del losses["value_loss"], losses["clip_fraction"]
        else:
            values = trainer.buffer.columns["Value"][trainer.buffer.places()]
            losses["value_estimate"] = float(values.mean())
        self._sums.update(losses | {"updates": 1})
        trainer.clear_data()
        self._steps_at_update = self.steps

    def _present_figures(self) -> dict[str, float]:
        figures = {"entropy_weight": self.trainer.entropy_loss_weight}
        return figures if self._reinforce else figures | {"clip": self.trainer.clip_epsilon}


class QLearner(Learner):
    trainer: TrainerDQLSimple

    _SAVED = (*Learner._SAVED, "_returns_seen")

    def _build(self, network: Network, **model_options: Any) -> None:
        settings = self.settings
        model = DQLModel(network, **model_options)
        self.trainer = TrainerDQLSimple(
            model,
            model.copy(),
            self._optimiser(),
            buffer_size=settings.buffer_size,
            start_random_chance=settings.epsilon_start,
            end_random_chance=settings.epsilon_end,
            random_chance_drop_step_interval=settings.epsilon_steps,
            random_chance_drop=settings.epsilon_drop,
            exponential_random_chance=settings.epsilon_schedule == "exponential",
            discount_factor=settings.gamma,
            target_model_update_interval=settings.target_update_every,
            loss=settings.loss,
            double_q=settings.double_q,
            n_step=settings.n_step,
            max_grad_norm=settings.max_grad_norm,
            priority_exponent=settings.priority_exponent,
        )
        self._nrowan = settings.algo == "nrowan"
        self._returns_seen: list[float] = []
        """The lowest and the highest."""

    def start_from(self, model: State) -> None:
        super().start_from(model)
        if self.trainer.model_target:
            self.trainer.model_target.load_state(model)

    def _is_due(self, outcomes: Outcomes) -> bool:
        settings = self.settings
        if self.steps <= settings.warmup:
            self._steps_at_update = self.steps
            return False
        if settings.collect_episodes:
            return self.episodes - self._episodes_at_update >= settings.collect_episodes
        return self.steps - self._steps_at_update >= settings.train_every

    def _update(self, outcomes: Outcomes) -> None:
        trainer, settings = self.trainer, self.settings
        trainer.learning_rate = self._scheduled(
            settings.learning_rate, settings.final_learning_rate
        )
        if settings.priority_exponent:
            trainer.priority_correction = self._scheduled(settings.priority_correction, 1.0)
        if self._nrowan:
            trainer.noise_penalty = self._noise_penalty(outcomes)
        rounds = (self.steps - self._steps_at_update) // settings.train_every
        self._steps_at_update += rounds * settings.train_every
        for _ in range(rounds * settings.gradient_steps):
            trainer.train_random_batch(settings.batch_size)
            self._sums["loss"] += trainer.last_loss
            self._sums["updates"] += 1

    def _count(self, finished: Finished) -> None:
        super()._count(finished)
        if self._nrowan:
            seen = [*self._returns_seen, *self.tally.actor_returns.tolist()]
            self._returns_seen = [min(seen), max(seen)]

    def _noise_penalty(self, outcomes: Outcomes) -> float:
        settings = self.settings
        returns = self.tally.running_returns(outcomes.slots)
        if settings.k_timing == "episode_end":
            returns = returns[outcomes.terminated | outcomes.truncated]
        bounds = settings.reward_bounds or self._returns_seen
        if not len(returns) or not bounds or bounds[0] == bounds[1]:
            return settings.k_start
        # Each actor's own k is the paper's. One network serves them all, so it takes the mean.
        lowest, highest = bounds
        mean = returns.item() if len(returns) == 1 else float(returns.clip(lowest, highest).mean())
        share = min(1.0, max(0.0, (mean - lowest) / (highest - lowest)))
        return settings.k_start + (settings.k_end - settings.k_start) * share

    def _present_figures(self) -> dict[str, float]:
        if self.settings.algo == "dqn":
            return {"epsilon": self.trainer.current_random_chance}
        return {"sigma": self.trainer.model.noise_level(), "k": self.trainer.noise_penalty}


def learner_class(architecture: Architecture) -> type[Learner]:
    return QLearner if architecture.kind == "q" else PolicyLearner
