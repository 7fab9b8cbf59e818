"""An architecture's towers as a graph, from observations to outputs."""

import math
from dataclasses import dataclass
from itertools import accumulate
from typing import NamedTuple

import numpy as np

from sparring.contract import Floats, Ints
from sparring.graph import layers, values
from sparring.graph.architecture import Architecture
from sparring.graph.batch import Batch
from sparring.graph.layers import Layer, Weights
from sparring.graph.values import Value, concatenate, relu, reshape

_ACTIVATIONS = {"tanh": values.tanh, "relu": relu, "swish": values.swish}


class Inputs(NamedTuple):
    """An observation, as the towers read it."""

    vector: Value | None
    """Every sensor that is not among the images, frame after frame."""
    images: list[Value]
    """Those of `Architecture.images`, with stacked frames as channels and bytes divided by 255."""
    mask: Value | None


class Source(NamedTuple):
    """Where one of the `Inputs` lies in a row of observations."""

    is_pixels: bool
    shape: tuple[int, ...]
    columns: Ints


def input_sources(architecture: Architecture) -> list[Source]:
    """The vector's, and then each image's."""
    spec, used = architecture.spec, {False: 0, True: 0}
    widths = {False: spec.vector_size // spec.frames, True: spec.pixel_size // spec.frames}
    frames, flat, images = np.arange(spec.frames)[:, None], [], []
    for sensor in spec.sensors:
        columns = frames * widths[sensor.image] + used[sensor.image] + np.arange(sensor.size)
        used[sensor.image] += sensor.size
        if sensor in architecture.images:
            shape = (spec.frames * sensor.shape[0], *sensor.shape[1:])
            images.append(Source(sensor.image, shape, columns.ravel()))
        else:
            flat.append(columns)
    vector = np.hstack(flat).ravel() if flat else np.zeros(0, np.int64)
    return [Source(False, vector.shape, vector), *images]


def read_inputs(architecture: Architecture, batch: Batch, prefix: str = "") -> Inputs:
    """From the columns State, Pixels and Mask, as the game gave them."""

    def read(source: Source) -> Value:
        name = prefix + ("Pixels" if source.is_pixels else "State")
        runs = np.split(source.columns, np.flatnonzero(np.diff(source.columns) != 1) + 1)
        row = source.shape[1:]
        shapes = ((len(run) // math.prod(row), *row) for run in runs)
        return concatenate([batch.part(name, int(run[0]), next(shapes)) for run in runs])

    vector, *images = input_sources(architecture)
    return Inputs(
        read(vector) if vector.columns.size else None,
        list(map(read, images)),
        batch[f"{prefix}Mask"] if architecture.spec.branches else None,
    )


@dataclass
class Towers:
    architecture: Architecture
    weights: Weights
    noise: Floats | None = None
    """Without it, noisy layers use their means."""

    def __call__(self, tower: str, inputs: Inputs, extra: Value | None = None) -> Value:
        encoded = [self._encoded(f"{tower}.image{n}", x) for n, x in enumerate(inputs.images)]
        x = concatenate([part for part in (inputs.vector, *encoded, extra) if part is not None])
        *hidden, last = self.architecture.towers[tower]
        for layer in hidden:
            x = _ACTIVATIONS[self.architecture.activation](layers.dense(x, self._layer(layer.name)))
        return layers.dense(x, self._layer(last.name))

    def _encoded(self, prefix: str, x: Value) -> Value:
        for index, stage in enumerate(self.architecture.convolutions):
            name = f"{prefix}.conv{index}"
            x = relu(layers.convolution(x, self._layer(name, stage.stride, stage.padding)))
            if stage.pool > 1:
                x = layers.max_pool(x, stage.pool, stage.pool)
            for block in range(stage.residual_blocks):
                inner = x
                for part in ("first", "second"):
                    layer = self._layer(f"{name}.block{block}.{part}", padding=1)
                    inner = layers.convolution(relu(inner), layer)
                x = x + inner
        return reshape(x, [x.size])

    def _layer(self, name: str, stride: int = 1, padding: int = 0) -> Layer:
        shapes, noisy = self.architecture.layer_shapes, self.architecture.noisy_names
        parts, noise, start = ["weight", "bias"], None, 0
        if self.noise is not None and name in noisy:
            sizes = (math.prod(shapes[each][1:]) + shapes[each][0] for each in noisy)
            start = list(accumulate(sizes, initial=0))[noisy.index(name)]
            parts, noise = [*parts, "weight_sigma", "bias_sigma"], self.noise
        names = tuple(f"{name}.{part}" for part in parts)
        return Layer(self.weights, names, shapes[name], noise, start, stride, padding)
