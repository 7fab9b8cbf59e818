"""Layers with so few outputs that a register across them would be nearly all padding.

Most last layers are such. Their products put the registers across the inputs instead.
"""

from sparring.engines.compiled.compiling import routine
from sparring.engines.compiled.layout import Layer, Network
from sparring.engines.compiled.matrices import multiply
from sparring.engines.compiled.simd import Pointer, at, load, spread, store, sum_lanes
from sparring.engines.compiled.target import LANES


@routine
def thin_forward(
    net: Network, layer: Layer, memory: Pointer, block: Pointer, source: Pointer, rows: int
) -> None:
    width, stride = layer.block_rows - 1, layer.stride
    column, values = at(memory, net.column), at(memory, layer.values)
    for output in range(layer.outputs):
        for i in range(width):
            column[i] = block[(1 + i) * stride + output]
        for row in range(rows):
            total = spread(0.0)
            for i in range(0, width, LANES):
                total = total + load(source, row * width + i) * load(column, i)
            values[row * stride + output] = block[output] + sum_lanes(total)


@routine
def thin_weight_gradients(
    net: Network,
    layer: Layer,
    memory: Pointer,
    result: Pointer,
    source: Pointer,
    rows: int,
    first: bool,
) -> None:
    width, stride = layer.block_rows - 1, layer.stride
    column, zeros = at(memory, net.column), at(memory, net.zeros)
    for i in range(0, width * stride * first, LANES):
        store(result, i, 0.0)
    for output in range(layer.outputs):
        deltas = at(memory, layer.deltas + output)
        multiply(column, zeros, 0, deltas, 0, stride, source, 1, rows, width)
        for i in range(width):
            result[i * stride + output] += column[i]
