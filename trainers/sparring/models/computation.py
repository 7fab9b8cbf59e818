"""One value of a graph, for any number of rows that Python hands in."""

from collections.abc import Callable

import numpy as np

from sparring.contract import Floats, Observations, Spec
from sparring.errors import DivergedError
from sparring.graph.batch import Batch, float_columns, observation_columns
from sparring.graph.steps import Compute, Engine
from sparring.graph.values import Value

_MOST_ROWS, _MOST_NUMBERS = 4096, 2**23


class Computation:
    """`graph` may read the observation and the column Action."""

    def __init__(self, engine: Engine, spec: Spec, graph: Callable[[Batch], Value]) -> None:
        most_numbers = _MOST_NUMBERS // (spec.vector_size + spec.pixel_size)
        columns = observation_columns(spec) | float_columns(Action=spec.action_size)
        self._batch = Batch(columns, max(1, min(_MOST_ROWS, most_numbers)))
        value = graph(self._batch)
        self._batch.add(float_columns(Result=value.size))
        self._task = engine.task(self._batch, Compute({"Result": value}))

    def __call__(self, seen: Observations, actions: Floats | None = None) -> Floats:
        batch, column = self._batch, self._batch.arrays["Result"]
        result = np.empty((len(seen.vectors), column.shape[1]), np.float32)
        for start in range(0, len(result), batch.capacity):
            rows = slice(start, start + batch.capacity)
            batch.fill_observations(seen.take(rows))
            if actions is not None:
                batch.fill(len(actions[rows]), Action=actions[rows])
            self._task()
            result[rows] = column[: batch.count[0]]
        if not np.isfinite(result).all():
            raise DivergedError
        return result
