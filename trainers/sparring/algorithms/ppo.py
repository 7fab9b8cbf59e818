"""Proximal policy optimisation (Schulman et al. 2017)."""

import logging
import math
from typing import NamedTuple

import numpy as np

from sparring.algorithms.base import Algorithm, Metrics, Update
from sparring.contract import Floats, Ints, Observations
from sparring.errors import DivergedError
from sparring.experience.buffer import DataInfo, DataType
from sparring.experience.ledger import STEP
from sparring.experience.minibatches import Minibatches
from sparring.experience.recorder import Recorder
from sparring.experience.returns import generalised_advantages, standardised
from sparring.graph.batch import Batch, float_columns, observation_columns
from sparring.graph.steps import Means, Minimise, Optimiser, UpdateRule
from sparring.graph.values import Variable, clip, exp, less, mean, minimum, relu, square, total
from sparring.models.ppo_model import PPOModel

USEFUL_TRACE = 16
"""Steps of one actor in an update. GAE's usual weights fall to 1/e over about so many."""
MAX_LOG_RATIO = 20.0

_MAX_IMPORTANCE = 2.0
_log = logging.getLogger("sparring")


class PPOOptions(NamedTuple):
    learning_rate: float
    max_grad_norm: float
    discount: float
    gae_lambda: float
    clip: float
    value_weight: float
    entropy_weight: float
    normalize_advantages: bool = True
    time_horizon: int | None = None
    """Stop each GAE trace after this many steps, and bootstrap. The episode goes on."""
    clip_each_action: bool = False
    """Give each continuous value and each branch its own ratio, and average their losses."""


class Rollout(NamedTuple):
    seen: Observations
    actions: Floats
    log_probs: Floats
    """(rows, 1), or (rows, action_size) for a ratio each."""
    advantages: Floats
    value_targets: Floats


