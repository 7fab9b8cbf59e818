"""A chunk of rows, forwards and backwards through the towers."""

from sparring.engines.compiled.activations import activate, apply_slopes
from sparring.engines.compiled.compiling import routine
from sparring.engines.compiled.layout import Network, layer_of
from sparring.engines.compiled.matrices import multiply, transpose_square
from sparring.engines.compiled.simd import Pointer, at
from sparring.engines.compiled.target import LANES
from sparring.engines.compiled.thin import thin_forward, thin_weight_gradients


@routine
def run_forward(net: Network, memory: Pointer, states: Pointer, rows: int, noisy: bool) -> None:
    """Fills every layer's `values`."""
    for tower in range(net.towers):
        source = states
        for index in range(net.depth):
            layer = layer_of(net, tower * net.depth + index)
            biases = at(memory, layer.noisy_block if noisy and layer.noisy else layer.block)
            values, stride = at(memory, layer.values), layer.stride
            if layer.thin:
                thin_forward(net, layer, memory, biases, source, rows)
            else:
                weights, width = at(biases, stride), layer.block_rows - 1
                multiply(values, biases, 0, source, width, 1, weights, rows, layer.inputs, stride)
            if index < net.depth - 1:
                activate(net.activation, values, at(memory, layer.slopes), rows * stride)
            source = values


@routine
def transpose_weights(net: Network, memory: Pointer) -> None:
    """`run_backward` needs this after every change of parameters or noise."""
    for number in range(net.towers * net.depth):
        if number % net.depth == 0:
            continue
        layer = layer_of(net, number)
        inputs, stride = layer.block_rows - 1, layer.stride
        weights = at(memory, (layer.noisy_block if layer.noisy else layer.block) + stride)
        for row in range(0, inputs, LANES):
            for column in range(0, stride, LANES):
                result = at(memory, layer.transposed + column * inputs + row)
                transpose_square(result, inputs, at(weights, row * stride + column), stride)


@routine
def run_backward(net: Network, memory: Pointer, states: Pointer, rows: int, first: bool) -> None:
    """From the last layers' `deltas` to gradients: afresh for the `first` chunk, else added."""
    zeros, one = at(memory, net.zeros), at(memory, net.one)
    for number in range(net.towers * net.depth - 1, -1, -1):
        layer, below = layer_of(net, number), layer_of(net, max(number - 1, 0))
        is_lowest = number % net.depth == 0
        source, width = states if is_lowest else at(memory, below.values), layer.block_rows - 1
        deltas, stride = at(memory, layer.deltas), layer.stride
        biases = at(memory, net.parameter_count + layer.block)
        weights = at(biases, stride)
        multiply(biases, zeros if first else biases, 0, one, 0, 0, deltas, 1, rows, stride)
        if layer.thin:
            thin_weight_gradients(net, layer, memory, weights, source, rows, first)
        else:
            start, start_row = zeros if first else weights, 0 if first else stride
            multiply(weights, start, start_row, source, 1, width, deltas, width, rows, stride)
        if not is_lowest:
            result, transposed = at(memory, below.deltas), at(memory, layer.transposed)
            multiply(result, zeros, 0, deltas, stride, 1, transposed, rows, layer.outputs, width)
            apply_slopes(net.activation, source, at(memory, below.slopes), result, rows * width)
