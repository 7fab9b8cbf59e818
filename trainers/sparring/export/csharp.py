"""The file that `Policy.Load` reads in C#. docs/policy-format.md gives its layout."""

import zlib
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sparring.errors import InputError
from sparring.export.acting import ActingGraph
from sparring.graph.distributions import in_game_units
from sparring.graph.values import Value
from sparring.models.model import Model

MAGIC = b"SPPOLICY"
FORMAT_VERSION = 2

_OPERATIONS = (
    *("State", "Mask", "Normals", "Uniforms", "constant", "normalise", "dense", "slice"),
    *("concatenate", "add", "multiply", "minimum", "maximum", "exp", "tanh", "relu", "swish"),
    *("masked", "argmax", "draw"),
)
"""In the order in which the file numbers them. An input is known by its column."""


def csharp_policy(model: Model) -> bytes:
    design = model.architecture
    for has, what in (
        (design.images, "reads images"),
        (design.memory_size, "has memory"),
        (design.attention, "has attention"),
        (design.hypernetwork, "has a hypernetwork for its goals"),
        (model.module is not None, "is your own torch module"),
    ):
        if has:
            raise InputError(
                f"The C# policy runs Sparring's dense networks, and this one {what}. Export it as "
                "ONNX instead."
            )
    spec, acting = model.spec, ActingGraph(model)
    policy, table = acting.policy, _Table(acting)
    drawn = policy.sample(acting.normals, acting.uniforms)
    results = policy.outputs, in_game_units(spec, policy.best()), in_game_units(spec, drawn)
    indices = [table.index_of(result) for result in results]
    sizes = [spec.vector_size, spec.continuous, len(spec.branches), *spec.branches]
    content = MAGIC + _integers([FORMAT_VERSION, *sizes, len(table.entries), *indices])
    content += b"".join(table.entries)
    return content + zlib.crc32(content).to_bytes(4, "little")


class _Table:
    """Each operation comes after its operands."""

    def __init__(self, acting: ActingGraph) -> None:
        self.entries: list[bytes] = []
        self._acting = acting
        self._indices: dict[Value, int] = {}

    def index_of(self, value: Value) -> int:
        if value not in self._indices:
            self.entries.append(self._entry(value))
            self._indices[value] = len(self.entries) - 1
        return self._indices[value]

    def _entry(self, value: Value) -> bytes:
        name, operands, start = value.operation, value.operands, 0
        arrays: list[NDArray[Any]] = []
        if (numbers := self._acting.numbers(value)) is not None:
            name, operands, arrays = "constant", (), [numbers]
        elif name == "input":
            name, start = value.detail
        elif name == "slice":
            start = value.detail
        elif name == "dense":
            arrays = [self._acting.parameters[each] for each in value.detail.names]
        elif name == "normalise":
            own, indices = value.detail
            arrays = [each[indices] for each in (own.shift, own.scale, own.limit)]
        head = [_OPERATIONS.index(name), value.size, start, len(operands)]
        integers = _integers([*head, *map(self.index_of, operands)])
        return integers + b"".join(array.astype("<f4").tobytes() for array in arrays)


def _integers(numbers: Sequence[int]) -> bytes:
    return np.array(numbers, "<u4").tobytes()
