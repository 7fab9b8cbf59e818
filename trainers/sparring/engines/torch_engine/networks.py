"""The torch form of an `Architecture`, and the wrapper for a user's own module."""

import math
from typing import Protocol

import torch
from torch import Tensor, nn
from torch.nn import functional

from sparring.contract import Sensor
from sparring.engines.architecture import Architecture
from sparring.errors import InputError

_ACTIVATIONS = {"tanh": torch.tanh, "relu": torch.relu, "swish": functional.silu}


class Network(Protocol):
    tensors: dict[str, Tensor]
    """All that is saved, by name. Those that require a gradient are trained."""

    def outputs(
        self, vectors: Tensor, pixels: Tensor, noise: Tensor | None, training: bool
    ) -> Tensor:
        """(rows, `Architecture.output_size`)"""


class DescribedNetwork:
    """Plain tensors and functions: torch's layer classes would draw from the global seed."""

    def __init__(self, architecture: Architecture, device: torch.device) -> None:
        self._architecture = architecture
        self.tensors = {
            name: torch.zeros(shape, dtype=torch.float32, device=device, requires_grad=True)
            for name, shape in architecture.parameter_shapes.items()
        }
        self._noise_spans: dict[str, tuple[slice, slice]] = {}
        end = 0
        for name in architecture.noisy_names:
            outputs, *inputs = architecture.layer_shapes[name]
            start, middle = end, end + math.prod(inputs)
            end = middle + outputs
            self._noise_spans[name] = (slice(start, middle), slice(middle, end))

    def outputs(
        self, vectors: Tensor, pixels: Tensor, noise: Tensor | None, training: bool
    ) -> Tensor:
        architecture = self._architecture
        images, columns = self._split(vectors, pixels)
        outputs = _join([self._tower(name, images, columns, noise) for name in architecture.towers])
        if not architecture.dueling or architecture.kind != "q":
            return outputs
        branches = outputs[:, :-1].split(list(architecture.spec.branches), dim=1)
        return outputs[:, -1:] + _join([each - each.mean(1, keepdim=True) for each in branches])

    def _split(self, vectors: Tensor, pixels: Tensor) -> tuple[list[Tensor], list[Tensor]]:
        """The images, and the other columns (one tensor or none) in the order that they came."""
        architecture = self._architecture
        if not architecture.images:
            return [], [vectors]
        spec = architecture.spec
        by_frame = {
            image: rows.unflatten(1, (spec.frames, rows.shape[1] // spec.frames))
            for image, rows in ((False, vectors), (True, pixels))
        }
        images, columns = [], []
        for sensor in spec.sensors:
            rest = by_frame[sensor.image]
            part, by_frame[sensor.image] = rest[:, :, : sensor.size], rest[:, :, sensor.size :]
            if sensor in architecture.images:
                stacked = _stacked(part, sensor, spec.frames)
                images.append(_as_floats(stacked, torch.channels_last))
            else:
                columns.append(part)
        return images, [torch.cat(columns, dim=2).flatten(1)] if columns else []

    def _tower(
        self, tower: str, images: list[Tensor], columns: list[Tensor], noise: Tensor | None
    ) -> Tensor:
        encoded = [
            self._encode(f"{tower}.image{number}", image, noise)
            for number, image in enumerate(images)
        ]
        x = _join(columns + encoded)
        *hidden, last = self._architecture.towers[tower]
        activation = _ACTIVATIONS[self._architecture.activation]
        for layer in hidden:
            x = activation(functional.linear(x, *self._layer(layer.name, noise)))
        return functional.linear(x, *self._layer(last.name, noise))

    def _encode(self, prefix: str, x: Tensor, noise: Tensor | None) -> Tensor:
        for index, conv in enumerate(self._architecture.convolutions):
            name = f"{prefix}.conv{index}"
            x = functional.conv2d(x, *self._layer(name, noise), conv.stride, conv.padding).relu_()
            if conv.pool > 1:
                x = functional.max_pool2d(x, conv.pool)
            for block in range(conv.residual_blocks):
                inner = x
                for part in ("first", "second"):
                    weight, bias = self._layer(f"{name}.block{block}.{part}", noise)
                    inner = functional.conv2d(inner.relu(), weight, bias, padding=1)
                x = x + inner
        return x.flatten(1)

    def _layer(self, name: str, noise: Tensor | None) -> tuple[Tensor, Tensor]:
        weight, bias = self.tensors[f"{name}.weight"], self.tensors[f"{name}.bias"]
        if noise is None or name not in self._noise_spans:
            return weight, bias
        a, b = (noise[span] for span in self._noise_spans[name])
        return (
            weight.addcmul(self.tensors[f"{name}.weight_sigma"], b.outer(a).view_as(weight)),
            bias.addcmul(self.tensors[f"{name}.bias_sigma"], b),
        )


class OwnNetwork:
    """A user's module. It reads one sensor, and gives Q values or (means then logits, value)."""

    def __init__(self, architecture: Architecture, device: torch.device, module: nn.Module) -> None:
        spec = architecture.spec
        if not isinstance(module, nn.Module):
            raise InputError(f"The network must be a torch.nn.Module, not {type(module).__name__}.")
        if len(spec.sensors) != 1:
            raise InputError(
                f"Your own module can read one sensor, and this game has {len(spec.sensors)}. "
                "Join them into one observation, or use a built-in network."
            )
        self._architecture = architecture
        self._module = module.to(device, torch.float32)
        self._try_out(device)
        state = module.state_dict(keep_vars=True)
        self.tensors = {name: value for name, value in state.items() if isinstance(value, Tensor)}
        if spec.continuous:
            if "log_std" in self.tensors:
                raise InputError("The trainer keeps its own log_std. Remove it from your module.")
            self.tensors["log_std"] = torch.zeros(
                spec.continuous, dtype=torch.float32, device=device, requires_grad=True
            )

    def outputs(
        self, vectors: Tensor, pixels: Tensor, noise: Tensor | None, training: bool
    ) -> Tensor:
        architecture = self._architecture
        (sensor,) = architecture.spec.sensors
        states = _stacked(pixels if sensor.image else vectors, sensor, architecture.spec.frames)
        rows, width = len(states), architecture.output_size
        self._set_mode(training, rows)
        # The copy keeps a module that works in place away from the caller's array.
        result = self._module(_as_floats(states, torch.contiguous_format).clone())
        shapes = _shapes(result)
        if architecture.kind == "q":
            if shapes == (rows, width):
                return _join([result])
            wanted = f"Q values of shape {(rows, width)}"
        else:
            if shapes in ([(rows, width - 1), (rows,)], [(rows, width - 1), (rows, 1)]):
                return _join([result[0], result[1].reshape(rows, 1)])
            wanted = f"a pair: means then logits of shape {(rows, width - 1)}, values of {(rows,)}"
        raise InputError(
            f"For an input of shape {tuple(states.shape)} your module must return {wanted}. "
            f"It returned {shapes}."
        )

    def _set_mode(self, training: bool, rows: int) -> None:
        self._module.train(training)
        if training and rows == 1:
            # One row has no batch statistics, and torch refuses to take them.
            for layer in self._module.modules():
                if isinstance(layer, nn.modules.batchnorm._BatchNorm):
                    layer.eval()

    def _try_out(self, device: torch.device) -> None:
        """Finds a module that does not fit before any game is played, and sizes lazy layers."""
        spec = self._architecture.spec
        vectors = torch.zeros(2, spec.vector_size, dtype=torch.float32, device=device)
        pixels = torch.zeros(2, spec.pixel_size, dtype=torch.uint8, device=device)
        try:
            with torch.no_grad():
                self.outputs(vectors, pixels, None, training=False)
        except (RuntimeError, TypeError, IndexError) as error:
            shape = _stacked(torch.cat([vectors, pixels], 1), spec.sensors[0], spec.frames).shape
            raise InputError(
                f"Your module failed on a float tensor of shape {tuple(shape)}: {error}"
            ) from error


def _stacked(rows: Tensor, sensor: Sensor, frames: int) -> Tensor:
    """One sensor in its own shape, with the frames along its first axis."""
    first, *rest = sensor.shape or (1,)
    return rows.reshape(len(rows), frames * first, *rest)


def _as_floats(values: Tensor, layout: torch.memory_format) -> Tensor:
    floats = values.to(torch.float32, memory_format=layout)
    return floats.div_(255) if values.dtype == torch.uint8 else floats


def _join(parts: list[Tensor]) -> Tensor:
    return parts[0] if len(parts) == 1 else torch.cat(parts, dim=1)


def _shapes(result: object) -> object:
    if isinstance(result, Tensor):
        return tuple(result.shape)
    if isinstance(result, tuple | list):
        return [_shapes(part) for part in result]
    return f"a {type(result).__name__}"
