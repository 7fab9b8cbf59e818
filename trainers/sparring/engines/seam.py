"""What an engine does. Everything else about learning is written once, above this seam.

Arrays follow the rules of `sparring.contract`, and vectors arrive already normalised. An engine
never keeps or changes an array that it is given, and the arrays that it returns are the caller's.
"""

from dataclasses import dataclass
from typing import Literal, NamedTuple, Protocol

import numpy as np

from sparring.contract import Bools, Bytes, Floats, Ints, NamedArrays


@dataclass(frozen=True)
class Optimiser:
    """The update rules of `torch.optim.SGD` (no dampening) and `torch.optim.Adam`."""

    kind: Literal["sgd", "momentum_sgd", "adam"]
    momentum: float = 0.0
    """Also Adam's first decay rate."""
    variance_momentum: float = 0.0
    epsilon: float = 0.0


class QObjective(NamedTuple):
    """loss = mean(weight * f(Q - target)) + noise_penalty * D.

    Q is the mean, over branches, of the values of the choices taken. f is Huber's function with
    threshold 1, or the plain square. D is the mean magnitude of the last layer's sigmas, weights
    and biases together.
    """

    learning_rate: float
    max_grad_norm: float
    """Gradients are scaled by min(1, this / (their joint norm + 1e-6)). 0 turns that off."""
    huber: bool
    noise_penalty: float


class PolicyObjective(NamedTuple):
    """loss = -mean(min(r A, clip(r, 1 ± clip) A)) + value_weight * mean((V - target)²)
    - entropy_weight * mean(entropy).

    If the batch has one log-probability for each row, r is the whole action's ratio, and entropy is
    summed over branches and continuous values. If it has one for each of those, so has r, and the
    continuous values' entropy is their mean. A masked choice has probability 0. The logarithm of r
    is held to at most `MAX_LOG_RATIO`, with no gradient beyond.
    """

    learning_rate: float
    max_grad_norm: float
    clip: float
    value_weight: float
    entropy_weight: float


MAX_LOG_RATIO = 20.0


class PolicyBatch(NamedTuple):
    vectors: Floats
    pixels: Bytes
    masks: Bools
    actions: Floats
    """(rows, action_size), as sampled: before `Spec.game_actions`."""
    log_probs: Floats
    """(rows,) or (rows, action_size)"""
    value_targets: Floats
    advantages: Floats


def minibatch_edges(rows: int, batch_size: int) -> Ints:
    """Rows left over are shared among the whole minibatches.

    Adam takes a full step whatever the batch's size, so a step on a few rows would be mostly noise.
    """
    count = max(1, rows // batch_size)
    return np.arange(count + 1, dtype=np.int64) * rows // count


class PolicyLosses(NamedTuple):
    """Each is the plain mean over all minibatches of an update."""

    loss: float
    policy_loss: float
    value_loss: float
    entropy: float
    approximate_kl: float
    """mean(r - 1 - log r)"""
    clip_fraction: float


class Engine(Protocol):
    """One network, with its optimiser's moments. Use it from one thread at a time."""

    def forward(self, vectors: Floats, pixels: Bytes, noisy: bool = False) -> Floats:
        """(rows, `Architecture.output_size`), unmasked. Noisy layers use μ alone unless `noisy`."""

    def log_std(self) -> Floats:
        """A cheap read of that parameter; empty without continuous actions."""

    def set_noise(self, noise: Floats) -> None:
        """Fix the noise vectors, already shaped by sign(x)·sqrt|x|. They start as zeros."""

    def set_optimiser(self, optimiser: Optimiser) -> None:
        """Start optimising afresh. An engine that only plays never gets this call."""

    def update_q(
        self,
        vectors: Floats,
        pixels: Bytes,
        actions: Floats,
        targets: Floats,
        weights: Floats,
        objective: QObjective,
    ) -> tuple[float, Floats]:
        """One optimiser step under the current noise. Gives the loss and Q - target before it."""

    def update_policy(
        self, batch: PolicyBatch, orders: Ints, batch_size: int, objective: PolicyObjective
    ) -> PolicyLosses:
        """An epoch per row of `orders`, with a step for each of its `minibatch_edges`' parts."""

    def parameters(self) -> NamedArrays:
        """Copies, as `Architecture.parameter_shapes` names and shapes them."""

    def load_parameters(self, parameters: NamedArrays) -> None:
        """The caller has checked names and shapes."""

    def gradients(self) -> NamedArrays:
        """Those of the last step, after clipping, by parameter name."""

    def optimiser_state(self) -> NamedArrays:
        """`steps` (int64, shape (1,)), and `first.<parameter>` and `second.<parameter>` for the
        moments that the optimiser has. All are there from `set_optimiser` on."""

    def load_optimiser_state(self, state: NamedArrays) -> None:
        """The caller has checked names and shapes."""
