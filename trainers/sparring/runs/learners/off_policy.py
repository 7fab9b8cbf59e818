"""When and how DQN, NoisyNet, NROWAN and SAC update."""

import logging
from typing import Any

import numpy as np

from sparring.algorithms.base import Metrics
from sparring.algorithms.dqn import DQN, DQNOptions, EpsilonSchedule
from sparring.algorithms.off_policy import OffPolicy
from sparring.algorithms.sac import SAC, SACOptions
from sparring.contract import Floats, Outcomes, Requests
from sparring.experience.replay import Replay
from sparring.graph.steps import UpdateRule
from sparring.models.dql_model import DQLModel
from sparring.models.networks import Network
from sparring.models.sac_model import SACModel
from sparring.runs.episodes import Finished
from sparring.runs.learners.base import Learner
from sparring.runs.learners.signals import signals_for
from sparring.storage import State

_log = logging.getLogger("sparring")


class ReplayLearner(Learner):
    algorithm: OffPolicy[Any, Any]

    def _replay(self, network: Network) -> Replay:
        settings = self.settings
        memory = network.architecture.memory_size, settings.sequence_length
        spec = network.architecture.spec
        return Replay(spec, settings.buffer_size, settings.priority_exponent, *memory)

    def _is_due(self) -> bool:
        settings = self.settings
        if self.steps <= settings.warmup:
            self._steps_at_update = self.steps
            return False
        if settings.collect_episodes:
            return self.episodes - self._episodes_at_update >= settings.collect_episodes
        return self.steps - self._steps_at_update >= settings.train_every

    def _update(self, outcomes: Outcomes) -> tuple[Metrics, int]:
        settings = self.settings
        self._follow_schedule("learning_rate", settings.learning_rate, settings.final_learning_rate)
        if settings.priority_exponent:
            self._follow_schedule("priority_correction", settings.priority_correction, 1.0)
        rounds = (self.steps - self._steps_at_update) // settings.train_every
        self._steps_at_update += rounds * settings.train_every
        updates = rounds * settings.gradient_steps
        metrics: Metrics = {}
        if rounds and not self._only_clones:
            metrics = self.algorithm.update(self.options, settings.batch_size, updates)
        if self._imitation:
            metrics |= self._imitation.after_steps(self.steps, updates)
        return metrics, updates


class SACLearner(ReplayLearner):
    algorithm: SAC

    def _build(self, network: Network, rule: UpdateRule, **model_options: Any) -> None:
        settings, model = self.settings, SACModel(network, **model_options)
        self.algorithm = SAC(
            model, rule, self._replay(network), model.seed, signals_for(model, settings)
        )
        self.algorithm.set_temperature(settings.initial_temperature)
        chosen = settings.model_dump(include=set(SACOptions._fields))
        self.options = SACOptions(discount=settings.gamma, **chosen)
        if not np.isfinite(model.spec.action_map[2:, : model.spec.continuous]).all():
            _log.warning(
                "SAC's actions need bounds, and some of this game's lack them. Those stay within "
                "±1. Give the game bounds to choose the range."
            )

    def start_from(self, model: State) -> None:
        super().start_from(model)
        self.algorithm.reset_target()
        if not self.settings.learn_temperature:
            self.algorithm.set_temperature(self.settings.initial_temperature)


class QLearner(ReplayLearner):
    algorithm: DQN
    options: DQNOptions

    _SAVED = (*Learner._SAVED, "_returns_seen")
    _SAVED_OPTIONS = (*Learner._SAVED_OPTIONS, "noise_penalty", "normalize_rewards")

    def _build(self, network: Network, rule: UpdateRule, **model_options: Any) -> None:
        settings, model = self.settings, DQLModel(network, **model_options)
        self.algorithm = DQN(model, model.copy(), rule, self._replay(network), model.seed)
        chosen = settings.model_dump(include=set(DQNOptions._fields))
        self.options = DQNOptions(discount=settings.gamma, noise_penalty=0.0, **chosen)
        self._epsilon = EpsilonSchedule(
            settings.epsilon_start,
            settings.epsilon_end,
            settings.epsilon_steps,
            settings.epsilon_drop,
            settings.epsilon_schedule == "exponential",
        )
        self._nrowan = settings.algo == "nrowan"
        self._returns_seen: list[float] = []
        """The lowest and the highest."""

    def act(self, requests: Requests) -> Floats:
        self.algorithm.epsilon.set(self._epsilon.at(self.steps))
        return Learner.act(self, requests)

    def start_from(self, model: State) -> None:
        super().start_from(model)
        self.algorithm.target.load_state(model)
        # The weights' Q values are in their own unit of reward, so a new one would falsify them.
        if self.settings.normalize_rewards:
            self._set_option("normalize_rewards", None)
        elif (unit := self.algorithm.model.reward_unit) != 1:
            _log.warning("These weights count rewards in units of %.3g, which they keep.", unit)

    def _update(self, outcomes: Outcomes) -> tuple[Metrics, int]:
        if self._nrowan:
            self._set_option("noise_penalty", self._noise_penalty(outcomes))
        return ReplayLearner._update(self, outcomes)

    def _count(self, finished: Finished) -> None:
        super()._count(finished)
        if self._nrowan:
            seen = [*self._returns_seen, *self.tracker.actor_returns.tolist()]
            self._returns_seen = [min(seen), max(seen)]

    def _noise_penalty(self, outcomes: Outcomes) -> float:
        settings = self.settings
        returns = self.tracker.running_returns(outcomes.slots)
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

    def _present_metrics(self) -> Metrics:
        if self.settings.algo == "dqn":
            return {"epsilon": self._epsilon.at(self.steps)}
        return {"sigma": self.algorithm.model.noise_level(), "k": self.options.noise_penalty}
