"""Proximal policy optimisation (Schulman et al. 2017)."""

import logging
import math
from collections.abc import Mapping

import numpy as np
from numpy.typing import ArrayLike

from sparring.checks import require_count, require_share
from sparring.contract import Doubles, Floats, Ints, Observations, Requests
from sparring.engines.seam import PolicyBatch, PolicyLosses, PolicyObjective
from sparring.errors import DivergedError, InputError
from sparring.experience.buffer import DataInfo, DataType
from sparring.experience.recorder import STEP, Recorder
from sparring.experience.returns import generalised_advantages, standardised
from sparring.models.learners import LearnerDefs
from sparring.models.ppo_model import PPOModel
from sparring.trainer import Trainer, Update

USEFUL_TRACE = 16
"""Steps of one actor in an update. GAE's usual weights fall to 1/e over about so many."""

_MAX_IMPORTANCE = 2.0
_log = logging.getLogger("sparring")


class TrainerPPOSimple(Trainer[PPOModel]):
    """Collect with `step` and `record`, then `train_all_data` and `clear_data`.

    `buffer_size` is only the room made at first: the buffer grows rather than lose a row. The
    keyword arguments are also attributes, and may be changed at any time.
    """

    _SAVED = (*Trainer._SAVED, "_estimated", "_anchored", "clip_each_action")

    def __init__(
        self,
        model: PPOModel,
        learner: LearnerDefs,
        number_of_actor: int = 1,
        buffer_size: int = 2048,
        max_step_horizon: int = 2048,
        *,
        reward_discount_factor: float = 0.99,
        reward_gae_factor: float = 0.95,
        value_loss_weight: float = 1.0,
        entropy_loss_weight: float = 0.0,
        clip_epsilon: float = 0.2,
        max_grad_norm: float = 0.0,
        normalize_advantages: bool = True,
        time_horizon: int | None = None,
        clip_each_action: bool = False,
        seed: int | None = None,
    ) -> None:
        if not isinstance(model, PPOModel):
            raise InputError(f"TrainerPPOSimple needs a PPOModel, not a {type(model).__name__}.")
        estimates = (
            DataInfo("TargetValue", DataType.FLOAT),
            DataInfo("Advantage", DataType.FLOAT),
            DataInfo("StartLogProbs", DataType.FLOAT, model.spec.action_size),
        )
        recorder = Recorder(model.spec, buffer_size, on_policy=True, extra=estimates)
        super().__init__(model, learner, recorder, number_of_actor, max_step_horizon, seed)
        self.reward_discount_factor = require_share(
            "reward_discount_factor", reward_discount_factor
        )
        self.reward_gae_factor = require_share("reward_gae_factor", reward_gae_factor)
        self.value_loss_weight = value_loss_weight
        self.entropy_loss_weight = entropy_loss_weight
        self.clip_epsilon = clip_epsilon
        self.max_grad_norm = max_grad_norm
        self.normalize_advantages = normalize_advantages
        self.time_horizon = time_horizon and require_count("time_horizon", time_horizon)
        """Stop each GAE trace after this many steps, and bootstrap. The episode goes on."""
        self.clip_each_action = clip_each_action
        """Give each continuous value and each branch its own ratio, and average their losses."""
        self.last_losses: PolicyLosses | None = None
        self._estimated = 0
        """Rows before this number have their TargetValue and Advantage."""
        self._anchored = 0
        """Rows before this number have their StartLogProbs."""
        self._warned_of_traces = False

    def train_all_data(self, batch_size: int, epochs: int) -> None:
        """Use every stored row once in each epoch. `last_loss` is the mean over minibatches.

        Rows left over are shared among the whole minibatches, so none is short.
        """
        self.prepare_all_data(batch_size, epochs)()

    def train_random_batch(self, batch_size: int) -> None:
        """One step on rows drawn with replacement."""
        self.prepare_random_batch(batch_size)()

    def train_batch(
        self,
        states: ArrayLike,
        actions: ArrayLike,
        action_probs: ArrayLike,
        target_values: ArrayLike,
        advantages: ArrayLike,
        mask: ArrayLike | None = None,
    ) -> None:
        """One step on your own rows. `action_probs` has each whole action's probability."""
        model = self.model
        seen = model.read_states(states, mask)
        rows = require_count("The number of states", len(seen.vectors))
        with np.errstate(divide="ignore", invalid="ignore"):
            log_probs = np.log(np.asarray(action_probs, np.float64))
        taken = self._read_actions(actions, rows)
        log_probs = self._read_column("The logarithms of action_probs", log_probs, rows)
        returns = self._read_column("target_values", target_values, rows)
        weights = self._read_column("advantages", advantages, rows)
        choices = taken[:, model.spec.continuous :].astype(np.int64) + model.spec.branch_edges[:-1]
        if not np.take_along_axis(seen.masks, choices, 1).all():
            raise InputError("An action was taken that its mask does not allow.")

        # New statistics move the policy, and the ratios must not count that as learning.
        before = model.log_probs(seen, taken) if model.normaliser else None
        model.update_input_statistics(seen.vectors, [seen.pixels])
        model.update_value_statistics(returns)
        if before is not None:
            log_probs += (model.log_probs(seen, taken) - before).sum(1)
        targets = model.critic_targets(returns)
        batch = PolicyBatch(*model.inputs(seen), seen.masks, taken, log_probs, targets, weights)
        self._update(batch, np.arange(rows)[None], rows)()

    @property
    def last_action_probs(self) -> Mapping[int, float]:
        """By actor, the probability (or density) of its whole last action."""
        return self._latest(_probabilities(self._recorder.opinions[:, :1]))

    @property
    def last_value(self) -> Mapping[int, float]:
        return self._latest(self._recorder.opinions[:, 1])

    @property
    def values_episode_history(self) -> Mapping[int, Floats]:
        return self._episodes("Value", np.ravel)

    @property
    def actionprobs_episode_history(self) -> Mapping[int, Doubles]:
        return self._episodes("ActionProb", _probabilities)

    def prepare_all_data(self, batch_size: int, epochs: int) -> Update:
        require_count("batch_size", batch_size)
        require_count("epochs", epochs)
        batch = self._stored_batch()
        orders = np.stack([self._rng.permutation(len(batch.actions)) for _ in range(epochs)])
        return self._update(batch, orders, batch_size)

    def prepare_random_batch(self, batch_size: int) -> Update:
        require_count("batch_size", batch_size)
        batch = self._stored_batch()
        rows = len(batch.actions)
        orders = self._rng.integers(rows, size=(1, batch_size if rows else 0))
        return self._update(batch, orders, batch_size)

    def _decide(self, requests: Requests) -> tuple[Floats, Floats]:
        rng = None if self.evaluating else self._rng
        return self.acting_model.sample(requests.observations, rng)

    def _stored_batch(self) -> PolicyBatch:
        self._require_data()
        places = self._estimate()
        columns = self.buffer.columns
        advantages = columns["Advantage"][places, 0]
        if self.normalize_advantages and len(places) > 1:
            advantages = standardised(advantages)
        log_probs = columns["ActionProb"][places, 0]
        each = self.clip_each_action and self.model.spec.action_size > 1
        if math.isfinite(self.clip_epsilon) and (each or self.model.has_input_statistics):
            # The clip is measured from the policy that training starts with, so ratios start at 1.
            # An importance weight stands for the one that acted (Hilton et al. 2022).
            start = self._start_log_probs()[places]
            advantages *= np.exp(np.minimum(start.sum(1) - log_probs, math.log(_MAX_IMPORTANCE)))
            log_probs = start if each else start.sum(1)
        seen = self._observations(places)
        return PolicyBatch(
            *self.model.inputs(seen),
            seen.masks,
            columns["Action"][places],
            log_probs,
            self.model.critic_targets(columns["TargetValue"][places, 0]),
            advantages,
        )

    def _observations(self, places: Ints) -> Observations:
        columns, images = self.buffer.columns, self._recorder.images(places)
        return Observations(columns["State"][places], images, columns["Mask"][places])

    def _start_log_probs(self) -> Floats:
        """By place, under the weights and statistics that each row was first trained with."""
        columns, new = self.buffer.columns, self.buffer.places(self._anchored)
        start: Floats = columns["StartLogProbs"]
        start[new] = self.model.log_probs(self._observations(new), columns["Action"][new])
        self._anchored = self.buffer.added
        return start

    def _estimate(self) -> Ints:
        """Give the new rows their TargetValue and Advantage. Returns the places to train on."""
        buffer, columns = self.buffer, self.buffer.columns
        places = buffer.places(self._estimated)
        if not len(places):
            return buffer.places()
        values = columns["Value"][places, 0]
        successors = self._recorder.successors[places]
        last = successors < 0
        successors = np.where(last, -1, (successors - places[0]) % buffer.max_count)

        # A row with no successor was cut by a time limit, by this update or by a lost actor.
        next_values = values[successors]
        cut = places[last]
        self._warn_of_short_traces(len(places), cut)
        after = Observations.blank(self.model.spec, len(cut))
        after.vectors, after.pixels = columns["NextState"][cut], self._recorder.images(cut, True)
        next_values[last] = self.model.values(after)
        if self.time_horizon:
            successors[(columns["Trace"][places, STEP] + 1) % self.time_horizon == 0] = -1

        advantages = generalised_advantages(
            columns["Reward"][places, 0],
            values,
            next_values,
            columns["GameEnd"][places, 0],
            successors,
            float(self.reward_discount_factor),
            float(self.reward_gae_factor),
        )
        if not np.isfinite(advantages).all():
            raise DivergedError
        columns["Advantage"][places, 0] = advantages
        columns["TargetValue"][places, 0] = advantages + values
        self._update_normalisers(places)
        self._estimated = buffer.added
        return buffer.places()

    def _update_normalisers(self, places: Ints) -> None:
        """Before the update, so that the weights are always trained under the saved statistics."""
        columns, images = self.buffer.columns, self._recorder.image_blocks(places)
        self.model.update_input_statistics(columns["State"][places], images)
        self.model.update_value_statistics(columns["TargetValue"][places, 0])

    def _warn_of_short_traces(self, rows: int, cut: Ints) -> None:
        columns, actors = self.buffer.columns, self.actors_met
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

    def _update(self, batch: PolicyBatch, orders: Ints, batch_size: int) -> Update:
        objective = PolicyObjective(
            self.learning_rate,
            float(self.max_grad_norm),
            float(self.clip_epsilon),
            float(self.value_loss_weight),
            float(self.entropy_loss_weight),
        )

        def update() -> None:
            if not orders.size:  # REINFORCE has no finished episode yet.
                return
            losses = self.model.engine.update_policy(batch, orders, int(batch_size), objective)
            if not math.isfinite(losses.loss):
                raise DivergedError
            self.last_losses, self.last_loss = losses, float(losses.loss)

        return update


def _probabilities(log_probs: Floats) -> Doubles:
    return np.exp(log_probs[:, 0], dtype=np.float64)
