"""A network as data: its layers, and the names, shapes and first values of its parameters."""

import math
from collections.abc import Mapping
from dataclasses import asdict, dataclass
from functools import cached_property
from typing import Any, Literal, Self, TypeAlias

import numpy as np

from sparring.contract import Doubles, NamedArrays, Sensor, Spec
from sparring.errors import InputError

Activation: TypeAlias = Literal["tanh", "relu", "swish"]

MAX_PARAMETERS = 500_000_000
INITIAL_SIGMA = 0.4
_MEAN_GAIN, _LOGIT_GAIN, _VALUE_GAIN = 0.2, 0.1, math.sqrt(2)
_CONVOLUTION_GAIN = math.sqrt(1 / 3)


@dataclass(frozen=True)
class Convolution:
    """A square convolution and ReLU, then max pooling, then residual blocks.

    Pooling has a window and stride of `pool`, and drops a ragged edge. A residual block is
    x + second(relu(first(relu(x)))), where both convolutions are 3x3 with padding 1.
    """

    filters: int
    kernel: int
    stride: int = 1
    padding: int = 0
    pool: int = 1
    residual_blocks: int = 0

    def output_length(self, length: int) -> int:
        return ((length + 2 * self.padding - self.kernel) // self.stride + 1) // self.pool


@dataclass(frozen=True)
class Dense:
    """A layer with `weight` and `bias`. A noisy one also has `weight_sigma` and `bias_sigma`."""

    name: str
    inputs: int
    outputs: int
    noisy: bool = False


@dataclass(frozen=True)
class Architecture:
    """Towers, each of which reads the whole observation.

    A tower passes each of `images` (bytes divided by 255, stacked frames as channels) through its
    own convolutions, appends the flattened results to the remaining vector columns, and applies
    its dense layers.

    - kind "q": the tower `q` gives a value per choice. With `dueling` it has one more, last,
      output v, and Q = v + a - (the mean of a over the same branch, whatever the mask).
    - kind "policy": `actor` gives the means, then the logits, and `critic` the state's value. With
      `shared_critic` that value is the actor's last output. `log_std` is a parameter of its own.
    - kind "soft": `actor` gives the means, the logits, then the logarithms of the deviations.
      `critic1` and `critic2` also read the continuous action, and give a value per choice, or one.
      `log_temperature` has an entry for the continuous values together, then one per branch.
    """

    spec: Spec
    kind: Literal["q", "policy", "soft"]
    hidden: tuple[int, ...]
    activation: Activation
    convolutions: tuple[Convolution, ...] = ()
    dueling: bool = False
    shared_critic: bool = False
    noisy_layers: int = 0
    """How many of a Q tower's last dense layers are noisy."""
    noisy_convolutions: bool = False
    """Kernels get noise as a `Dense` layer would, seen as (filters, channels * kernel²)."""

    def __post_init__(self) -> None:
        spec = self.spec
        if self.activation not in ("tanh", "relu", "swish"):
            raise InputError(f"activation must be tanh, relu or swish, not {self.activation!r}.")
        if spec.vector_size + spec.pixel_size < 1:
            raise InputError("The game's observation is empty, so there is nothing to learn from.")
        if spec.action_size < 1 or min((1, *spec.branches, *self.hidden)) < 1:
            raise InputError("Action sizes and layer sizes must be at least 1.")
        if self.kind == "q" and spec.continuous:
            raise InputError(
                "DQN needs discrete actions, and these are continuous. Use PPO or SAC."
            )
        if self.parameter_count > MAX_PARAMETERS:
            raise InputError(
                f"The network would have {self.parameter_count:,} parameters; the limit is "
                f"{MAX_PARAMETERS:,}. Lower hidden_size or num_layers."
            )

    @cached_property
    def _heads(self) -> dict[str, tuple[int, int]]:
        """By tower: how many numbers it reads beside the observation, and how many it gives."""
        continuous, choices = self.spec.continuous, self.spec.mask_size
        if self.kind == "q":
            return {"q": (0, choices + self.dueling)}
        if self.kind == "soft":
            critics = dict.fromkeys(("critic1", "critic2"), (continuous, max(1, choices)))
            return critics | {"actor": (0, 2 * continuous + choices)}
        actor = {"actor": (0, continuous + choices + self.shared_critic)}
        return actor if self.shared_critic else actor | {"critic": (0, 1)}

    @cached_property
    def images(self) -> tuple[Sensor, ...]:
        """The spec's images and, if there are convolutions, its float sensors of rank 3."""
        return tuple(
            sensor
            for sensor in self.spec.sensors
            if sensor.image or (self.convolutions and len(sensor.shape) == 3)
        )

    @cached_property
    def towers(self) -> dict[str, tuple[Dense, ...]]:
        """Each tower's dense layers. All but the last are followed by the activation."""
        grids = self.spec.frames * sum(image.size for image in self.images if not image.image)
        features = self.spec.vector_size - grids + sum(map(self._encoded_size, self.images))
        first_noisy = len(self.hidden) + 1 - self.noisy_layers
        return {
            tower: tuple(
                Dense(f"{tower}.dense{index}", inputs, outputs, index >= first_noisy)
                for index, (inputs, outputs) in enumerate(
                    zip((features + extra, *self.hidden), (*self.hidden, width), strict=True)
                )
            )
            for tower, (extra, width) in self._heads.items()
        }

    def _encoded_size(self, image: Sensor) -> int:
        channels, height, width = image.shape
        channels *= self.spec.frames
        for layer in self.convolutions:
            channels = layer.filters
            height, width = layer.output_length(height), layer.output_length(width)
            if min(height, width) < 1:
                raise InputError(
                    f"An image of {image.shape[2]}x{image.shape[1]} pixels is too small for "
                    "these convolutions. Choose a smaller encoder."
                )
        return channels * height * width

    @cached_property
    def layer_shapes(self) -> dict[str, tuple[int, ...]]:
        """The weight shape of every layer, convolutions included, by the layer's name."""
        shapes: dict[str, tuple[int, ...]] = {}
        for tower, layers in self.towers.items():
            for number, image in enumerate(self.images):
                channels = image.shape[0] * self.spec.frames
                for index, conv in enumerate(self.convolutions):
                    name = f"{tower}.image{number}.conv{index}"
                    shapes[name] = (conv.filters, channels, conv.kernel, conv.kernel)
                    channels = conv.filters
                    for block in range(conv.residual_blocks):
                        for part in ("first", "second"):
                            shapes[f"{name}.block{block}.{part}"] = (channels, channels, 3, 3)
            shapes |= {layer.name: (layer.outputs, layer.inputs) for layer in layers}
        return shapes

    @cached_property
    def noisy_names(self) -> tuple[str, ...]:
        """The noisy layers, in the order in which they take their noise."""
        dense = {layer.name: layer.noisy for layers in self.towers.values() for layer in layers}
        return tuple(name for name in self.layer_shapes if dense.get(name, self.noisy_convolutions))

    @cached_property
    def noise_size(self) -> int:
        """For each noisy layer, its vectors a and then b."""
        shapes = (self.layer_shapes[name] for name in self.noisy_names)
        return sum(math.prod(shape[1:]) + shape[0] for shape in shapes)

    @cached_property
    def parameter_shapes(self) -> dict[str, tuple[int, ...]]:
        shapes: dict[str, tuple[int, ...]] = {}
        for name, shape in self.layer_shapes.items():
            for suffix in ("", "_sigma") if name in self.noisy_names else ("",):
                shapes[f"{name}.weight{suffix}"] = shape
                shapes[f"{name}.bias{suffix}"] = shape[:1]
        if self.kind == "soft":
            shapes["log_temperature"] = (bool(self.spec.continuous) + len(self.spec.branches),)
        elif self.spec.continuous:
            shapes["log_std"] = (self.spec.continuous,)
        return shapes

    @property
    def parameter_count(self) -> int:
        return sum(map(math.prod, self.parameter_shapes.values()))

    def initial_parameters(self, rng: np.random.Generator) -> NamedArrays:
        """Drawn here and not by an engine, so that one seed starts both engines alike."""
        values: NamedArrays = {
            name: np.zeros(shape, np.float32) for name, shape in self.parameter_shapes.items()
        }
        for name, shape in self.layer_shapes.items():
            fan_in = math.prod(shape[1:])
            if self.kind == "policy":
                deviations = self._gains(name) / math.sqrt(fan_in)
                values[f"{name}.weight"][:] = rng.standard_normal(shape) * deviations
                continue
            for part in (f"{name}.weight", f"{name}.bias"):
                values[part][:] = rng.uniform(-1, 1, values[part].shape) / math.sqrt(fan_in)
            if name in self.noisy_names:
                values[f"{name}.weight_sigma"][:] = INITIAL_SIGMA / math.sqrt(fan_in)
                values[f"{name}.bias_sigma"][:] = INITIAL_SIGMA / math.sqrt(shape[0])
        return values

    def _gains(self, layer: str) -> Doubles:
        """A policy's weights are N(0, gain² / fan-in), with ML-Agents' gain for each output."""
        outputs, *inputs = self.layer_shapes[layer]
        gains = np.ones((outputs, *[1] * len(inputs)))
        if len(inputs) > 1:
            return gains * _CONVOLUTION_GAIN
        if layer.endswith(f".dense{len(self.hidden)}"):
            gains *= _VALUE_GAIN
            if layer.startswith("actor."):
                gains[: self.spec.continuous + self.spec.mask_size] = _LOGIT_GAIN
                gains[: self.spec.continuous] = _MEAN_GAIN
        return gains

    def to_dict(self) -> dict[str, Any]:
        return asdict(self)

    @classmethod
    def from_dict(cls, fields: Mapping[str, Any]) -> Self:
        nested: dict[str, Any] = {
            "spec": Spec.from_dict(fields["spec"]),
            "hidden": tuple(fields["hidden"]),
            "convolutions": tuple(Convolution(**layer) for layer in fields["convolutions"]),
        }
        return cls(**{**fields, **nested})
