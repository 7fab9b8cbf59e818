"""Activations and their derivatives, a register at a time. `count` is a multiple of LANES."""

import math

from sparring.engines.compiled.compiling import routine
from sparring.engines.compiled.layout import RELU, TANH
from sparring.engines.compiled.simd import (
    Lanes,
    Pointer,
    if_less,
    load,
    low_bits_as_exponent,
    store,
)
from sparring.engines.compiled.target import LANES

_LN2 = math.log(2)
_LIMIT = 80.0
"""exp of this is still a normal float32."""
_ROUNDER = 1.5 * 2**23 + 127
"""Adding this rounds a float32 to a whole number n, and leaves 2ⁿ's exponent in the low bits."""


@routine
def _exponential(x: Lanes) -> tuple[Lanes, Lanes]:
    """exp(x) = power + power * fraction, in parts so that exp(x) - 1 stays exact near 0."""
    x = if_less(x, _LIMIT, x, _LIMIT)
    x = if_less(-_LIMIT, x, x, -_LIMIT)
    rounded = x * (1 / _LN2) + _ROUNDER
    r = x - (rounded - _ROUNDER) * _LN2
    series = 1 / 2 + r * (1 / 6 + r * (1 / 24 + r * (1 / 120 + r * (1 / 720))))
    return low_bits_as_exponent(rounded), r + r * r * series


@routine
def activate(kind: int, values: Pointer, slopes: Pointer, count: int) -> None:
    """In place. Adding x * 0 turns what is not finite into NaN, where it would have saturated."""
    if kind == RELU:
        for i in range(0, count, LANES):
            x = load(values, i)
            store(values, i, x * 0.0 + if_less(0.0, x, x, 0.0))
    elif kind == TANH:
        for i in range(0, count, LANES):
            x = load(values, i)
            power, fraction = _exponential(x + x)
            less_one = power * fraction + (power - 1.0)
            store(values, i, x * 0.0 + less_one / (less_one + 2.0))
    else:
        for i in range(0, count, LANES):
            x = load(values, i)
            power, fraction = _exponential(0.0 - x)
            sigmoid = 1.0 / (power * fraction + (power + 1.0))
            y = x * sigmoid
            store(values, i, x * 0.0 + y)
            store(slopes, i, sigmoid + y * (1.0 - sigmoid))


@routine
def apply_slopes(kind: int, values: Pointer, slopes: Pointer, deltas: Pointer, count: int) -> None:
    """Takes `deltas` back through the activation that gave `values`."""
    if kind == RELU:
        for i in range(0, count, LANES):
            y = load(values, i)
            store(deltas, i, if_less(0.0, y, load(deltas, i), y))
    elif kind == TANH:
        for i in range(0, count, LANES):
            y = load(values, i)
            store(deltas, i, load(deltas, i) * (1.0 - y * y))
    else:
        for i in range(0, count, LANES):
            store(deltas, i, load(deltas, i) * load(slopes, i))
