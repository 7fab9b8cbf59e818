"""A network of Q values."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Self

import numpy as np
from numpy.typing import ArrayLike

from sparring.contract import Floats, Ints, Observations, Spec
from sparring.engines.architecture import Architecture
from sparring.errors import DivergedError, InputError
from sparring.models.model import Model
from sparring.models.networks import Network, branch_sizes, vector_sensor
from sparring.models.sampling import best_values, epsilon_greedy
from sparring.storage import State

if TYPE_CHECKING:
    from torch import nn

_NO_DRAWS = np.empty((0, 0))


class DQLModel(Model):
    """`network` is a Q network, or your own torch module from states to Q values.

    A module needs `state_size` (a length or a shape) and `action_size`. `batch_size` only helps
    `engine="auto"` to choose.
    """

    def __init__(
        self,
        network: "Network | nn.Module",
        *,
        state_size: int | Sequence[int] | None = None,
        action_size: int | Sequence[int] | None = None,
        normalize: bool = False,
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
            spec = Spec(vector_sensor(state_size), branch_sizes(action_size))
            architecture, module = Architecture(spec, "q", (), "relu"), network
        if architecture.kind != "q":
            raise InputError("DQLModel needs a Q network, such as QNetworkSimple.")
        super().__init__(
            architecture,
            module,
            engine=engine,
            device=device,
            seed=seed,
            normalize=normalize,
            batch_size=batch_size,
        )
        self.reward_unit = 1.0
        """The reward that an output of 1 stands for. The trainer sets it."""

    def evaluate_action(
        self, states: ArrayLike, mask: ArrayLike | None = None
    ) -> tuple[Ints, Floats]:
        """The best allowed action for each state, and its Q value.

        With several branches the actions are (states, branches).
        """
        seen = self.read_states(states, mask)
        q_values = self.outputs(seen)
        actions = self._pick(q_values, seen, 0.0, None).astype(np.int64)
        values = best_values(q_values, q_values, seen.masks, self.spec.branch_edges)
        values *= self.reward_unit
        return actions[:, 0] if actions.shape[1] == 1 else actions, values

    def choose(self, seen: Observations, rng: np.random.Generator | None = None) -> Floats:
        return self._pick(self.outputs(seen), seen, 0.0, None)

    def explore(self, seen: Observations, epsilon: float, rng: np.random.Generator) -> Floats:
        """Actions under the current noise, each random with chance `epsilon`."""
        return self._pick(self.outputs(seen, noisy=True), seen, epsilon, rng)

    def noise_level(self) -> float:
        """NROWAN's D: the mean magnitude of the output layer's sigmas."""
        parameters, layer = self.parameters(), self.architecture.towers["q"][-1].name
        sigmas = [parameters[f"{layer}.{part}_sigma"].ravel() for part in ("weight", "bias")]
        return float(np.abs(np.concatenate(sigmas)).mean())

    def state(self) -> State:
        return super().state() | {"reward_unit": self.reward_unit}

    def load_state(self, state: State) -> None:
        super().load_state(state)
        self.reward_unit = state["reward_unit"]

    def copy_from(self, source: Self) -> None:
        super().copy_from(source)
        self.reward_unit = source.reward_unit

    def _pick(
        self, q_values: Floats, seen: Observations, epsilon: float, rng: np.random.Generator | None
    ) -> Floats:
        spec = self.spec
        draws = rng.random((len(q_values), spec.action_size)) if rng and epsilon else _NO_DRAWS
        actions, finite = epsilon_greedy(q_values, seen.masks, spec.branch_edges, epsilon, draws)
        if not finite:
            raise DivergedError
        return actions
