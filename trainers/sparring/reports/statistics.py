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
        margin = student_t(0.95, count - 1) * statistics.stdev(values) / math.sqrt(count)
    return Estimate(statistics.fmean(values), statistics.median(values), margin)


def student_t(confidence: float, freedom: int) -> float:
    """The t for which P(|T| < t) is `confidence`, by bisecting atan(t / sqrt(freedom))."""
    low, high = 0.0, math.pi / 2
    for _ in range(60):
        middle = (low + high) / 2
        low, high = (middle, high) if _within(middle, freedom) < confidence else (low, middle)
    return math.sqrt(freedom) * math.tan(low)


def _within(angle: float, freedom: int) -> float:
    """P(|T| < t), which is a finite series for whole degrees of freedom."""
    odd, cosine = freedom % 2, math.cos(angle)
    total, term = 0.0, cosine**odd
    for power in range(odd, freedom - 1, 2):
        total += term
        term *= cosine**2 * (power + 1) / (power + 2)
    total *= math.sin(angle)
    return (angle + total) * 2 / math.pi if odd else total
