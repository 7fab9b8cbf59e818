"""Soft actor-critic (Haarnoja et al. 2018b), for discrete actions too (Christodoulou 2019).

The continuous values together have one temperature, and each branch has its own. A whole action is
worth the mean of its branches' Q values, so their entropies are averaged too.

By default it also has what SimbaV2 (Lee et al. 2025), XQC and FlashSAC share, at a size for a CPU:
scaled rewards, categorical critics and normed residual blocks.
"""

import logging
import math
from collections.abc import Collection, Sequence
from dataclasses import replace
from typing import Annotated, Any

import numpy as np
from pydantic import Field

from sparring.algorithms.action_reach import ActionReach
from sparring.algorithms.base import Setup
from sparring.algorithms.off_policy import OffPolicy, ReplaySettings, UpdateSteps
from sparring.algorithms.settings import (
    Backbone,
    GameShape,
    GuidanceSettings,
    MemorySettings,
    NoiseSettings,
)
from sparring.algorithms.signals.base import reward_tag, value_tag
from sparring.algorithms.soft_critics import by_stream, critic_loss
from sparring.contract import Ints
from sparring.experience.return_bound import ReturnBound
from sparring.fields import Count, Fraction, Number, Positive, Whole, setting
from sparring.graph import values as v
from sparring.graph.batch import Batch, float_columns
from sparring.graph.layers import Weights
from sparring.graph.steps import Blend, MetricSums, Minimize, Step
from sparring.graph.values import Value, Variable
from sparring.native.draws import normals
from sparring.native.tasks import FloatPointer, IntPointer, Task, in_order, kernel, repeated
from sparring.needs import CONTINUOUS, when
from sparring.networks.architecture import Architecture
from sparring.networks.atoms import SUPPORT
from sparring.networks.design import EXTRINSIC, Head, Network
from sparring.networks.distributions import ActionDistribution, SquashedGaussian, by_branch
from sparring.networks.estimates import q_head
from sparring.networks.inputs import Inputs, Memory
from sparring.networks.model import Model
from sparring.state import State, check_arrays

CRITICS = ("critic1", "critic2")
MEASURE_EVERY = 100
"""Updates between refreshes of the statistics of observations, returns and actions."""
LARGEST_RETURN = 0.8 * SUPPORT
"""The largest return so far, in units of reward. Above it is room for better play."""
DISCRETE_TARGET_ENTROPY_RATIO = 0.2
"""A branch's target entropy, as a share of the maximum that its allowed choices can have."""
MIN_ATOMS = 11
STEPS_AT_FULL_PACE = 100_000
"""A run of this length updates at each decision. A longer one's updates grow as √steps."""
MAX_INPUTS_OF_A_SMALL_GAME = 8
MAX_CHOICES_WITH_ATOMS = 16
"""With more choices, their atoms would cost more than the rest of a critic."""
MAX_STEERING_ACTIONS = 2
"""So few continuous actions steer or push, and explore well only if the noise lasts."""
_WITHOUT_EARLY_ENDINGS = {
    "pessimism": 0.0,
    "atoms": 25,
    "tau": 0.02,
    "target_entropy": -0.5,
    "noise_correlation": 0.0,
}
"""There an overrated action is seldom ruinous, but a body that noise has toppled stays down."""
MAX_REPLAY = 1_000_000
RECENT_SHARE, MIN_RECENT_REPLAY = 0.25, 25_000
"""A body that cannot fail gains little from its old play, so it replays this share of the run."""
SHORT_EPISODE = 150
"""An actor's decisions between two restarts, until the step `restart_until`."""
UPDATES_WITH_RESTARTS, MAX_SHARE_WITH_RESTARTS = 15_000, 0.25
"""A body has found its gait after about this many updates."""

_log = logging.getLogger("sparring")