class PPO(Algorithm[PPOModel]):
    _COUNTS: tuple[str, ...] = ("_estimated", "_anchored")

    def __init__(self, model: PPOModel, rule: UpdateRule, buffer_size: int, seed: int) -> None:
        estimates = [
            DataInfo(name, DataType.FLOAT) for name in ("Value", "TargetValue", "Advantage")
        ]
        recorder = Recorder(
            model.spec,
            buffer_size,
            on_policy=True,
            decided=[DataInfo("ActionProb", DataType.FLOAT)],  # as its logarithm
            extra=[*estimates, DataInfo("StartLogProbs", DataType.FLOAT, model.spec.action_size)],
        )
        self._optimiser = Optimiser(rule, model.weights)
        super().__init__(model, recorder, {"optimiser": self._optimiser}, seed)
        self._clip, self._value_weight, self._entropy_weight = Variable(), Variable(), Variable()
        self._arranged: dict[int, tuple[Minibatches, Means]] = {}
        self._estimated = 0
        """Rows before this number have their Value, TargetValue and Advantage."""
        self._anchored = 0
        """Rows before this number have their StartLogProbs."""
        self._warned_of_traces = False

    def _step(self, batch: Batch) -> Minimise:
        inputs = self.model.read(batch)
        policy = self.model.policy(inputs)
        ratio_each = batch["LogProbs"].size > 1

        log_probs = policy.log_probs(batch["Action"])
        log_ratio = (log_probs if ratio_each else total(log_probs)) - batch["LogProbs"]
        log_ratio = minimum(log_ratio, MAX_LOG_RATIO)
        ratio, advantage = exp(log_ratio), batch["Advantage"]
        clipped = clip(ratio, 1 - self._clip, 1 + self._clip)
        policy_loss = -mean(minimum(ratio * advantage, clipped * advantage))
        value_loss = square(self.model.critic(inputs, policy) - batch["ValueTarget"])
        entropy = policy.entropy(mean_of_continuous=ratio_each)
        loss = policy_loss + self._value_weight * value_loss - self._entropy_weight * entropy

        metrics = Means(
            loss=loss,
            policy_loss=policy_loss,
            value_loss=value_loss,
            entropy=entropy,
            approximate_kl=mean(relu(ratio - 1 - log_ratio)),
            clip_fraction=mean(less(self._clip, abs(ratio - 1))),
        )
        return Minimise(loss, self._optimiser, metrics)

    def prepare_epochs(self, options: PPOOptions, batch_size: int, epochs: int) -> Update:
        """Every stored row once in each epoch."""
        rollout = self._stored_rollout(options)
        orders = [self._rng.permutation(len(rollout.actions)) for _ in range(epochs)]
        return self.prepare_rollout(options, rollout, orders, batch_size)

    def prepare_random_batch(self, options: PPOOptions, batch_size: int) -> Update:
        """One step on rows drawn with replacement."""
        rollout = self._stored_rollout(options)
        order = self._rng.integers(len(rollout.actions), size=batch_size)
        return self.prepare_rollout(options, rollout, [order], batch_size)

    def prepare_given(self, options: PPOOptions, rollout: Rollout) -> Update:
        """One step on rows from elsewhere, whose value targets are plain returns."""
        model, (seen, actions, log_probs, advantages, returns) = self.model, rollout
        # New statistics move the policy, and the ratios must not count that as learning.
        before = model.log_probs(seen, actions) if model.normaliser else None
        model.update_input_statistics(seen.vectors, [seen.pixels])
        model.update_value_statistics(returns)
        if before is not None:
            log_probs = log_probs + (model.log_probs(seen, actions) - before).sum(1, keepdims=True)
        rollout = Rollout(seen, actions, log_probs, advantages, model.critic_targets(returns))
        return self.prepare_rollout(options, rollout, [np.arange(len(actions))], len(actions))

    def prepare_rollout(
        self, options: PPOOptions, rollout: Rollout, orders: list[Ints], batch_size: int
    ) -> Update:
        rows, ratios = rollout.log_probs.shape
        minibatches, metrics = self._arrangement(max(rows, len(orders[0])), ratios)
        minibatches.batch.fill_observations(rollout.seen)
        minibatches.batch.fill(
            rows,
            Action=rollout.actions,
            LogProbs=rollout.log_probs,
            Advantage=rollout.advantages,
            ValueTarget=rollout.value_targets,
        )
        self._optimiser.set(options.learning_rate, options.max_grad_norm)
        self._clip.set(options.clip)
        self._value_weight.set(options.value_weight)
        self._entropy_weight.set(options.entropy_weight)

        def update() -> Metrics:
            return metrics.take(sum(minibatches.run_epoch(order, batch_size) for order in orders))

        return update

    def _arrangement(self, rows: int, ratios: int) -> tuple[Minibatches, Means]:
        if ratios not in self._arranged or self._arranged[ratios][0].batch.capacity < rows:
            spec = self.model.spec
            numbers = float_columns(
                Action=spec.action_size, LogProbs=ratios, Advantage=1, ValueTarget=1
            )
            batch = Batch(observation_columns(spec) | numbers, rows + rows // 4)
            step = self._step(batch)
            self._arranged[ratios] = (
                Minibatches(batch, self.model.engine.task(batch, step)),
                step.means,
            )
        return self._arranged[ratios]

    def _stored_rollout(self, options: PPOOptions) -> Rollout:
        places, columns = self._estimate(options), self.buffer.columns
        advantages = columns["Advantage"][places, 0]
        if options.normalize_advantages and len(places) > 1:
            advantages = standardised(advantages)
        log_probs = columns["ActionProb"][places]
        each = options.clip_each_action and self.model.spec.action_size > 1
        if math.isfinite(options.clip) and (each or self.model.has_input_statistics):
            # The clip is measured from the policy that training starts with, so ratios start at 1.
            # An importance weight stands for the one that acted (Hilton et al. 2022).
            start = self._start_log_probs()[places]
            joint = start.sum(1, keepdims=True)
            advantages *= np.exp(np.minimum(joint - log_probs, math.log(_MAX_IMPORTANCE)))[:, 0]
            log_probs = start if each else joint
        targets = self.model.critic_targets(columns["TargetValue"][places, 0])
        seen = self.recorder.observations(places)
        return Rollout(seen, columns["Action"][places], log_probs, advantages, targets)

    def _start_log_probs(self) -> Floats:
        """By place, under the weights and statistics that each row was first trained with."""
        columns, new = self.buffer.columns, self.buffer.places(self._anchored)
        start: Floats = columns["StartLogProbs"]
        start[new] = self.model.log_probs(self.recorder.observations(new), columns["Action"][new])
        self._anchored = self.buffer.added
        return start

    def _estimate(self, options: PPOOptions) -> Ints:
        """Give the new rows their TargetValue and Advantage. Returns the places to train on."""
        buffer, columns, recorder = self.buffer, self.buffer.columns, self.recorder
        places = buffer.places(self._estimated)
        if not len(places):
            return buffer.places()
        columns["Value"][places, 0] = values = self.model.values(recorder.observations(places))
        successors = recorder.successors[places]
        last = successors < 0
        successors = np.where(last, -1, (successors - places[0]) % buffer.max_count)

        # A row with no successor was cut by a time limit, by this update or by a lost actor.
        next_values = values[successors]
        next_values[last] = self.model.values(recorder.observations(places[last], after=True))
        self._warn_of_short_traces(len(places), places[last])
        if options.time_horizon:
            successors[(columns["Trace"][places, STEP] + 1) % options.time_horizon == 0] = -1

        advantages = generalised_advantages(
            columns["Reward"][places, 0],
            values,
            next_values,
            columns["GameEnd"][places, 0],
            successors,
            options.discount,
            options.gae_lambda,
        )
        if not np.isfinite(advantages).all():
            raise DivergedError
        columns["Advantage"][places, 0] = advantages
        columns["TargetValue"][places, 0] = advantages + values
        self._update_statistics()
        return buffer.places()

    def _update_statistics(self) -> None:
        """Before the update, so that the weights are always trained under the saved statistics."""
        columns, new = self.buffer.columns, self.buffer.places(self._estimated)
        self.model.update_input_statistics(columns["State"][new], self.recorder.image_blocks(new))
        self.model.update_value_statistics(columns["TargetValue"][new, 0])
        self._estimated = self.buffer.added

    def _warn_of_short_traces(self, rows: int, cut: Ints) -> None:
        columns, actors = self.buffer.columns, self.recorder.ledger.most_waiting
        if self._warned_of_traces or rows >= USEFUL_TRACE * actors:
            return
        if not (columns["GameEnd"][cut] | columns["TimeLimit"][cut]).all():
            self._warned_of_traces = True
            _log.warning(
                "An update of %s decisions gives each of %s actors a trace of only %.3g steps, "
                "too short to credit an action with a later reward. Collect at least %s for each "
                "update (buffer_size, in a run of enough steps), or use fewer actors.",
                *(f"{rows:,}", f"{actors:,}", rows / actors, f"{USEFUL_TRACE * actors:,}"),
            )
