"""Interleaved rows as the sequences that an LSTM reads."""

import numpy as np

from sparring.contract import Bools, Floats, Ints, NamedArrays
from sparring.jit import jit


class Sequences:
    """Each trace of `successors` is cut into sequences of up to `length` rows, unpadded."""

    def __init__(self, successors: Ints, length: int | None = None) -> None:
        rows = len(successors)
        self.previous: Ints = np.full(rows, -1, np.int64)
        self.previous[successors[successors >= 0]] = np.flatnonzero(successors >= 0)
        self.order, steps = _along_traces(successors, np.flatnonzero(self.previous < 0))
        self.starts: Bools = steps % (length or rows + 1) == 0
        """By row."""

    @property
    def columns(self) -> NamedArrays:
        return {"Start": self.starts[:, None]}

    def shuffled(self, rng: np.random.Generator) -> Ints:
        """All rows, in whole sequences."""
        numbers = np.cumsum(self.starts[self.order]) - 1
        return self.order[np.argsort(rng.permutation(numbers[-1] + 1)[numbers], kind="stable")]

    def memories_before(self, firsts: Floats, after: Floats) -> Floats:
        """By row: what the row before left, or its own of `firsts` where a trace begins."""
        return np.where(self.previous[:, None] < 0, firsts, after[self.previous])


@jit
def _along_traces(successors: Ints, firsts: Ints) -> tuple[Ints, Ints]:
    """The rows, trace after trace; and by row, its step in its trace."""
    order, steps = np.empty_like(successors), np.empty_like(successors)
    filled = 0
    for row in firsts:
        step = 0
        while row >= 0:
            order[filled], steps[row] = row, step
            row, step, filled = successors[row], step + 1, filled + 1
    return order, steps


class CarriedMemories:
    """A critic's memory where an update cut an episode, by the number of its last row."""

    def __init__(self, size: int) -> None:
        self._rows: Ints = np.zeros(0, np.int64)
        self._memories: Floats = np.zeros((0, size), np.float32)

    def after(self, rows: Ints) -> Floats:
        """Zeros for a row that is not known, such as -1."""
        memories = np.zeros((len(rows), self._memories.shape[1]), np.float32)
        known = np.isin(rows, self._rows)
        memories[known] = self._memories[np.searchsorted(self._rows, rows[known])]
        return memories

    def add(self, rows: Ints, memories: Floats, wanted: Ints) -> None:
        """`rows` rise, and are later than those before. Only the `wanted` of them all stay."""
        rows, memories = np.concatenate([self._rows, rows]), np.vstack([self._memories, memories])
        kept = np.isin(rows, wanted)
        self._rows, self._memories = rows[kept], memories[kept]

    def state(self) -> NamedArrays:
        return {"rows": self._rows, "memories": self._memories}

    def load_state(self, state: NamedArrays) -> None:
        self._rows, self._memories = state["rows"], state["memories"]
