"""An actor and its critic."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike

from sparring.checks import require_count
from sparring.contract import Doubles, Floats, Ints, Observations, Requests, Spec
from sparring.errors import InputError
from sparring.graph.architecture import Architecture
from sparring.graph.batch import Batch
from sparring.graph.distributions import ActionDistribution, Gaussian, categoricals
from sparring.graph.layers import parameter
from sparring.graph.networks import Inputs
from sparring.graph.values import Value
from sparring.models.actor import Actor
from sparring.models.model import Model
from sparring.models.networks import Network, branch_sizes, vector_sensor
from sparring.models.normaliser import Normaliser

if TYPE_CHECKING:
    from torch import nn


class PPOModel(Model):
    """`network` is a PPO network, or your own torch module from states to a pair: the logits
    (with `continuous`, the means) and the values.

    A module needs `state_size` (a length or a shape) and `action_size`. `normalize` standardises
    observations; `normalize_values` lets the critic learn standardised returns, so that the scale
    of rewards does not matter. `batch_size` only helps `engine="auto"` to choose.
    """

    def __init__(
        self,
        network: "Network | nn.Module",
        *,
        state_size: int | Sequence[int] | None = None,
        action_size: int | Sequence[int] | None = None,
        continuous: bool = False,
        normalize: bool = False,
        normalize_values: bool = False,
        seed: int | None = None,
        engine: str = "auto",
        device: str = "cpu",
        batch_size: int = 64,
    ) -> None:
        if isinstance(network, Network):
            architecture, module = network.architecture, None
        elif state_size is None or action_size is None:
            raise InputError("With your own torch module, give state_size and action_size too.")
        else:
            spec = (
                Spec(vector_sensor(state_size), (), require_count("action_size", action_size))
                if continuous
                else Spec(vector_sensor(state_size), branch_sizes(action_size))
            )
            architecture, module = Architecture(spec, "policy", (), "tanh"), network
        if architecture.kind != "policy":
            raise InputError("PPOModel needs a PPO network, such as PPONetworkDiscreteSimple.")
        super().__init__(
            architecture,
            module,
            engine=engine,
            device=device,
            seed=seed,
            normalize=normalize,
            batch_size=batch_size,
        )
        self.value_normaliser = Normaliser(1) if normalize_values else None

    @property
    def is_action_continuous(self) -> bool:
        return self.spec.continuous > 0

    def evaluate_action_discrete(
        self, states: ArrayLike, use_probability: bool = True, mask: ArrayLike | None = None
    ) -> tuple[Ints, Doubles]:
        """An action for each state, drawn or else the likeliest, and its probability.

        With several branches the actions are (states, branches).
        """
        if self.is_action_continuous:
            raise InputError("This model's actions are continuous: use evaluate_action_continuous.")
        actions, probabilities = self._evaluate(states, use_probability, mask)
        choices = actions.astype(np.int64)
        return choices[:, 0] if choices.shape[1] == 1 else choices, probabilities

    def evaluate_action_continuous(
        self, states: ArrayLike, use_probability: bool = True, mask: ArrayLike | None = None
    ) -> tuple[Floats, Doubles]:
        """(states, actions), drawn or else the means, and each row's joint density."""
        if not self.is_action_continuous:
            raise InputError("This model's actions are discrete: use evaluate_action_discrete.")
        return self._evaluate(states, use_probability, mask)

    def evaluate_value(self, states: ArrayLike) -> Floats:
        return self.values(self.read_states(states))

    def policy(self, inputs: Inputs) -> ActionDistribution:
        outputs, size = self.tower("actor", inputs), self.spec.continuous
        gaussian = (
            Gaussian(outputs[:size], parameter(self.weights, "log_std", size)) if size else None
        )
        return ActionDistribution(outputs, gaussian, categoricals(self.spec, outputs, inputs.mask))

    def critic(self, inputs: Inputs, policy: ActionDistribution) -> Value:
        """The state's value, in the units of `critic_targets`."""
        if self.architecture.shared_critic or self.module is not None:
            return policy.outputs[-1:]
        return self.tower("critic", inputs)

    def log_probs(self, seen: Observations, actions: Floats) -> Floats:
        """(rows, action_size): one for each continuous value and each branch."""
        return self.compute(_log_probs, seen, actions)

    def values(self, seen: Observations) -> Floats:
        shift, spread = self._value_units()
        return self.compute(_value, seen)[:, 0] * spread + shift

    def update_value_statistics(self, returns: Floats) -> None:
        """The critic's estimates move with the units, which lets it keep up with rising returns."""
        if self.value_normaliser:
            self.value_normaliser.update(returns[:, None])

    def critic_targets(self, returns: Floats) -> Floats:
        """Returns in the units of the critic's output."""
        shift, spread = self._value_units()
        return (returns - shift) / spread

    def _value_units(self) -> tuple[float, float]:
        units = self.value_normaliser
        return (units.shift.item(), 1 / units.scale.item()) if units else (0.0, 1.0)

    def _evaluate(
        self, states: ArrayLike, drawn: bool, mask: ArrayLike | None
    ) -> tuple[Floats, Doubles]:
        seen, key = self.read_states(states, mask), (Actor, bool(drawn))
        if key not in self._cache:
            self._cache[key] = Actor(self, self._rng if drawn else None, with_log_probs=True)
        actions = self._cache[key].act(Requests.of(seen))
        return actions, np.exp(self._cache[key].last("ActionProb")[:, 0], dtype=np.float64)


def _log_probs(model: PPOModel, batch: Batch) -> Value:
    return model.policy(model.read(batch)).log_probs(batch["Action"])


def _value(model: PPOModel, batch: Batch) -> Value:
    inputs = model.read(batch)
    return model.critic(inputs, model.policy(inputs))
