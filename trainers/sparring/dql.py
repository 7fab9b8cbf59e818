"""Deep Q-learning (Mnih et al. 2015), with its common refinements as options."""

import math
from collections.abc import Mapping
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike

from sparring import storage
from sparring.checks import require_count, require_share
from sparring.contract import Bools, Floats, Ints, Requests
from sparring.engines.seam import QObjective
from sparring.errors import DivergedError, InputError
from sparring.experience.recorder import Recorder
from sparring.experience.replay import Priorities, Transitions, even_places, read_transitions
from sparring.models.dql_model import DQLModel
from sparring.models.learners import LearnerDefs
from sparring.models.sampling import best_values, factorised_noise
from sparring.storage import State
from sparring.trainer import Trainer, Update

_NO_OPINIONS = np.empty((0, 0), np.float32)
_MEASURE_REWARDS_EVERY = 100
_HOPELESS_FACTOR = 1000.0
"""With rewards so many times larger or smaller than 1, a Q network learns next to nothing."""


class TrainerDQLSimple(Trainer[DQLModel]):
    """Collect with `step` and `record`, and call `train_random_batch` as often as you like.

    `model_target` takes `model`'s parameters by name, now and at every
    `target_model_update_interval`-th update. With None, `model` is its own target. The keyword
    arguments up to `normalize_rewards` are also attributes, and may be changed at any time.
    """

    _SAVED = (
        *Trainer._SAVED,
        *("training_count", "noise_penalty", "_normalised"),
        *("normalize_rewards", "_reward_moments", "_rewards_measured"),
    )

    def __init__(
        self,
        model: DQLModel,
        model_target: DQLModel | None,
        learner: LearnerDefs,
        number_of_actor: int = 1,
        buffer_size: int = 50000,
        max_step_horizon: int = 2048,
        end_random_chance: float = 0.05,
        random_chance_drop_step_interval: int = 10000,
        *,
        start_random_chance: float = 1.0,
        random_chance_drop: float | None = None,
        exponential_random_chance: bool = False,
        discount_factor: float = 0.99,
        target_model_update_interval: int = 100,
        loss: Literal["huber", "squared"] = "huber",
        double_q: bool = False,
        n_step: int = 1,
        max_grad_norm: float = 0.0,
        priority_correction: float = 0.4,
        noise_penalty: float = 0.0,
        normalize_rewards: bool | None = None,
        priority_exponent: float = 0.0,
        seed: int | None = None,
    ) -> None:
        if not isinstance(model, DQLModel) or not isinstance(model_target, DQLModel | None):
            raise InputError("TrainerDQLSimple needs a DQLModel, and another or None as target.")
        if loss not in ("huber", "squared"):
            raise InputError(f"loss must be 'huber' or 'squared', not {loss!r}.")
        recorder = Recorder(model.spec, buffer_size, on_policy=False)
        super().__init__(model, learner, recorder, number_of_actor, max_step_horizon, seed)
        self.model_target = model_target
        self.start_random_chance = require_share("start_random_chance", start_random_chance)
        self.end_random_chance = require_share("end_random_chance", end_random_chance)
        self.random_chance_drop_step_interval = require_count(
            "random_chance_drop_step_interval", random_chance_drop_step_interval, 0
        )
        self.random_chance_drop = random_chance_drop and require_share(
            "random_chance_drop", random_chance_drop
        )
        self.exponential_random_chance = exponential_random_chance
        self.discount_factor = require_share("discount_factor", discount_factor)
        self.target_model_update_interval = require_count(
            "target_model_update_interval", target_model_update_interval
        )
        self.loss = loss
        self.double_q = double_q
        self.n_step = require_count("n_step", n_step)
        self.max_grad_norm = max_grad_norm
        self.priority_correction = priority_correction
        self.noise_penalty = noise_penalty
        """NROWAN's k."""
        self.normalize_rewards = normalize_rewards
        """Learn in units of a typical reward. None does so only if raw ones are hopeless."""
        self.training_count = 0
        self._priorities = Priorities(self.buffer, priority_exponent) if priority_exponent else None
        self._normalised = 0
        """The normaliser has seen the rows before this number."""
        self._reward_moments = [0, 0.0]
        """How many rewards were not 0, and the sum of their squares."""
        self._rewards_measured = 0
        self._noise: Floats = np.zeros((2, model.architecture.noise_size), np.float32)
        self._noisy = bool(self._noise.size)
        if model_target:
            _adopt(model_target, model)

    @property
    def current_random_chance(self) -> float:
        """Epsilon after `steps` steps. A noisy network explores without it.

        Over one interval it falls in a straight line to the end value; or by `random_chance_drop`
        at once; or, if exponential, to 1/e of its distance from the end value.
        """
        if self._noisy:
            return 0.0
        start, end = self.start_random_chance, self.end_random_chance
        interval = self.random_chance_drop_step_interval
        if not interval:
            return end
        if self.random_chance_drop:
            return max(end, start - self.random_chance_drop * (self.steps // interval))
        if self.exponential_random_chance:
            return end + (start - end) * math.exp(-self.steps / interval)
        return end + (start - end) * max(0.0, 1 - self.steps / interval)

    @property
    def game_end_episode_history(self) -> Mapping[int, Bools]:
        return self._episodes("GameEnd", np.ravel)

    def train_random_batch(self, batch_size: int) -> None:
        """One step on transitions drawn from the buffer, with replacement."""
        batch, places = self._draw(batch_size)
        self._learn(batch, places)

    def train_batch(
        self,
        states: ArrayLike,
        next_states: ArrayLike,
        actions: ArrayLike,
        rewards: ArrayLike,
        game_ends: ArrayLike,
        next_mask: ArrayLike | None = None,
    ) -> None:
        """One step on your own transitions. `game_ends` is true where nothing follows."""
        before, after = self.model.read_states(states), self.model.read_states(next_states)
        rows = require_count("The number of states", len(before.vectors))
        if len(after.vectors) != rows:
            raise InputError(f"There are {rows} states, but {len(after.vectors)} next states.")
        if next_mask is not None:
            mask = self._read_column("next_mask", next_mask, after.masks.size)
            after.masks[:] = mask.reshape(rows, -1)
        goes_on = self._read_column("game_ends", game_ends, rows) == 0
        batch = Transitions(
            before,
            self._read_actions(actions, rows),
            self._read_column("rewards", rewards, rows),
            goes_on * np.float32(self.discount_factor),
            after,
            np.ones(rows, np.float32),
        )
        self.model.update_input_statistics(before.vectors, [before.pixels])
        self._share_input_statistics()
        self._measure_rewards(batch.returns)
        self._learn(batch, None)

    def prepare_random_batch(self, batch_size: int) -> Update:
        batch, places = self._draw(batch_size)
        return lambda: self._learn(batch, places)

    def state(self) -> State:
        return super().state() | {
            "target": self.model_target.state() if self.model_target else None,
            "noise": self._noise,
            "priorities": self._priorities.state() if self._priorities else None,
        }

    def load_state(self, state: State) -> None:
        super().load_state(state)
        if self.model_target:
            self.model_target.load_state(state["target"] or state["model"])
        if self._priorities:
            self._priorities.load_state(state["priorities"])
        if self._noisy:
            storage.check_arrays({"noise": state["noise"]}, {"noise": self._noise}, "noise arrays")
            self._set_noise(state["noise"])

    def _decide(self, requests: Requests) -> tuple[Floats, Floats]:
        model, seen = self.acting_model, requests.observations
        if self.evaluating:
            return model.choose(seen), _NO_OPINIONS
        # Updates redraw the noise. Until they begin, and for a copy that gets none, acting must.
        if self._noisy and model is not self.model:
            model.engine.set_noise(self._draw_noise()[0])
        elif self._noisy and not self.training_count:
            self._set_noise(self._draw_noise())
        return model.explore(seen, float(self.current_random_chance), self._rng), _NO_OPINIONS

    def _draw(self, batch_size: int) -> tuple[Transitions, Ints]:
        buffer = self.buffer
        if type(batch_size) is not int or batch_size < 1 or buffer.added == buffer.first:
            require_count("batch_size", batch_size)
            self._require_data()
        if not self.training_count % self.target_model_update_interval:
            new, self._normalised = buffer.places(self._normalised), buffer.added
            images = self._recorder.image_blocks(new)
            self.model.update_input_statistics(buffer.columns["State"][new], images)
            self._share_input_statistics()
        if not self.training_count % _MEASURE_REWARDS_EVERY:
            new, self._rewards_measured = buffer.places(self._rewards_measured), buffer.added
            self._measure_rewards(buffer.columns["Reward"][new])
        draws, weights = self._rng.random(batch_size), None
        if self._priorities:
            places, weights = self._priorities.draw(draws, self.priority_correction)
        else:
            places = even_places(draws, buffer.first, buffer.added, buffer.max_count)
        batch = read_transitions(self._recorder, places, self.n_step, float(self.discount_factor))
        if weights is not None:
            batch.weights = weights
        return batch, places

    def _share_input_statistics(self) -> None:
        """A target that has just taken the weights needs the same statistics."""
        model, just_copied = self.model, not self.training_count % self.target_model_update_interval
        if self.model_target and just_copied and (model.normaliser or model.pixel_gain):
            self.model_target.copy_from(model)

    def _measure_rewards(self, rewards: Floats) -> None:
        """Zeros are left out, so that a rare reward is not blown up for being rare."""
        count, squares = self._reward_moments
        count += int(np.count_nonzero(rewards))
        squares += float(np.square(rewards, dtype=np.float64).sum())
        self._reward_moments = [count, squares]
        if not count or self.normalize_rewards is False:
            return
        typical = math.sqrt(squares / count)
        off_by = max(typical / self.model.reward_unit, self.model.reward_unit / typical)
        if self.normalize_rewards or off_by > _HOPELESS_FACTOR:
            self.model.reward_unit = typical

    def _learn(self, batch: Transitions, places: Ints | None) -> None:
        model, target = self.model, self.model_target or self.model
        judged = target.outputs(batch.after, noisy=True)
        chooser = model.outputs(batch.after, noisy=True) if self.double_q else judged
        future = best_values(judged, chooser, batch.after.masks, model.spec.branch_edges)
        objective = QObjective(
            self.learning_rate,
            float(self.max_grad_norm),
            self.loss == "huber",
            float(self.noise_penalty),
        )
        loss, errors = model.engine.update_q(
            *model.inputs(batch.before),
            batch.actions,
            batch.returns / model.reward_unit + batch.discounts * future,
            batch.weights,
            objective,
        )
        if not math.isfinite(loss):
            raise DivergedError
        self.last_loss = loss
        self.training_count += 1
        if self._priorities and places is not None:
            self._priorities.update(places, errors)
        if target is not model and self.training_count % self.target_model_update_interval == 0:
            target.copy_from(model)
        if self._noisy:
            self._set_noise(self._draw_noise())

    def _draw_noise(self) -> Floats:
        return factorised_noise(self._rng.standard_normal(self._noise.shape, np.float32))

    def _set_noise(self, noise: Floats) -> None:
        self._noise = noise
        self.model.engine.set_noise(noise[0])
        if self.model_target:
            self.model_target.engine.set_noise(noise[1])


def _adopt(target: DQLModel, model: DQLModel) -> None:
    if target is not model and model.module is not None and target.module is model.module:
        raise InputError("model_target needs a torch module of its own. Pass model.copy().")
    try:
        target.load_state(model.state())
    except InputError as error:
        raise InputError(f"model_target must be built like model. {error}") from None
