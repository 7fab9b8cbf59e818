"""An actor and its critic."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike

from sparring.checks import require_count
from sparring.contract import Doubles, Floats, Ints, Observations, Spec
from sparring.engines.architecture import Architecture
from sparring.errors import DivergedError, InputError
from sparring.models.model import Model
from sparring.models.networks import Network, branch_sizes, vector_sensor
from sparring.models.normaliser import Normaliser
from sparring.models.sampling import action_log_probs, sample_policy

if TYPE_CHECKING:
    from torch import nn

_NO_DRAWS = np.empty((0, 0))
_NO_SPREAD = np.empty(0, np.float32)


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

    def choose(self, seen: Observations, rng: np.random.Generator | None = None) -> Floats:
        return self.sample(seen, rng)[0]

    def sample(self, seen: Observations, rng: np.random.Generator | None) -> tuple[Floats, Floats]:
        """Actions, and (rows, 2) of each one's log-probability and its state's value."""
        spec, rows = self.spec, len(seen.vectors)
        normals = uniforms = _NO_DRAWS
        if rng and spec.continuous:
            normals = rng.standard_normal((rows, spec.continuous))
        if rng and spec.branches:
            uniforms = rng.random((rows, len(spec.branches)))
        actions, opinions, finite = sample_policy(
            self.outputs(seen),
            self.engine.log_std() if spec.continuous else _NO_SPREAD,
            seen.masks,
            spec.branch_edges,
            normals,
            uniforms,
            *self._value_units(),
        )
        if not finite:
            raise DivergedError
        return actions, opinions

    def log_probs(self, seen: Observations, actions: Floats) -> Floats:
        outputs, edges = self.outputs(seen), self.spec.branch_edges
        if not np.isfinite(outputs).all():
            raise DivergedError
        return action_log_probs(outputs, self.engine.log_std(), seen.masks, edges, actions)

    def update_value_statistics(self, returns: Floats) -> None:
        """The critic's estimates move with the units, which lets it keep up with rising returns."""
        if self.value_normaliser:
            self.value_normaliser.update(returns[:, None])

    def values(self, seen: Observations) -> Floats:
        shift, spread = self._value_units()
        return self.outputs(seen)[:, -1] * spread + shift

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
        actions, opinions = self.sample(
            self.read_states(states, mask), self._rng if drawn else None
        )
        return self.spec.game_actions(actions), np.exp(opinions[:, 0], dtype=np.float64)
