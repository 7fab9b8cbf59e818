"""Gradient clipping and the optimiser's step, over the flat parameters."""

import math

from sparring.engines.compiled.compiling import routine
from sparring.engines.compiled.layout import ADAM, MOMENTUM_SGD, Network
from sparring.engines.compiled.simd import Pointer, at, load, spread, square_root, store, sum_lanes
from sparring.engines.compiled.target import LANES

_LEAST_EPSILON = 1e-30
"""Padding has no gradient and no variance, and must not become 0 / 0."""


@routine
def clip_gradients(net: Network, memory: Pointer, max_norm: float) -> None:
    if max_norm <= 0:
        return
    count = net.parameter_count
    gradients = at(memory, count)
    squares = spread(0.0)
    for i in range(0, count, LANES):
        gradient = load(gradients, i)
        squares = squares + gradient * gradient
    scale = max_norm / (math.sqrt(sum_lanes(squares)) + 1e-6)
    if not scale >= 1:
        for i in range(0, count, LANES):
            store(gradients, i, load(gradients, i) * scale)


@routine
def descend(net: Network, memory: Pointer, learning_rate: float) -> None:
    net.steps += 1
    net.noise_applied = 0
    count, momentum = net.parameter_count, net.momentum
    gradients = at(memory, count)
    firsts, seconds = at(memory, net.first_moments), at(memory, net.second_moments)
    if net.optimiser == ADAM:
        decay = net.variance_momentum
        # Both bias corrections are folded into the rate and epsilon.
        correction = math.sqrt(1 - math.pow(decay, float(net.steps)))
        rate = learning_rate * correction / (1 - math.pow(momentum, float(net.steps)))
        epsilon = max(net.epsilon * correction, _LEAST_EPSILON)
        for i in range(0, count, LANES):
            gradient, first = load(gradients, i), load(firsts, i)
            first = first + (gradient - first) * (1 - momentum)
            second = load(seconds, i) * decay + gradient * (1 - decay) * gradient
            store(firsts, i, first)
            store(seconds, i, second)
            store(memory, i, load(memory, i) - first / (square_root(second) + epsilon) * rate)
    elif net.optimiser == MOMENTUM_SGD:
        for i in range(0, count, LANES):
            first = load(firsts, i) * momentum + load(gradients, i)
            store(firsts, i, first)
            store(memory, i, load(memory, i) - first * learning_rate)
    else:
        for i in range(0, count, LANES):
            store(memory, i, load(memory, i) - load(gradients, i) * learning_rate)
