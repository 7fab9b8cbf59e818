"""What both kinds of model share: weights on an engine, a normaliser, saving and restoring."""

import copy
import secrets
from abc import ABC, abstractmethod
from collections.abc import Iterable
from typing import TYPE_CHECKING, Self

import numpy as np
from numpy.typing import ArrayLike

from sparring import storage
from sparring.checks import require_count, require_numbers
from sparring.contract import Bytes, Floats, NamedArrays, Observations, Requests
from sparring.engines.architecture import Architecture
from sparring.engines.selection import build_engine, choose_engine
from sparring.errors import InputError
from sparring.experience.screening import screen_requests
from sparring.models.normaliser import Normaliser
from sparring.models.pixel_gain import PixelGain
from sparring.storage import State

if TYPE_CHECKING:
    from torch import nn


class Model(ABC):
    def __init__(
        self,
        architecture: Architecture,
        module: "nn.Module | None",
        *,
        engine: str,
        device: str,
        seed: int | None,
        normalize: bool,
        batch_size: int,
    ) -> None:
        self.architecture = architecture
        self.spec = architecture.spec
        self.seed = secrets.randbits(63) if seed is None else require_count("seed", seed, 0)
        self.engine_choice = choose_engine(
            architecture, engine, device, custom_module=module is not None, batch_size=batch_size
        )
        self.engine = build_engine(architecture, self.engine_choice, module=module)
        self.normaliser = Normaliser(self.spec.vector_size) if normalize else None
        self.value_normaliser: Normaliser | None = None
        self.pixel_gain = PixelGain(self.spec) if self.spec.pixel_size else None
        self.module = module
        """The user's own network, if it is one."""
        self._rng = np.random.default_rng(self.seed)
        if module is None:
            self.engine.load_parameters(architecture.initial_parameters(self._rng))

    @property
    def state_size(self) -> int:
        return self.spec.vector_size + self.spec.pixel_size

    @property
    def action_size(self) -> int:
        """Continuous values plus discrete choices."""
        return self.spec.continuous + self.spec.mask_size

    @property
    def has_input_statistics(self) -> bool:
        """Whether what it has seen changes how it reads an observation."""
        brightens = self.pixel_gain and self.pixel_gain.brightens
        return bool(brightens or (self.normaliser and self.spec.vector_size))

    def save(self) -> bytes:
        """The weights and normalisers, in the safetensors format."""
        return storage.pack("model", self.state())

    def restore(self, data: bytes) -> None:
        """Take what `save` gave, by name. If anything does not fit, raise and change nothing."""
        self.load_state(storage.unpack("model", data, "The saved model"))

    def parameters(self) -> NamedArrays:
        """Copies of the weights, by name."""
        return self.engine.parameters()

    @abstractmethod
    def choose(self, seen: Observations, rng: np.random.Generator | None = None) -> Floats:
        """Actions for `Spec.game_actions`: the best ones, or with `rng` the policy's own draw."""

    def inputs(self, seen: Observations) -> tuple[Floats, Bytes]:
        """The vectors and pixels as the engine takes them."""
        return (
            self.normaliser.clipped(seen.vectors) if self.normaliser else seen.vectors,
            self.pixel_gain.applied(seen.pixels) if self.pixel_gain else seen.pixels,
        )

    def update_input_statistics(self, vectors: Floats, pixels: Iterable[Bytes]) -> None:
        if self.normaliser:
            self.normaliser.update(vectors)
        if self.pixel_gain:
            self.pixel_gain.update(pixels)

    def outputs(self, seen: Observations, noisy: bool = False) -> Floats:
        return self.engine.forward(*self.inputs(seen), noisy)

    def state(self) -> State:
        normalisers = {name: each.state() for name, each in self._normalisers().items()}
        return {
            "architecture": self.architecture.to_dict(),
            "parameters": self.parameters(),
            "normalisers": normalisers,
        }

    def check_state(self, state: State) -> None:
        storage.check_arrays(state["parameters"], self.parameters(), "saved parameters")
        saved = Architecture.from_dict(state["architecture"])
        for what, theirs, ours in (
            ("activation", saved.activation, self.architecture.activation),
            ("convolutions", saved.convolutions, self.architecture.convolutions),
            ("pixel count", saved.spec.pixel_size, self.spec.pixel_size),
            ("branches", saved.spec.branches, self.spec.branches),
            ("normalisers", sorted(state["normalisers"]), sorted(self._normalisers())),
        ):
            if theirs != ours:
                raise InputError(f"The saved model has {what} {theirs!r}; this one has {ours!r}.")
        for name, normaliser in self._normalisers().items():
            storage.check_arrays(state["normalisers"][name], normaliser.state(), "statistics")

    def load_state(self, state: State) -> None:
        self.check_state(state)
        self.engine.load_parameters(state["parameters"])
        for name, normaliser in self._normalisers().items():
            normaliser.load_state(state["normalisers"][name])

    def copy_from(self, source: Self) -> None:
        """Become like a model that is known to fit."""
        self.engine.load_parameters(source.parameters())
        for name, normaliser in self._normalisers().items():
            normaliser.load_state(source._normalisers()[name].state())

    def copy(self) -> Self:
        """An independent model with the same weights, and no optimiser."""
        twin = copy.copy(self)
        twin.module, twin._rng, twin.normaliser, twin.value_normaliser = copy.deepcopy(
            (self.module, self._rng, self.normaliser, self.value_normaliser)
        )
        twin.pixel_gain = copy.copy(self.pixel_gain)
        twin.engine = build_engine(self.architecture, self.engine_choice, module=twin.module)
        twin.copy_from(self)
        return twin

    def read_states(self, states: ArrayLike, mask: ArrayLike | None = None) -> Observations:
        """One state or several, flat or not, as a user passes them."""
        spec, given = self.spec, require_numbers("states", states)
        size = self.state_size
        whole_rows = given.ndim < 2 or size in (given.size, np.prod(given.shape[1:]))
        if given.size % size or not whole_rows:
            raise InputError(f"A state is {size} numbers; these have shape {given.shape}.")
        rows = given.reshape(-1, size)
        seen = Observations.blank(spec, len(rows))
        with np.errstate(invalid="ignore", over="ignore"):
            seen.vectors[:], seen.pixels[:] = np.split(rows, [spec.vector_size], axis=1)
        if (seen.pixels != rows[:, spec.vector_size :]).any():
            raise InputError("Pixels must be whole numbers from 0 to 255.")
        if mask is not None:
            flags = require_numbers("mask", mask)
            if flags.size != seen.masks.size:
                raise InputError(f"The mask must be {seen.masks.shape}, not {flags.shape}.")
            seen.masks[:] = flags.reshape(seen.masks.shape)
        screen_requests(Requests(np.arange(len(rows)), seen), spec, 0)
        return seen

    def _normalisers(self) -> dict[str, Normaliser | PixelGain]:
        named: dict[str, Normaliser | PixelGain | None] = {
            "observations": self.normaliser,
            "values": self.value_normaliser,
            "pixels": self.pixel_gain,
        }
        return {name: normaliser for name, normaliser in named.items() if normaliser}
