"""An acting graph as ONNX operators, of the few that all of Unity's importers read."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from sparring.contract import Floats, Spec
from sparring.export.acting import ActingGraph
from sparring.export.onnx_file import OnnxFile, element_type
from sparring.graph.values import Value

_SCORE_LIMIT = 1e37
"""Allowed choices score within ± this, and masked ones twice as low."""

_OPERATORS = {"add": "Add", "multiply": "Mul", "exp": "Exp", "tanh": "Tanh", "relu": "Relu"}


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


class OnnxTranslation:
    """Indexed by a value, it gives that value's name in the file. Choices are whole numbers there.

    `sensors` are floats of shape (batch, *frame_axis, *shape), with images from 0 to 1. `mask`
    holds ones and zeros. The method `_<operation>` translates that operation.
    """

    def __init__(
        self, file: OnnxFile, acting: ActingGraph, sensors: Sequence[str], mask: str | None
    ) -> None:
        self._file = file
        self._acting = acting
        self._names: dict[Value, str] = {}
        self._bind_sensors(sensors)
        if acting.inputs.mask and mask:
            self._names[acting.inputs.mask] = mask

    def __getitem__(self, value: Value) -> str:
        if value not in self._names:
            if (numbers := self._acting.numbers(value)) is not None:
                name = self._file.constant(numbers)
            elif value.operation in _OPERATORS:
                operands = [self[operand] for operand in value.operands]
                name = self._file.apply(_OPERATORS[value.operation], *operands)
            else:
                name = getattr(self, f"_{value.operation}")(value, *value.operands)
            self._names[value] = name
        return self._names[value]

    def _bind_sensors(self, sensors: Sequence[str]) -> None:
        file, inputs, architecture = (
            self._file,
            self._acting.inputs,
            self._acting.model.architecture,
        )
        frames, images, columns = frame_axis(architecture.spec), iter(inputs.images), []
        for sensor, x in zip(architecture.spec.sensors, sensors, strict=True):
            if sensor in architecture.images:
                image = next(images)
                self._names[image] = file.reshape(x, image.shape) if frames else x
            elif sensor.size:
                flat = len(sensor.shape) == 1
                columns.append(x if flat else file.reshape(x, (*frames, sensor.size)))
        if inputs.vector:
            x = file.join(columns, axis=1 + len(frames))
            self._names[inputs.vector] = file.reshape(x, inputs.vector.shape) if frames else x

    def _input(self, y: Value) -> str:
        assert y is self._acting.normals and self._acting.policy.continuous
        return self._file.apply("RandomNormalLike", self[self._acting.policy.continuous.means])

    def _normalise(self, y: Value, x: Value) -> str:
        file, name, (statistics, indices) = self._file, self[x], y.detail

        def own(numbers: Floats) -> Any:
            return (
                numbers[indices[0]]
                if y.size > 1 and not np.ptp(indices)
                else numbers[indices].reshape(y.shape)
            )

        if statistics.is_identity:
            return name
        if statistics.shift.any():
            name = file.apply("Sub", name, own(statistics.shift))
        limit = statistics.limit[indices].reshape(y.shape)
        return file.clip(file.apply("Mul", name, own(statistics.scale)), -limit, limit)

    def _dense(self, y: Value, x: Value, rows: slice = slice(None)) -> str:
        weight, bias = (self._acting.parameters[name][rows] for name in y.detail.names)
        return self._file.apply("Gemm", self[x], weight, bias, alpha=1.0, beta=1.0, transB=1)

    def _convolution(self, y: Value, x: Value) -> str:
        layer, (weight, bias) = y.detail, (self._acting.parameters[name] for name in y.detail.names)
        geometry = {"strides": [layer.stride] * 2, "pads": [layer.padding] * 4, "dilations": [1, 1]}
        return self._file.apply(
            "Conv", self[x], weight, bias, kernel_shape=layer.shape[2:], **geometry
        )

    def _max_pool(self, y: Value, x: Value) -> str:
        window, stride = ([each] * 2 for each in y.detail)
        return self._file.apply(
            "MaxPool", self[x], kernel_shape=window, strides=stride, pads=[0] * 4
        )

    def _swish(self, y: Value, x: Value) -> str:
        return self._file.apply("Mul", self[x], self._file.apply("Sigmoid", self[x]))

    def _minimum(self, y: Value, raised: Value, high: Value) -> str:
        """Acting takes a minimum only to clip."""
        assert raised.operation == "maximum"
        x, low = raised.operands
        lows, highs = self._acting.numbers(low), self._acting.numbers(high)
        assert lows is not None and highs is not None
        return self._file.clip(self[x], lows, highs)

    def _slice(self, y: Value, x: Value) -> str:
        start, stop = y.detail, y.detail + y.size
        if x.operation == "dense":
            return self._dense(x, x.operands[0], slice(start, stop))
        return self._file.apply("Slice", self[x], axes=[1], starts=[start], ends=[stop])

    def _concatenate(self, y: Value, *parts: Value) -> str:
        return self._file.join([self[part] for part in parts])

    def _reshape(self, y: Value, x: Value) -> str:
        return self._file.reshape(self[x], y.shape)

    def _masked(self, y: Value, scores: Value, allowed: Value) -> str:
        """Where a branch allows nothing, its choices all tie."""
        file = self._file
        kept = file.apply(
            "Mul", file.clip(self[scores], -_SCORE_LIMIT, _SCORE_LIMIT), self[allowed]
        )
        penalty = file.apply("Mul", file.apply("Sub", self[allowed], 1.0), 2 * _SCORE_LIMIT)
        return file.apply("Add", kept, penalty)

    def _argmax(self, y: Value, scores: Value) -> str:
        return self._file.apply("ArgMax", self[scores], axis=1, keepdims=1)

    def _draw(self, y: Value, logits: Value, uniform: Value) -> str:
        whole = element_type(np.int64)
        return self._file.apply("Multinomial", self[logits], dtype=whole, sample_size=1)
