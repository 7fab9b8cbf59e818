"""The part of a model that acts, as ONNX operators. Critics and noise are left out."""

from collections.abc import Sequence

import numpy as np

from sparring.contract import Floats, Spec
from sparring.engines.architecture import Architecture
from sparring.errors import DivergedError, InputError
from sparring.export.graph import Graph
from sparring.models.model import Model
from sparring.models.normaliser import CLIP

_SCORE_LIMIT = 1e37
"""Allowed choices score within ± this, and masked ones twice as low."""


def frame_axis(spec: Spec) -> tuple[int, ...]:
    return (spec.frames,) if spec.frames > 1 else ()


def by_sensor(spec: Spec, columns: Floats) -> dict[int, Floats]:
    """(..., vector_size) as (..., *frame_axis, *shape) for each sensor that is not an image."""
    lead = columns.shape[:-1]
    rest = columns.reshape(*lead, spec.frames, spec.vector_size // spec.frames)
    parts = {}
    for index, sensor in enumerate(spec.sensors):
        if not sensor.image:
            part, rest = rest[..., : sensor.size], rest[..., sensor.size :]
            parts[index] = part.reshape(*lead, *frame_axis(spec), *sensor.shape)
    return parts


class PolicyGraph:
    """`sensors` are floats of shape (batch, *frame_axis, *shape), with images from 0 to 1."""

    def __init__(self, graph: Graph, model: Model, sensors: Sequence[str]) -> None:
        if model.module is not None:
            raise InputError(
                "Sparring exports only its own networks. Export your module with torch.onnx.export."
            )
        self._graph = graph
        self._model = model
        self._architecture: Architecture = model.architecture
        self._parameters = model.parameters()
        if not all(np.isfinite(values).all() for values in self._parameters.values()):
            raise DivergedError
        spec = model.spec
        tower, (*hidden, last) = next(iter(self._architecture.towers.items()))
        x = self._features(tower, self._normalised(sensors))
        for layer in hidden:
            x = self._activated(self._dense(layer.name, x, 0, layer.outputs))
        # A shared critic's value and a dueling head's come last, and change no choice.
        self.means = self._dense(last.name, x, 0, spec.continuous) if spec.continuous else ""
        self.scores = (
            self._dense(last.name, x, spec.continuous, model.action_size) if spec.branches else ""
        )

    def drawn_values(self) -> str:
        graph = self._graph
        noise = graph.apply("RandomNormalLike", self.means)
        spread = np.exp(self._parameters["log_std"])
        return graph.apply("Add", self.means, graph.apply("Mul", noise, spread))

    def in_game_units(self, values: str) -> str:
        graph, spec = self._graph, self._model.spec
        scale, shift, low, high = spec.action_map[:, : spec.continuous]
        return graph.clip(graph.apply("Add", graph.apply("Mul", values, scale), shift), low, high)

    def branch_scores(self, allowed: str) -> list[str]:
        """`allowed` holds ones and zeros. Where a branch has only zeros, its choices all tie."""
        graph, spec = self._graph, self._model.spec
        kept = graph.apply("Mul", graph.clip(self.scores, -_SCORE_LIMIT, _SCORE_LIMIT), allowed)
        penalty = graph.apply("Mul", graph.apply("Sub", allowed, 1.0), 2 * _SCORE_LIMIT)
        scores = graph.apply("Add", kept, penalty)
        if len(spec.branches) == 1:
            return [scores]
        edges = spec.branch_edges.tolist()
        return [
            graph.apply("Slice", scores, axes=[1], starts=[start], ends=[start + size])
            for start, size in zip(edges, spec.branches, strict=False)
        ]

    def best_choices(self, branches: Sequence[str]) -> str:
        graph = self._graph
        return graph.join([graph.apply("ArgMax", each, axis=1, keepdims=1) for each in branches])

    def _normalised(self, sensors: Sequence[str]) -> list[str]:
        graph, spec, normaliser = self._graph, self._model.spec, self._model.normaliser
        values = list(sensors)
        if normaliser:
            statistics = by_sensor(spec, np.stack([normaliser.shift, normaliser.scale]))
            for index, (shift, scale) in statistics.items():
                if shift.size:
                    x = graph.apply("Mul", graph.apply("Sub", values[index], shift), scale)
                    values[index] = graph.clip(x, -CLIP, CLIP)
        if pixel_gain := self._model.pixel_gain:
            images = [index for index, sensor in enumerate(spec.sensors) if sensor.image]
            for index, gain, limit in zip(images, pixel_gain.gains, pixel_gain.limits, strict=True):
                if gain > 1:
                    x = graph.clip(values[index], 0.0, limit / 255)
                    values[index] = graph.apply("Mul", x, float(gain))
        return values

    def _features(self, tower: str, sensors: Sequence[str]) -> str:
        graph, architecture, spec = self._graph, self._architecture, self._model.spec
        frames = frame_axis(spec)
        encoded: list[str] = []
        columns, width = [], 0
        for sensor, x in zip(spec.sensors, sensors, strict=True):
            if not sensor.size:
                continue
            if sensor in architecture.images:
                encoded.append(self._encoded(f"{tower}.image{len(encoded)}", x, sensor.shape))
            else:
                flat = len(sensor.shape) == 1
                columns.append(x if flat else graph.reshape(x, (*frames, sensor.size)))
                width += spec.frames * sensor.size
        if columns:
            x = graph.join(columns, axis=1 + len(frames))
            encoded.insert(0, graph.reshape(x, (width,)) if frames else x)
        return graph.join(encoded)

    def _encoded(self, prefix: str, x: str, shape: tuple[int, ...]) -> str:
        graph, frames = self._graph, self._model.spec.frames
        channels, height, width = frames * shape[0], shape[1], shape[2]
        if frames > 1:
            x = graph.reshape(x, (channels, height, width))
        for index, conv in enumerate(self._architecture.convolutions):
            name = f"{prefix}.conv{index}"
            x = graph.apply("Relu", self._convolved(name, x, conv.stride, conv.padding))
            if conv.pool > 1:
                window = [conv.pool] * 2
                x = graph.apply("MaxPool", x, kernel_shape=window, strides=window, pads=[0] * 4)
            for block in range(conv.residual_blocks):
                inner = x
                for part in ("first", "second"):
                    inner = graph.apply("Relu", inner)
                    inner = self._convolved(f"{name}.block{block}.{part}", inner, 1, 1)
                x = graph.apply("Add", x, inner)
            channels = conv.filters
            height, width = conv.output_length(height), conv.output_length(width)
        return graph.reshape(x, (channels * height * width,))

    def _convolved(self, name: str, x: str, stride: int, padding: int) -> str:
        weight, bias = self._parameters[f"{name}.weight"], self._parameters[f"{name}.bias"]
        geometry = {"strides": [stride] * 2, "pads": [padding] * 4, "dilations": [1, 1]}
        return self._graph.apply("Conv", x, weight, bias, kernel_shape=weight.shape[2:], **geometry)

    def _dense(self, name: str, x: str, start: int, stop: int) -> str:
        weight, bias = self._parameters[f"{name}.weight"], self._parameters[f"{name}.bias"]
        rows = slice(start, stop)
        return self._graph.apply("Gemm", x, weight[rows], bias[rows], alpha=1.0, beta=1.0, transB=1)

    def _activated(self, x: str) -> str:
        activation = self._architecture.activation
        if activation == "swish":
            return self._graph.apply("Mul", x, self._graph.apply("Sigmoid", x))
        return self._graph.apply({"tanh": "Tanh", "relu": "Relu"}[activation], x)
