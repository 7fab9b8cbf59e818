"""The `Engine` that the kernels run."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from sparring.contract import Bytes, Floats, Ints, NamedArrays
from sparring.engines.architecture import Architecture
from sparring.engines.compiled import kernels
from sparring.engines.compiled.layout import ADAM, MOMENTUM_SGD, SGD, Layout
from sparring.engines.optimiser_state import MOMENTS, NO_OPTIMISER
from sparring.engines.seam import (
    Optimiser,
    PolicyBatch,
    PolicyLosses,
    PolicyObjective,
    QObjective,
    minibatch_edges,
)
from sparring.errors import CallOrderError, InputError

_FLOAT = np.dtype(np.float32)


class CompiledEngine:
    def __init__(self, architecture: Architecture) -> None:
        self._spec = architecture.spec
        self._architecture = architecture
        self._inputs, self._outputs = self._spec.vector_size, architecture.output_size
        self._layout = layout = Layout(architecture)
        self._network = (layout.plan, layout.memory, self._spec.branch_edges)
        self._state = layout.state
        self._parameters = layout.views("parameters")
        self._log_std: Floats = self._parameters.get("log_std", np.empty(0, np.float32))
        self._optimiser: Optimiser | None = None
        self._moments: NamedArrays = {}

    def __deepcopy__(self, memo: object) -> "CompiledEngine":
        """The default would part the views from the memory that they look into."""
        twin = CompiledEngine(self._architecture)
        if self._optimiser:
            twin.set_optimiser(self._optimiser)
        twin._layout.plan[:] = self._layout.plan
        twin._layout.memory[:] = self._layout.memory
        return twin

    def forward(self, vectors: Floats, pixels: Bytes, noisy: bool = False) -> Floats:
        rows = len(vectors)
        vectors = _checked(vectors, (rows, self._inputs))
        outputs = np.empty((rows, self._outputs), _FLOAT)
        plan, memory, edges = self._network
        kernels.forward.run(plan, memory, edges, vectors, outputs, noisy)
        return outputs

    def log_std(self) -> Floats:
        return self._log_std.copy()

    def set_noise(self, noise: Floats) -> None:
        self._layout.memory[self._layout.noise_offsets] = noise
        self._state["noise_applied"] = False

    def set_optimiser(self, optimiser: Optimiser) -> None:
        self._optimiser = optimiser
        state, layout = self._state, self._layout
        state["optimiser"] = {"sgd": SGD, "momentum_sgd": MOMENTUM_SGD, "adam": ADAM}[
            optimiser.kind
        ]
        state["momentum"] = optimiser.momentum
        state["variance_momentum"] = optimiser.variance_momentum
        state["epsilon"] = optimiser.epsilon
        self._moments = {
            f"{moment}.{name}": view
            for moment in MOMENTS[optimiser.kind]
            for name, view in layout.views(moment).items()
        }
        self._forget_steps()

    def update_q(
        self,
        vectors: Floats,
        pixels: Bytes,
        actions: Floats,
        targets: Floats,
        weights: Floats,
        objective: QObjective,
    ) -> tuple[float, Floats]:
        self._check_ready("q")
        rows = len(vectors)
        errors = np.empty(rows, _FLOAT)
        if not rows:
            return 0.0, errors
        loss = kernels.update_q.run(
            *self._network,
            _checked(vectors, (rows, self._inputs)),
            _checked(actions, (rows, self._spec.action_size)),
            _checked(targets, (rows,)),
            _checked(weights, (rows,)),
            errors,
            *objective,
        )
        return loss, errors

    def update_policy(
        self, batch: PolicyBatch, orders: Ints, batch_size: int, objective: PolicyObjective
    ) -> PolicyLosses:
        self._check_ready("policy")
        figures = np.zeros(len(PolicyLosses._fields))
        rows = len(batch.vectors)
        if not orders.size:
            return PolicyLosses(*figures.tolist())
        if batch_size < 1 or orders.min() < 0 or orders.max() >= rows:
            raise InputError(f"Minibatches must hold at least one of the batch's {rows} rows.")
        edges = minibatch_edges(orders.shape[1], batch_size)
        per_action = batch.log_probs.ndim == 2
        kernels.update_policy.run(
            *self._network,
            _checked(batch.vectors, (rows, self._inputs)),
            _checked(batch.masks, (rows, self._spec.mask_size), np.dtype(np.bool_)).view(np.uint8),
            _checked(batch.actions, (rows, self._spec.action_size)),
            _checked(batch.log_probs, (rows, self._spec.action_size)[: 1 + per_action]).ravel(),
            _checked(batch.value_targets, (rows,)),
            _checked(batch.advantages, (rows,)),
            np.ascontiguousarray(orders, np.int64),
            edges,
            figures,
            per_action,
            *objective,
        )
        means = PolicyLosses(*(figures / (len(orders) * (len(edges) - 1))).tolist())
        return means._replace(
            loss=means.policy_loss
            + objective.value_weight * means.value_loss
            - objective.entropy_weight * means.entropy
        )

    def parameters(self) -> NamedArrays:
        return _copies(self._parameters)

    def load_parameters(self, parameters: NamedArrays) -> None:
        # A diverged network has NaN in its padding too.
        self._layout.region("parameters").fill(0)
        _load(self._parameters, parameters)
        self._state["noise_applied"] = False

    def gradients(self) -> NamedArrays:
        return _copies(self._layout.views("gradients"))

    def optimiser_state(self) -> NamedArrays:
        return {"steps": np.array([self._state["steps"]], np.int64), **_copies(self._moments)}

    def load_optimiser_state(self, state: NamedArrays) -> None:
        self._forget_steps()
        self._state["steps"] = state["steps"][0]
        _load(self._moments, state)

    def _forget_steps(self) -> None:
        self._state["steps"] = 0
        self._layout.region("first").fill(0)
        self._layout.region("second").fill(0)

    def _check_ready(self, kind: str) -> None:
        if self._optimiser is None:
            raise CallOrderError(NO_OPTIMISER)
        if kind != self._architecture.kind:
            raise InputError(f"A {self._architecture.kind} network cannot take a {kind} update.")


def _checked(array: NDArray[Any], shape: tuple[int, ...], dtype: np.dtype[Any] = _FLOAT) -> Any:
    """Kernels read through bare pointers, so nothing of another shape may reach them."""
    array = np.ascontiguousarray(array, dtype)
    if array.shape != shape:
        raise InputError(f"The network needs an array of shape {shape}, and got {array.shape}.")
    return array


def _copies(views: NamedArrays) -> NamedArrays:
    return {name: view.copy() for name, view in views.items()}


def _load(views: NamedArrays, arrays: NamedArrays) -> None:
    for name, view in views.items():
        view[...] = arrays[name]
