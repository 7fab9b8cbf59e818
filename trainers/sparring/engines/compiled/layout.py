"""An `Architecture` as data for the kernels: one block of floats, and a plan of what lies where.

A layer's parameters form a block with one column per output: first the row of biases, then a row
per input. Columns, and the rows that stand for hidden units, are padded to whole registers with
zeros, which get no gradient. Parameters, gradients and moments are laid out alike.
"""

from dataclasses import astuple, dataclass, fields
from typing import Any

import numba
import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils

from sparring.contract import Bytes, Floats, NamedArrays
from sparring.engines.architecture import Architecture
from sparring.engines.compiled.compiling import primitive
from sparring.engines.compiled.target import LANES

CHUNK_ROWS = 64
"""Rows that pass through the network together. Memory does not grow with the batch."""

TANH, RELU, SWISH = range(3)
SGD, MOMENTUM_SGD, ADAM = range(3)
_CACHE_LINE = 64


@dataclass
class Layer:
    inputs: int
    outputs: int
    stride: int
    """Outputs, padded."""
    block_rows: int
    noisy: int
    thin: int
    """Whether `sparring.engines.compiled.thin` serves it."""
    # The rest are offsets into the memory.
    block: int = 0
    sigmas: int = 0
    noisy_block: int = 0
    row_noise: int = 0
    column_noise: int = 0
    transposed: int = 0
    values: int = 0
    slopes: int = 0
    deltas: int = 0
    """The loss's gradient with respect to the layer's sums."""


@dataclass
class Network:
    towers: int
    depth: int
    """Layers in a tower."""
    activation: int
    dueling: int
    continuous: int
    branches: int
    choices: int
    parameter_count: int = 0
    """With padding. Parameters start at offset 0, and their gradients follow them."""
    # Offsets into the memory.
    log_std: int = 0
    """The last of the parameters."""
    first_moments: int = 0
    second_moments: int = 0
    zeros: int = 0
    one: int = 0
    column: int = 0
    gathered: int = 0
    scratch: int = 0
    # What changes as the network learns.
    noise_applied: int = 0
    """Whether every `noisy_block` matches the present parameters and noise."""
    optimiser: int = SGD
    steps: int = 0
    momentum: float = 0.0
    variance_momentum: float = 0.0
    epsilon: float = 0.0


def _dtype(record: type) -> np.dtype[np.void]:
    kinds = [(each.name, "f8" if each.type is float else "i8") for each in fields(record)]
    return np.dtype(kinds, align=True)


_NETWORK, _LAYER = _dtype(Network), _dtype(Layer)
_NETWORK_RECORD, _LAYER_RECORD = numba.from_dtype(_NETWORK), numba.from_dtype(_LAYER)


