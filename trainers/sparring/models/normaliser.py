"""Running mean and deviation of each column."""

import numpy as np

from sparring.contract import Floats, NamedArrays
from sparring.jit import jit

CLIP = 5.0


class Normaliser:
    """Maps x to (x - shift) * scale. It is the identity until it has seen a row."""

    def __init__(self, size: int) -> None:
        self.load_state({"count": np.zeros(1), "mean": np.zeros(size), "variance": np.ones(size)})

    def update(self, rows: Floats) -> None:
        """Pool these rows' moments with the earlier ones (Chan et al. 1979)."""
        if not len(rows):
            return
        count = self._count + len(rows)
        share = len(rows) / count
        gap = rows.mean(0, np.float64) - self._mean
        variance = (1 - share) * (self._variance + share * gap**2) + share * rows.var(0, np.float64)
        self.load_state({"count": count, "mean": self._mean + share * gap, "variance": variance})

    def clipped(self, rows: Floats) -> Floats:
        """Normalised, and held within ±`CLIP`."""
        return _clipped(rows, self.shift, self.scale)

    def state(self) -> NamedArrays:
        return {"count": self._count, "mean": self._mean, "variance": self._variance}

    def load_state(self, state: NamedArrays) -> None:
        self._count, self._mean, self._variance = state["count"], state["mean"], state["variance"]
        self.shift: Floats = self._mean.astype(np.float32)
        self.scale: Floats = (1 / np.sqrt(self._variance + 1e-8)).astype(np.float32)


@jit
def _clipped(rows: Floats, shift: Floats, scale: Floats) -> Floats:
    result = np.empty(rows.shape, np.float32)
    limit = np.float32(CLIP)
    for row in range(rows.shape[0]):
        for column in range(rows.shape[1]):
            value = (rows[row, column] - shift[column]) * scale[column]
            result[row, column] = limit if value > limit else -limit if value < -limit else value
    return result
