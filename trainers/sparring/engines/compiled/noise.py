"""Noisy layers: μ + σ · noise is built once, and then serves as a plain layer's parameters."""

from sparring.engines.compiled.compiling import routine
from sparring.engines.compiled.layout import Network, layer_of
from sparring.engines.compiled.simd import Pointer, at, if_less, load, spread, store, sum_lanes
from sparring.engines.compiled.target import LANES


@routine
def apply_noise(net: Network, memory: Pointer) -> None:
    if net.noise_applied:
        return
    net.noise_applied = 1
    for number in range(net.towers * net.depth):
        layer = layer_of(net, number)
        means, sigmas = at(memory, layer.block), at(memory, layer.sigmas)
        result, column_noise = at(memory, layer.noisy_block), at(memory, layer.column_noise)
        stride = layer.stride
        for row in range(layer.block_rows * layer.noisy):
            row_noise = memory[layer.row_noise + row]
            for column in range(0, stride, LANES):
                i, noise = row * stride + column, load(column_noise, column) * row_noise
                store(result, i, load(means, i) + load(sigmas, i) * noise)


@routine
def derive_sigma_gradients(net: Network, memory: Pointer) -> None:
    gradients = at(memory, net.parameter_count)
    for number in range(net.towers * net.depth):
        layer = layer_of(net, number)
        means, sigmas = at(gradients, layer.block), at(gradients, layer.sigmas)
        column_noise, stride = at(memory, layer.column_noise), layer.stride
        for row in range(layer.block_rows * layer.noisy):
            row_noise = memory[layer.row_noise + row]
            for column in range(0, stride, LANES):
                i = row * stride + column
                store(sigmas, i, load(means, i) * (load(column_noise, column) * row_noise))


@routine
def penalise_noise(net: Network, memory: Pointer, penalty: float) -> float:
    """Gives penalty * D, and adds its gradient."""
    layer = layer_of(net, net.depth - 1)
    if not layer.noisy or penalty == 0:
        return 0.0
    scale: float = penalty / ((layer.inputs + 1) * layer.outputs)
    sigmas = at(memory, layer.sigmas)
    gradients = at(sigmas, net.parameter_count)
    total = spread(0.0)
    for i in range(0, layer.block_rows * layer.stride, LANES):
        sigma = load(sigmas, i)
        sign = if_less(0.0, sigma, 1.0, if_less(sigma, 0.0, -1.0, 0.0))
        total = total + sigma * sign
        store(gradients, i, load(gradients, i) + sign * scale)
    magnitude: float = sum_lanes(total)
    return scale * magnitude
