"""Passes over a batch in minibatches."""

import numpy as np

from sparring.contract import Ints
from sparring.graph.batch import Batch
from sparring.native.tasks import IntPointer, Task, in_order, kernel, repeated


class Minibatches:
    """Rows left over are shared among the whole minibatches.

    Adam takes a full step whatever the batch's size, so a step on a few rows would be mostly noise.
    """

    def __init__(self, batch: Batch, step: Task) -> None:
        self.batch = batch
        self._parts: Ints = np.zeros(1, np.int64)
        self._progress: Ints = np.zeros(2, np.int64)
        advance = _advance(batch.first, batch.count, self._parts, self._progress)
        self._epoch = repeated(self._parts, in_order([advance, step]))

    def run_epoch(self, order: Ints, batch_size: int) -> int:
        """Takes the rows in this order. Gives the number of steps."""
        self.batch.order[: len(order)] = order
        self._parts[0] = parts = max(1, len(order) // batch_size)
        self._progress[:] = 0, len(order)
        self._epoch()
        return parts


@kernel
def _advance(first: IntPointer, count: IntPointer, parts: IntPointer, progress: IntPointer) -> int:
    done, rows = progress[0], progress[1]
    first[0] = done * rows // parts[0]
    count[0] = (done + 1) * rows // parts[0] - first[0]
    progress[0] += 1
    return 0