class Layout:
    def __init__(self, architecture: Architecture) -> None:
        spec = architecture.spec
        self._size = 0
        self._layers = {
            dense.name: Layer(
                dense.inputs,
                dense.outputs,
                _padded(dense.outputs),
                1 + (_padded(dense.inputs) if index else dense.inputs),
                dense.noisy,
                index > 0 and dense.outputs <= LANES // 4,
            )
            for tower in architecture.towers.values()
            for index, dense in enumerate(tower)
        }
        self._network = Network(
            len(architecture.towers),
            len(architecture.hidden) + 1,
            {"tanh": TANH, "relu": RELU, "swish": SWISH}[architecture.activation],
            architecture.dueling and architecture.kind == "q",
            spec.continuous,
            len(spec.branches),
            spec.mask_size,
        )
        self._place_parameters()
        self._place_workspace(spec.vector_size)
        self.memory = _aligned_zeros(self._size)
        self.memory[self._network.one] = 1
        self.noise_offsets = self._start_noise()
        """Where in the memory each number of `Engine.set_noise` belongs."""
        records = (
            np.array(astuple(self._network), _NETWORK),
            np.array([astuple(layer) for layer in self._layers.values()], _LAYER),
        )
        self.plan: Bytes = np.frombuffer(bytearray().join(r.tobytes() for r in records), np.uint8)

    @property
    def state(self) -> Any:
        """The plan's `Network`, to read and write by field name."""
        return self.plan[: _NETWORK.itemsize].view(_NETWORK)[0]

    def region(self, name: str) -> Floats:
        """The parameters, gradients, first moments or second moments, padding included."""
        count = self._network.parameter_count
        start = count * ("parameters", "gradients", "first", "second").index(name)
        return self.memory[start : start + count]

    def views(self, name: str) -> NamedArrays:
        """A region's parts, as `Architecture.parameter_shapes` names and shapes them."""
        region = self.region(name)
        views: NamedArrays = {}
        for prefix, layer in self._layers.items():
            for suffix, start in (("", layer.block), ("_sigma", layer.sigmas))[: 1 + layer.noisy]:
                block = region[start : start + (1 + layer.inputs) * layer.stride]
                block = block.reshape(-1, layer.stride)[:, : layer.outputs]
                views[f"{prefix}.weight{suffix}"] = block[1:].T
                views[f"{prefix}.bias{suffix}"] = block[0]
        if self._network.continuous:
            views["log_std"] = region[self._network.log_std :][: self._network.continuous]
        return views

    def _take(self, count: int) -> int:
        start = self._size
        self._size += _padded(count)
        return start

    def _place_parameters(self) -> None:
        network = self._network
        for layer in self._layers.values():
            layer.block = self._take(layer.block_rows * layer.stride)
            layer.sigmas = self._take(layer.block_rows * layer.stride * layer.noisy)
        network.log_std = self._take(network.continuous)
        network.parameter_count = self._size
        _, network.first_moments, network.second_moments = (
            self._take(network.parameter_count) for _ in range(3)
        )

    def _place_workspace(self, inputs: int) -> None:
        network = self._network
        widest = max(layer.stride for layer in self._layers.values())
        network.zeros, network.one = self._take(widest), self._take(1)
        network.column = self._take(widest)
        network.gathered = self._take(CHUNK_ROWS * inputs)
        network.scratch = self._take(2 * network.continuous + network.choices + network.branches)
        # Hidden layers take turns with two buffers, which then stay in the processor's cache.
        deltas = [self._take(CHUNK_ROWS * widest) for _ in range(2)]
        for number, layer in enumerate(self._layers.values()):
            index = number % network.depth
            block_size, chunk_size = layer.block_rows * layer.stride, CHUNK_ROWS * layer.stride
            layer.values = self._take(chunk_size)
            layer.slopes = self._take(chunk_size * (network.activation == SWISH))
            is_last = index == network.depth - 1
            layer.deltas = self._take(chunk_size) if is_last else deltas[index % 2]
            layer.transposed = self._take(block_size * (index > 0))
            if layer.noisy:
                layer.noisy_block = self._take(block_size)
                layer.row_noise = self._take(layer.block_rows)
                layer.column_noise = self._take(layer.stride)

    def _start_noise(self) -> Any:
        offsets: list[int] = []
        for layer in self._layers.values():
            if layer.noisy:
                self.memory[layer.row_noise] = 1  # The biases' noise is the columns' alone.
                offsets += range(layer.row_noise + 1, layer.row_noise + 1 + layer.inputs)
                offsets += range(layer.column_noise, layer.column_noise + layer.outputs)
        return np.array(offsets, np.intp)


def _padded(count: int) -> int:
    return -(-count // LANES) * LANES


def _aligned_zeros(count: int) -> Floats:
    spare = np.zeros(count + _CACHE_LINE, np.float32)
    return spare[-spare.ctypes.data % _CACHE_LINE // spare.itemsize :][:count]


def _record_at(builder: Any, base: Any, offset: Any, dtype: np.dtype[np.void]) -> Any:
    """Numba holds a record as the address of its bytes, so its fields are the plan's own."""
    record = ir.ArrayType(ir.IntType(8), dtype.itemsize)
    return cgutils.pointer_add(builder, base, offset, record.as_pointer())


@primitive(_NETWORK_RECORD, types.CPointer(types.uint8))
def network_at(builder: Any, plan: Any) -> Any:
    return _record_at(builder, plan, 0, _NETWORK)


@primitive(_LAYER_RECORD, _NETWORK_RECORD, types.int64)
def layer_of(builder: Any, network: Any, number: Any) -> Any:
    """Layers are numbered tower after tower."""
    offset = builder.mul(number, number.type(_LAYER.itemsize))
    return _record_at(builder, network, builder.add(offset, offset.type(_NETWORK.itemsize)), _LAYER)