class SACSettings(ReplaySettings, NoiseSettings, MemorySettings, GuidanceSettings):
    """Soft actor-critic"""

    tau: Annotated[Positive, Field(le=1)] = setting(
        0.005, "How far the target critics move towards the critics at each update."
    )
    initial_temperature: Positive = setting(
        1.0, "The entropy coefficient to start from.", at_start=True
    )
    learn_temperature: bool = setting(
        True, "Adjust the entropy coefficient to keep the policy's entropy at a target."
    )
    target_entropy: Number = setting(
        -1.0,
        "The entropy to keep for each continuous action, where its bounds are ±1.",
        needs=[CONTINUOUS, when(lambda it: it.learn_temperature, "learn_temperature is off")],
    )
    pessimism: Fraction = setting(
        1.0, "How far an estimate leans from the two critics' mean (0) to the lower one (1)."
    )
    actor_every: Count = setting(1, "Updates of the critics for each one of the actor.", 10_000)
    restart_until: Whole = setting(
        0, f"Until this step, restart the game after every {SHORT_EPISODE} decisions of an actor."
    )
    critic_blocks: Whole = setting(
        0,
        "Normed residual blocks that replace the critics' hidden layers. Above 0, the actor's "
        "layers are normed too.",
        64,
        fixed=True,
    )
    atoms: Whole = setting(
        0,
        "Returns over which a categorical critic spreads its estimate. With 0, it gives a number.",
        1024,
        fixed=True,
    )


def sac_architecture(backbone: Backbone, critic_blocks: int = 0, atoms: int = 0) -> Architecture:
    """Declares twin critics, an actor, and temperatures for the continuous part and each branch."""
    spec, encoder, trunk, reward_streams = backbone
    q = (Head("q", len(reward_streams) * max(1, spec.mask_size) * max(1, atoms)),)
    critic_trunk = trunk = replace(trunk, layer_norm=trunk.layer_norm or critic_blocks > 0)
    if critic_blocks:
        critic_trunk = replace(trunk, hidden=(trunk.width,), residual_blocks=critic_blocks)
    critics = [Network(name, critic_trunk, q, reads="action", atoms=atoms) for name in CRITICS]
    size = spec.continuous
    heads = Head("means", size), Head("logits", spec.mask_size), Head("log_std", size)
    actor = Network("actor", trunk, heads, policy="squashed")
    temperatures = {"log_temperature": bool(size) + len(spec.branches)}
    return Architecture(spec, encoder, (*critics, actor), temperatures, reward_streams)


def set_temperature(model: Model, temperature: float) -> None:
    parameters = model.parameters()
    parameters["log_temperature"][:] = math.log(temperature)
    model.weights.write(parameters)


