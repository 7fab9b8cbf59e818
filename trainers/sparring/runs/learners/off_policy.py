"""When and how DQN, NoisyNet and NROWAN update."""

import logging
from typing import Any

from sparring.contract import Outcomes
from sparring.dql import TrainerDQLSimple
from sparring.models.dql_model import DQLModel
from sparring.models.networks import Network
from sparring.runs.episodes import Finished
from sparring.runs.learners.base import Learner
from sparring.storage import State

_log = logging.getLogger("sparring")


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
            normalize_rewards=settings.normalize_rewards,
            priority_exponent=settings.priority_exponent,
        )
        self._nrowan = settings.algo == "nrowan"
        self._returns_seen: list[float] = []
        """The lowest and the highest."""

    def start_from(self, model: State) -> None:
        super().start_from(model)
        if self.trainer.model_target:
            self.trainer.model_target.load_state(model)
        # The weights' Q values are in their own unit of reward, so a new one would falsify them.
        if self.settings.normalize_rewards:
            self.trainer.normalize_rewards = None
        elif (unit := self.trainer.model.reward_unit) != 1:
            _log.warning("These weights count rewards in units of %.3g, which they keep.", unit)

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
