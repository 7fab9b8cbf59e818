"""The arrays that a graph reads its inputs from, and writes its outputs to."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, Generic, TypeAlias, TypeVar

import numpy as np
from numpy.typing import NDArray

from sparring.contract import Ints, NamedArrays, Observations, Spec
from sparring.graph.values import Value

Columns: TypeAlias = Mapping[str, tuple[type, int]]
"""By name, the type and the number of values in a row."""

Built = TypeVar("Built")


def observation_columns(spec: Spec, prefix: str = "") -> dict[str, tuple[type, int]]:
    return {
        f"{prefix}State": (np.float32, spec.vector_size),
        f"{prefix}Pixels": (np.uint8, spec.pixel_size),
        f"{prefix}Mask": (np.bool_, spec.mask_size),
    }


def float_columns(**widths: int) -> dict[str, tuple[type, int]]:
    return {name: (np.float32, width) for name, width in widths.items()}


def observation_arrays(seen: Observations, prefix: str = "") -> NamedArrays:
    parts: NamedArrays = {"State": seen.vectors, "Pixels": seen.pixels, "Mask": seen.masks}
    return {prefix + name: part for name, part in parts.items()}


class Batch:
    """Room for `capacity` rows, of which a task takes `count[0]`: order[first[0]], and so on.

    With a column Start, those rows are whole sequences, each flagged at its first row. A step that
    learns takes none longer than `sequence_length`.
    """

    def __init__(self, columns: Columns, capacity: int, sequence_length: int = 1) -> None:
        self.capacity = capacity
        self.sequence_length = sequence_length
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

    def part(self, name: str, start: int, shape: Sequence[int], row: Value | None = None) -> Value:
        """Bytes are read as pixels, from 0 to 1. `row` is the index of another row to read."""
        return Value("lookup" if row else "input", [row] if row else [], shape, (name, start))

    def fill(self, rows: int, **arrays: NDArray[Any]) -> None:
        self.count[0] = rows
        for name, array in arrays.items():
            column = self.arrays[name][:rows]
            column[:] = array.reshape(column.shape)

    def fill_observations(self, seen: Observations, prefix: str = "") -> None:
        self.fill(len(seen.vectors), **observation_arrays(seen, prefix))

    @property
    def rows(self) -> Ints:
        return self.order[self.first[0] :][: self.count[0]]


class Arrangement(Generic[Built]):
    """A batch that takes the shape of the arrays that fill it, and whatever is built on it."""

    def __init__(self, build: Callable[[Batch], Built], sequence_length: int = 1) -> None:
        self._build = build
        self._sequence_length = sequence_length
        self._known: dict[tuple[tuple[str, int], ...], tuple[Batch, Built]] = {}

    def filled(self, arrays: NamedArrays, least_rows: int = 1) -> tuple[Batch, Built]:
        """Each array is (rows, width). Any but flags and bytes becomes float32."""
        key = tuple((name, array.shape[1]) for name, array in arrays.items())
        rows = len(next(iter(arrays.values())))
        needed = max(rows, least_rows)
        if key not in self._known or self._known[key][0].capacity < needed:
            columns = {
                name: (array.dtype.type if array.itemsize == 1 else np.float32, array.shape[1])
                for name, array in arrays.items()
            }
            batch = Batch(columns, needed + needed // 4, self._sequence_length)
            while len(self._known) > 1:  # A caller may take turns between two shapes.
                del self._known[next(iter(self._known))]
            self._known[key] = batch, self._build(batch)
        self._known[key][0].fill(rows, **arrays)
        return self._known[key]
