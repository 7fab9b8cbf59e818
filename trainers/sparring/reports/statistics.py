"""Statistics across seeds."""

import math
import statistics
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from sparring.contract import Doubles, Ints


class Spread(NamedTuple):
    mean: Doubles
    variance: Doubles
    runs: Ints
    """How many runs have a value in each row. Where none has, the other two are NaN."""


class Estimate(NamedTuple):
    mean: float
    median: float
    margin: float | None
    """Half the width of the mean's 95% confidence interval. One value gives none."""


def spread(series: Sequence[ArrayLike]) -> Spread:
    """Mean and population variance of each row, over series cut to the shortest. NaN is absence."""
    arrays = [np.asarray(each, np.float64) for each in series]
    table = np.stack([each[: min(map(len, arrays))] for each in arrays])
    present = ~np.isnan(table)
    runs = present.sum(axis=0)
    with np.errstate(invalid="ignore"):
        mean = table.sum(axis=0, where=present) / runs
        variance = np.square(table - mean).sum(axis=0, where=present) / runs
    return Spread(mean, variance, runs)


def estimate(values: Sequence[float]) -> Estimate:
    margin = None
    if (count := len(values)) > 1:
        from scipy.special import stdtrit  # Slow to import, and a sweep's workers need none of it.

        student_t = float(stdtrit(count - 1, 0.975))
        margin = student_t * statistics.stdev(values) / math.sqrt(count)
    return Estimate(statistics.fmean(values), statistics.median(values), margin)
