"""The `Engine` that torch runs."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

# The optimiser classes would import torch's compiler, which takes a second or more.
from torch.optim.adam import adam
from torch.optim.sgd import sgd

from sparring.contract import Bytes, Floats, Ints, NamedArrays
from sparring.engines.architecture import Architecture
from sparring.engines.optimiser_state import MOMENTS, NO_OPTIMISER
from sparring.engines.seam import (
    Optimiser,
    PolicyBatch,
    PolicyLosses,
    PolicyObjective,
    QObjective,
    minibatch_edges,
)
from sparring.engines.torch_engine import losses
from sparring.engines.torch_engine.devices import check_device
from sparring.engines.torch_engine.networks import DescribedNetwork, Network, OwnNetwork
from sparring.errors import CallOrderError, InputError

_CHUNK_VALUES = 1 << 22
"""About how many inputs, or units of a layer, a forward pass holds at once."""

_SWEEP_EVERY, _NEGLIGIBLE_MOMENT = 100, 1e-30
"""An idle unit's moments would otherwise decay into denormals, which a CPU is very slow with."""


class TorchEngine:
    def __init__(
        self, architecture: Architecture, device: str = "cpu", module: nn.Module | None = None
    ) -> None:
        self._architecture = architecture
        self._spec = spec = architecture.spec
        self._device = check_device(device)
        self._network: Network = (
            DescribedNetwork(architecture, self._device)
            if module is None
            else OwnNetwork(architecture, self._device, module)
        )
        tensors = self._network.tensors
        # A module may know one tensor by several names. It is trained once, under the first.
        first_names = {tensor: name for name, tensor in reversed(tensors.items())}
        self._trained = {
            name: tensor
            for name, tensor in tensors.items()
            if tensor.requires_grad and first_names[tensor] == name
        }
        self._log_std = tensors["log_std"] if spec.continuous else self._zeros(0)
        self._noise = self._zeros(architecture.noise_size)
        widest = max((spec.vector_size + spec.pixel_size, *architecture.hidden))
        self._chunk_rows = max(1, _CHUNK_VALUES // widest)
        self._optimiser: Optimiser | None = None
        self._moments: dict[str, Tensor] = {}
        self._steps = 0

    def forward(self, vectors: Floats, pixels: Bytes, noisy: bool = False) -> Floats:
        outputs = np.empty((len(vectors), self._architecture.output_size), np.float32)
        noise = self._noise if noisy else None
        with torch.inference_mode():
            for start in range(0, len(vectors), self._chunk_rows):
                rows = slice(start, start + self._chunk_rows)
                states = self._tensor(vectors[rows]), self._tensor(pixels[rows])
                outputs[rows] = self._network.outputs(*states, noise, False).numpy(force=True)
        return outputs

    def log_std(self) -> Floats:
        return _array(self._log_std)

    def set_noise(self, noise: Floats) -> None:
        self._noise.copy_(self._tensor(noise))

    def set_optimiser(self, optimiser: Optimiser) -> None:
        if not self._trained:
            raise InputError("Your module has no parameters that require a gradient.")
        self._optimiser = optimiser
        self._steps = 0
        self._moments = {
            f"{moment}.{name}": torch.zeros_like(tensor)
            for moment in MOMENTS[optimiser.kind]
            for name, tensor in self._trained.items()
        }

    @torch.enable_grad()
    def update_q(
        self,
        vectors: Floats,
        pixels: Bytes,
        actions: Floats,
        targets: Floats,
        weights: Floats,
        objective: QObjective,
    ) -> tuple[float, Floats]:
        if not len(vectors):
            return 0.0, np.empty(0, np.float32)
        states = self._tensor(vectors), self._tensor(pixels)
        values = self._network.outputs(*states, self._noise, True)
        loss, errors = losses.q_loss(
            self._spec,
            values,
            self._tensor(actions),
            self._tensor(targets),
            self._tensor(weights),
            objective.huber,
        )
        last = self._architecture.towers["q"][-1]
        if last.noisy and objective.noise_penalty:
            sigmas = (self._trained[f"{last.name}.{part}_sigma"] for part in ("weight", "bias"))
            loss = loss + objective.noise_penalty * losses.mean_sigma(*sigmas)
        self._step(loss, objective.learning_rate, objective.max_grad_norm)
        return loss.item(), _array(errors)

    @torch.enable_grad()
    def update_policy(
        self, batch: PolicyBatch, orders: Ints, batch_size: int, objective: PolicyObjective
    ) -> PolicyLosses:
        if not orders.size:
            return PolicyLosses(0.0, 0.0, 0.0, 0.0, 0.0, 0.0)
        columns = [self._tensor(column) for column in batch]
        sizes = np.diff(minibatch_edges(orders.shape[1], batch_size)).tolist()
        figures = []
        for order in self._tensor(orders):
            for rows in order.split(sizes):
                vectors, pixels, masks, actions, old_log_probs, targets, advantages = (
                    column[rows] for column in columns
                )
                outputs = self._network.outputs(vectors, pixels, self._noise, True)
                log_probs, entropies = losses.log_probs_and_entropies(
                    self._spec, outputs, self._log_std, masks, actions, old_log_probs.ndim == 2
                )
                log_ratios, value_errors = log_probs - old_log_probs, outputs[:, -1] - targets
                loss, step_figures = losses.policy_losses(
                    log_ratios, entropies, value_errors, advantages, objective
                )
                self._step(loss, objective.learning_rate, objective.max_grad_norm)
                figures.append(step_figures)
        return PolicyLosses(*torch.stack(figures).cpu().double().mean(0).tolist())

    def parameters(self) -> NamedArrays:
        return _arrays(self._network.tensors)

    def load_parameters(self, parameters: NamedArrays) -> None:
        self._load(self._network.tensors, parameters)

    def gradients(self) -> NamedArrays:
        return _arrays({name: _gradient(tensor) for name, tensor in self._trained.items()})

    def optimiser_state(self) -> NamedArrays:
        return {"steps": np.array([self._steps], np.int64), **_arrays(self._moments)}

    def load_optimiser_state(self, state: NamedArrays) -> None:
        self._steps = int(state["steps"][0])
        self._load(self._moments, state)

    def _step(self, loss: Tensor, learning_rate: float, max_grad_norm: float) -> None:
        if self._optimiser is None:
            raise CallOrderError(NO_OPTIMISER)
        tensors = list(self._trained.values())
        for tensor in tensors:
            tensor.grad = None
        loss.backward()
        with torch.no_grad():
            if max_grad_norm > 0:
                nn.utils.clip_grad_norm_(tensors, max_grad_norm)
            self._descend(self._optimiser, tensors, learning_rate)
        self._steps += 1
        if self._steps % _SWEEP_EVERY == 0:
            for moment in self._moments.values():
                moment.masked_fill_(moment.abs() < _NEGLIGIBLE_MOMENT, 0)

    def _descend(self, optimiser: Optimiser, tensors: list[Tensor], learning_rate: float) -> None:
        gradients = [_gradient(tensor) for tensor in tensors]
        moments = list(self._moments.values())
        first, second = moments[: len(tensors)], moments[len(tensors) :]
        shared: dict[str, Any] = {"lr": learning_rate, "weight_decay": 0.0, "maximize": False}
        if optimiser.kind == "adam":
            counts = list(self._zeros(len(tensors)).fill_(self._steps))
            shared |= {"beta1": optimiser.momentum, "beta2": optimiser.variance_momentum}
            shared |= {"eps": optimiser.epsilon, "amsgrad": False, "fused": True}
            adam(tensors, gradients, first, second, [], counts, **shared)
        else:
            momentum = optimiser.momentum if first else 0.0
            shared |= {"momentum": momentum, "dampening": 0.0, "nesterov": False}
            sgd(tensors, gradients, [*first] or [None] * len(tensors), **shared)

    def _load(self, tensors: Mapping[str, Tensor], arrays: NamedArrays) -> None:
        with torch.no_grad():
            for name, tensor in tensors.items():
                tensor.copy_(self._tensor(arrays[name]).reshape(tensor.shape))

    def _tensor(self, array: NDArray[Any]) -> Tensor:
        """On the CPU this shares the array's memory, so it is only ever read."""
        if not (array.flags.writeable and array.flags.c_contiguous):
            array = array.copy()
        return torch.from_numpy(array).to(self._device)

    def _zeros(self, size: int) -> Tensor:
        return torch.zeros(size, dtype=torch.float32, device=self._device)


def _gradient(tensor: Tensor) -> Tensor:
    return torch.zeros_like(tensor) if tensor.grad is None else tensor.grad


def _array(tensor: Tensor) -> NDArray[Any]:
    return tensor.numpy(force=True).copy()


def _arrays(tensors: Mapping[str, Tensor]) -> NamedArrays:
    return {name: _array(tensor) for name, tensor in tensors.items()}
