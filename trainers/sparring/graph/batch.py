"""The arrays that a graph reads its inputs from, and writes its outputs to."""

from collections.abc import Mapping, Sequence
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from sparring.contract import Ints, NamedArrays, Observations, Spec
from sparring.graph.values import Value

Columns: TypeAlias = Mapping[str, tuple[type, int]]
"""By name, the type and the number of values in a row."""


def observation_columns(spec: Spec, prefix: str = "") -> dict[str, tuple[type, int]]:
    return {
        f"{prefix}State": (np.float32, spec.vector_size),
        f"{prefix}Pixels": (np.uint8, spec.pixel_size),
        f"{prefix}Mask": (np.bool_, spec.mask_size),
    }


def float_columns(**widths: int) -> dict[str, tuple[type, int]]:
    return {name: (np.float32, width) for name, width in widths.items()}


class Batch:
    """Room for `capacity` rows, of which a task takes `count[0]`: order[first[0]], and so on."""

    def __init__(self, columns: Columns, capacity: int) -> None:
        self.capacity = capacity
        self.arrays: NamedArrays = {}
        self.add(columns)
        self.order: Ints = np.arange(capacity, dtype=np.int64)
        self.first: Ints = np.zeros(1, np.int64)
        self.count: Ints = np.zeros(1, np.int64)

    def add(self, columns: Columns) -> None:
        for name, (kind, width) in columns.items():
            self.arrays[name] = np.zeros((self.capacity, width), kind)

    def __getitem__(self, name: str) -> Value:
        return self.part(name, 0, self.arrays[name].shape[1:])

    def part(self, name: str, start: int, shape: Sequence[int]) -> Value:
        """Bytes are read as pixels, from 0 to 1."""
        return Value("input", [], shape, (name, start))

    def fill(self, rows: int, **arrays: NDArray[Any]) -> None:
        self.count[0] = rows
        for name, array in arrays.items():
            column = self.arrays[name][:rows]
            column[:] = array.reshape(column.shape)

    def fill_observations(self, seen: Observations, prefix: str = "") -> None:
        parts: NamedArrays = {"State": seen.vectors, "Pixels": seen.pixels, "Mask": seen.masks}
        self.fill(len(seen.vectors), **{prefix + name: part for name, part in parts.items()})

    @property
    def rows(self) -> Ints:
        return self.order[self.first[0] :][: self.count[0]]
