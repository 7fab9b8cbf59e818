"""When and how PPO and REINFORCE update."""

from typing import Any

from sparring.contract import Outcomes
from sparring.models.networks import Network
from sparring.models.ppo_model import PPOModel
from sparring.ppo import TrainerPPOSimple
from sparring.reinforce import TrainerReinforce
from sparring.runs.learners.base import Learner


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
                clip_each_action=settings.clip_each_action,
            )
        self.trainer.reward_discount_factor = settings.gamma
        self.trainer.max_grad_norm = settings.max_grad_norm
        self.trainer.entropy_loss_weight = settings.entropy_weight

    def _is_due(self, outcomes: Outcomes) -> bool:
        episodes = self.episodes - self._episodes_at_update
        if self.settings.collect_episodes:
            return episodes >= self.settings.collect_episodes
        collected = self.steps - self._steps_at_update
        if collected < self.settings.buffer_size:
            return False
        if self._reinforce:
            return episodes > 0
        return collected >= self.settings.rollout_per_actor * self.trainer.actors_met

    def finish(self) -> None:
        """A run that ends before its first grown rollout is full still gets one update."""
        grows = not self._reinforce and not self.settings.collect_episodes
        if grows and not self._steps_at_update and self.steps >= self.settings.buffer_size:
            self._timed_update(Outcomes.empty(self.model.spec))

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
        for name, value in (losses | {"updates": 1}).items():
            self._sums[name] += value
        trainer.clear_data()
        self._steps_at_update = self.steps

    def _present_figures(self) -> dict[str, float]:
        figures = {"entropy_weight": self.trainer.entropy_loss_weight}
        return figures if self._reinforce else figures | {"clip": self.trainer.clip_epsilon}
