"""Kernels over flat parameters. Each step leaves the gradients as zeros, for the next to add to."""

import math

from sparring.native.simd import load, spread, square_root, store, sum_lanes
from sparring.native.target import LANES
from sparring.native.tasks import DoublePointer, FloatPointer, IntPointer, kernel

RULES = ("sgd", "momentum_sgd", "adam")
_SGD, _MOMENTUM_SGD, _ADAM = range(3)

_LEAST_EPSILON = 1e-30
"""Padding has no gradient and no variance, and must not become 0 / 0."""


@kernel
def descend(
    parameters: FloatPointer,
    gradients: FloatPointer,
    firsts: FloatPointer,
    seconds: FloatPointer,
    count: int,
    rule: int,
    constants: DoublePointer,
    steps: IntPointer,
    learning_rate: DoublePointer,
    max_grad_norm: DoublePointer,
) -> int:
    scale = 1.0
    if max_grad_norm[0] > 0:
        squares = spread(0.0)
        for i in range(0, count, LANES):
            gradient = load(gradients, i)
            squares = squares + gradient * gradient
        scale = max_grad_norm[0] / (math.sqrt(sum_lanes(squares)) + 1e-6)
        scale = 1.0 if scale >= 1 else scale

    steps[0] += 1
    rate, momentum, decay, epsilon = learning_rate[0], constants[0], constants[1], constants[2]
    if rule == _ADAM:
        # Both bias corrections are folded into the rate and epsilon.
        correction = math.sqrt(1 - math.pow(decay, float(steps[0])))
        rate *= correction / (1 - math.pow(momentum, float(steps[0])))
        epsilon = max(epsilon * correction, _LEAST_EPSILON)
    for i in range(0, count, LANES):
        change = gradient = load(gradients, i) * scale
        store(gradients, i, 0.0)
        if rule == _ADAM:
            first = load(firsts, i)
            first = first + (gradient - first) * (1 - momentum)
            second = load(seconds, i) * decay + gradient * (1 - decay) * gradient
            store(firsts, i, first)
            store(seconds, i, second)
            change = first / (square_root(second) + epsilon)
        elif rule == _MOMENTUM_SGD:
            change = load(firsts, i) * momentum + gradient
            store(firsts, i, change)
        store(parameters, i, load(parameters, i) - change * rate)
    return 0


@kernel
def blend(target: FloatPointer, source: FloatPointer, count: int, rate: FloatPointer) -> int:
    share = rate[0]
    for i in range(0, count, LANES):
        old = load(target, i)
        store(target, i, old + (load(source, i) - old) * share)
    return 0