class SAC(OffPolicy):
    name = "sac"
    Settings = SACSettings
    settings: SACSettings
    decisions_per_second = 600
    metrics = OffPolicy.metrics | {
        "policy_loss": "Losses/Policy Loss",
        "entropy": "Policy/Entropy",
        "value_estimate": "Policy/Extrinsic Value Estimate",
        "q1_loss": "Losses/Q1 Loss",
        "q2_loss": "Losses/Q2 Loss",
        "continuous_temperature": "Policy/Continuous Entropy Coeff",
        "discrete_temperature": "Policy/Discrete Entropy Coeff",
    }

    @classmethod
    def defaults(cls, shape: GameShape, self_play: bool) -> dict[str, Any]:
        """benchmarks/ablations.md has the evidence."""
        steps = shape.steps or STEPS_AT_FULL_PACE
        pace = min(32, max(1, round(math.sqrt(steps / STEPS_AT_FULL_PACE))))
        is_small = 0 < shape.inputs <= MAX_INPUTS_OF_A_SMALL_GAME
        defaults = {
            "hidden_size": 64 if is_small else 128,
            "activation": "relu",
            "critic_blocks": 1,
            "atoms": 51,
            "learning_rate": 1e-3,
            "final_learning_rate": None if shape.is_short else 0.0,
            "adam_epsilon": 1e-8,
            "max_grad_norm": 0.0,
            "buffer_size": MAX_REPLAY,
            "batch_size": 128,
            "train_every": pace,
            "actor_every": 2,
            "warmup": 100 if shape.is_short else min(5000, steps // 10),
            "n_step": 1,
            "tau": 0.03,
            "initial_temperature": 0.01,
            "target_entropy": 0.0,
            "noise_correlation": 0.5,
        }
        if shape.continuous and shape.survives:
            defaults |= _WITHOUT_EARLY_ENDINGS
            if shape.continuous > MAX_STEERING_ACTIONS and not shape.sparse:
                defaults |= _for_a_body(shape, self_play, steps, pace)
        if 0 < shape.continuous <= MAX_STEERING_ACTIONS:
            defaults["noise_correlation"] = 0.8
        return defaults | ({"atoms": 0} if shape.choices > MAX_CHOICES_WITH_ATOMS else {})

    @classmethod
    def concessions(cls, settings: Any, given: Collection[str], shape: GameShape) -> dict[str, Any]:
        values: dict[str, Any] = {}
        lists_layers = "num_layers" in settings.chosen or isinstance(settings.hidden_size, tuple)
        if lists_layers and not settings.init_from:  # The critics then get those layers too.
            values |= {"critic_blocks": 0, "pessimism": 1.0}
        if not settings.learn_temperature:  # A fixed temperature is meant in the game's rewards.
            values["normalize_rewards"] = False
        is_scaled = settings.normalize_rewards and settings.learn_temperature
        if settings.signals or settings.memory_size or not is_scaled:
            values["atoms"] = 0
        return values

    @classmethod
    def tuning_ranges(cls, steps: int) -> dict[str, list[Any]]:
        return super().tuning_ranges(steps) | {
            "batch_size": [64, 128, 256, 512],
            "train_every": [1, 2, 4, 8],
            "tau": [0.002, 0.005, 0.01, 0.03, 0.05],
            "initial_temperature": [0.001, 0.01, 0.1],
        }

    @classmethod
    def contradiction(cls, settings: Any) -> str | None:
        if settings.n_step > 1 and (settings.memory_size or settings.signals):
            return "n_step must be 1 for SAC with memory or reward signals."
        if 0 < settings.atoms < MIN_ATOMS:
            return f"atoms must be 0, or {MIN_ATOMS} or more."
        if settings.atoms and (settings.signals or not settings.normalize_rewards):
            return "atoms must be 0 with reward signals, or without normalize_rewards."
        if settings.priority_exponent and settings.memory_size:
            return "priority_exponent must be 0 with memory, which is trained on whole sequences."
        return None

    @classmethod
    def architecture(cls, settings: Any, backbone: Backbone) -> Architecture:
        return sac_architecture(backbone, settings.critic_blocks, settings.atoms)

    @classmethod
    def make_model(cls, settings: Any, architecture: Architecture, **options: Any) -> Model:
        model = Model(architecture, **options)
        set_temperature(model, settings.initial_temperature)
        spec = model.spec
        is_unbounded = ~np.isfinite(spec.action_map[2:]).all(0) & ~spec.stretched
        if is_unbounded[: spec.continuous].any():
            _log.warning(
                "Some of this game's actions lack bounds, and these weights were trained to keep "
                "them within ±1. A run with new weights can reach any size."
            )
        return model

    def __init__(self, model: Model, setup: Setup) -> None:
        super().__init__(model, setup)
        self._critic_optimizer = self.add_optimizer("critics", *CRITICS)
        self._actor_optimizer = self.add_optimizer("actor", "actor", "log_temperature")
        self.target = model.weights.zeros_like(self._critic_optimizer.names)
        self.target.write(model.parameters())
        self._returns = ReturnBound(self.buffer)
        self._reach = ActionReach(model.spec) if model.spec.stretched.any() else None
        self._reward_unit = Variable(model.reward_unit)
        self._actor_steps: Ints = np.zeros(2, np.int64)
        """The actor's steps in the present update, and in its metrics' sums."""

    def update_steps(self, batch: Batch) -> UpdateSteps:
        """Trains the critics, then the actor and the temperatures T, then moves the targets."""
        spec, size = self.model.spec, self.model.spec.continuous
        batch.add(float_columns(Normals=2 * size))
        now, after = self.model.read(batch), self.model.read(batch, "Next")
        log_temperatures = self.model.parameter("log_temperature")
        temperatures = v.stop_gradient(v.exp(log_temperatures))
        shares = [1.0] * bool(size) + [1 / len(spec.branches) for _ in spec.branches]
        entropy_weights = temperatures * Variable(shares)
        policy, action = self.model.policy(now), batch["Action"]
        taken = action[:size] * (1 / spec.span) if size else None
        # A critic's memory is not stored, so it reads each sequence from zeros.
        seen = now._replace(memory=now.memory and now.memory._replace(state=0 * now.memory.state))

        # The critics' loss, equation 5, moves Q(s, a) to r + γ (min Q_target(s', a') + T entropy).
        next_policy = self.model.policy(_one_step_on(after, policy.memory))
        memories = [self.model.outputs(c, seen, taken, weights=self.target).memory for c in CRITICS]
        seen_next = [_one_step_on(after, memory) for memory in memories]
        next_q, next_entropies, _ = self._value_of_policy(
            self.target, seen_next, next_policy, batch["Normals"][:size]
        )
        rewards, discounts = self._reward_streams(batch)
        next_value = next_q + v.total(entropy_weights * next_entropies)
        td_target = v.stop_gradient(rewards + discounts * next_value)
        (loss1, error1), (loss2, error2) = (
            critic_loss(spec, self.model.outputs(critic, seen, taken), action[size:], td_target)
            for critic in CRITICS
        )
        q1_loss, q2_loss = batch["Weight"] * loss1, batch["Weight"] * loss2
        loss = q1_loss + q2_loss
        signal_rewards = {reward_tag(signal.name): batch[signal.column] for signal in self.signals}
        critic_metrics = MetricSums(loss=loss, q1_loss=q1_loss, q2_loss=q2_loss, **signal_rewards)
        priorities = {"Error": 0.5 * v.mean(abs(error1) + abs(error2))}

        # The actor's loss, equation 7: -(min Q(s, a) + T entropy), for an action that it draws.
        q, entropies, drawn = self._value_of_policy(
            self.model.weights, [seen, seen], policy, batch["Normals"][size:]
        )
        soft_values = q + v.total(entropy_weights * entropies)
        soft_value = v.mean(soft_values)
        # The temperatures' loss, equation 18, in log T: log T (entropy - target entropy).
        surplus = v.stop_gradient(entropies - self._target_entropies(now))
        temperature_loss = self.variable("learn_temperature") * v.total(log_temperatures * surplus)
        actor_loss = temperature_loss - soft_value
        if self._reach and drawn:
            actor_loss += self._reach.penalty(drawn * spec.span)
        returns = soft_values * self._reward_unit
        names = enumerate(self.model.architecture.reward_streams)
        estimates = {value_tag(stream): returns[n : n + 1] for n, stream in names}
        if size:
            estimates["continuous_temperature"] = temperatures[:1]
        if spec.branches:
            estimates["discrete_temperature"] = v.mean(temperatures[bool(size) :])
        actor_metrics = MetricSums(policy_loss=-soft_value, entropy=v.total(entropies), **estimates)

        critics = self._critic_optimizer
        return UpdateSteps(
            [
                Minimize(loss, critics, critic_metrics, priorities),
                Minimize(actor_loss, self._actor_optimizer, actor_metrics),
                Blend(self.target, self.model.weights, critics.names, self.variable("tau")),
            ],
            before=[normals(self.rng, batch.arrays["Normals"], batch.count, 2 * size)],
        )

    def learning(self, batch: Batch, steps: Sequence[Step]) -> Task:
        """The actor's step follows only every `actor_every`-th of the critics' steps."""
        critics, actor, targets = (self.model.engine.task(batch, step) for step in steps)
        every = self.variable("actor_every").detail
        counting = _count_actor_step(self._actor_steps, self._critic_optimizer.steps, every)
        return in_order([counting, critics, repeated(self._actor_steps, actor), targets])

    def steps_summed(self, steps: int) -> list[int]:
        counts = super().steps_summed(steps)
        counts[1], self._actor_steps[1] = self._actor_steps.item(1), 0
        return counts

    def _value_of_policy(
        self, weights: Weights, seen: Sequence[Inputs], policy: ActionDistribution, noise: Value
    ) -> tuple[Value, Value, Value | None]:
        """Returns the critics' value of the policy, each part's entropy, and what it drew.

        Continuous values are drawn. Over choices, the expectation is exact.
        """
        drawn, entropies = None, [branch.entropy() for branch in policy.branches]
        if isinstance(policy.continuous, SquashedGaussian):
            drawn, log_prob = policy.continuous.unit_sample(noise)
            entropies.insert(0, -log_prob)
        q_values = [
            q_head(self.model.outputs(critic, inputs, drawn, weights=weights))
            for critic, inputs in zip(CRITICS, seen, strict=True)
        ]
        if policy.branches:
            probs = v.concatenate([branch.probs for branch in policy.branches])
            q_values = [
                v.concatenate([v.total(probs * each) for each in by_stream(self.model.spec, q)])
                * (1 / len(policy.branches))
                for q in q_values
            ]
        pessimism, average = self.variable("pessimism"), 0.5 * (q_values[0] + q_values[1])
        q = pessimism * v.minimum(*q_values) + (1 - pessimism) * average
        return q, v.concatenate(entropies), drawn

    def _reward_streams(self, batch: Batch) -> tuple[Value, Value]:
        """Returns each stream's reward, and the discount on what follows it."""
        has_extrinsic = EXTRINSIC in self.model.architecture.reward_streams
        rewards, discounts = ([batch[name]] * has_extrinsic for name in ("Return", "Discount"))
        for signal in self.signals:
            rewards.append(batch[signal.column])
            goes_on = 1 - batch["GameEnd"] * signal.stops_at_endings
            discounts.append(signal.settings.gamma * goes_on)
        return v.concatenate(rewards) / self._reward_unit, v.concatenate(discounts)

    def _target_entropies(self, inputs: Inputs) -> Value:
        spec = self.model.spec
        targets = [self.variable("target_entropy") * spec.continuous] if spec.continuous else []
        for allowed in by_branch(spec, inputs.mask) if inputs.mask else ():
            targets.append(DISCRETE_TARGET_ENTROPY_RATIO * v.log(v.total(allowed)))
        return v.concatenate(targets)

    def before_steps(self) -> int:
        if not (since := self.training_count % MEASURE_EVERY):
            new = self._rows_in_statistics.pending()
            self.update_input_statistics()
            if self.settings.normalize_rewards:
                self._returns.measure(new, self.settings.gamma)
                self.model.reward_unit = self._returns.largest / LARGEST_RETURN or 1.0
            if self._reach:
                self._reach.widen(self.buffer.columns["Action"][new])
        self._reward_unit.set(self.model.reward_unit)
        return MEASURE_EVERY - since

    def start_from(self, model: State) -> None:
        super().start_from(model)
        self.target.write(self.model.parameters())
        if self.model.reward_unit != 1:  # These critics' values are in that unit.
            self._returns.largest = self.model.reward_unit * LARGEST_RETURN
        if not self.settings.learn_temperature:
            set_temperature(self.model, self.settings.initial_temperature)

    def state(self) -> State:
        return super().state() | {
            "target_critics": self.target.read(),
            "returns": self._returns.state(),
            "action_reach": self._reach and self._reach.reach.copy(),
        }

    def load_state(self, state: State) -> None:
        super().load_state(state)
        check_arrays(state["target_critics"], self.target.read(), "target critics")
        self.target.write(state["target_critics"])
        self._returns.load_state(state["returns"])
        if self._reach:
            self._reach.reach[:] = state["action_reach"]


def _for_a_body(shape: GameShape, self_play: bool, steps: int, pace: int) -> dict[str, Any]:
    """Returns the defaults for many joints, frequent rewards, and episodes that never end early."""
    rows = min(MAX_REPLAY, max(MIN_RECENT_REPLAY, int(RECENT_SHARE * steps)))
    defaults = {"buffer_size": rows, "tau": 0.06, "target_entropy": -1.0}
    if self_play or shape.horizon <= 2 * SHORT_EPISODE:
        return defaults
    until = min(UPDATES_WITH_RESTARTS * pace, int(MAX_SHARE_WITH_RESTARTS * steps))
    return defaults | {"restart_until": until}


def _one_step_on(inputs: Inputs, memory: Value | None) -> Inputs:
    """Makes each row continue from its own `memory`, and not from the row before it."""
    return inputs._replace(memory=Memory(memory, v.constant(1))) if memory else inputs


@kernel
def _count_actor_step(
    actor_steps: IntPointer, critic_steps: IntPointer, every: FloatPointer
) -> int:
    actor_steps[0] = critic_steps[0] % int(every[0]) == 0
    actor_steps[1] += actor_steps[0]
    return 0
