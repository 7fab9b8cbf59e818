"""Kernels for images. A convolution is a dense layer on the patch at each of its positions."""

from typing import NamedTuple

from sparring.engines.compiled.chunks import POSITION, SPAN
from sparring.native.compiling import routine
from sparring.native.simd import at, if_less, keep_nan, load, spread, store
from sparring.native.target import LANES
from sparring.native.tasks import FloatPointer, IntPointer, kernel, run

TAKE, PUT, ADD = range(3)


class Window(NamedTuple):
    """How a square slides over an image. Kernels take it as an array."""

    channels: int
    height: int
    width: int
    side: int
    stride: int
    padding: int
    positions_down: int
    positions_across: int


@kernel
def for_each_position(chunk: IntPointer, positions: int, body: IntPointer) -> int:
    for position in range(positions):
        chunk[POSITION] = position
        run(body)
    return 0


@kernel
def clear(chunk: IntPointer, result: FloatPointer, size: int) -> int:
    for i in range(0, size * chunk[SPAN], LANES):
        store(result, i, 0.0)
    return 0


@routine
def _corner(window: IntPointer, position: int) -> tuple[int, int]:
    stride, padding, across = window[4], window[5], window[7]
    return position // across * stride - padding, position % across * stride - padding


@kernel
def move_patch(
    chunk: IntPointer, patch: FloatPointer, image: FloatPointer, window: IntPointer, how: int
) -> int:
    """Takes the patch from the image, with zeros outside it, or puts or adds it there."""
    channels, height, width, side, span = window[0], window[1], window[2], window[3], chunk[SPAN]
    top, left = _corner(window, chunk[POSITION])
    start, stop = max(0, -left), min(side, width - left)
    count = (stop - start) * span
    if how == TAKE and (top < 0 or top + side > height or stop - start < side):
        for i in range(0, channels * side * side * span, LANES):
            store(patch, i, 0.0)
    patch_step, image_step = side * side * span, height * width * span
    for y in range(max(0, -top), min(side, height - top)):
        small = at(patch, (y * side + start) * span)
        large = at(image, ((top + y) * width + left + start) * span)
        if how == TAKE:
            _move(small, patch_step, large, image_step, channels, count, False)
        else:
            _move(large, image_step, small, patch_step, channels, count, how == ADD)
    return 0


@routine
def _move(
    target: FloatPointer,
    target_step: int,
    source: FloatPointer,
    source_step: int,
    blocks: int,
    count: int,
    adds: bool,
) -> None:
    """Only an unpadded row's count is not in whole registers, and it has no gradients to add."""
    if count % LANES:
        for i in range(count):
            for block in range(blocks):
                target[block * target_step + i] = source[block * source_step + i]
        return
    for block in range(blocks):
        to, start = at(target, block * target_step), at(source, block * source_step)
        for i in range(0, count, LANES):
            store(to, i, load(start, i) + load(to, i) if adds else load(start, i))


@kernel
def max_pool(chunk: IntPointer, result: FloatPointer, x: FloatPointer, window: IntPointer) -> int:
    channels, height, width, side, span = window[0], window[1], window[2], window[3], chunk[SPAN]
    positions = window[6] * window[7]
    for channel in range(channels):
        for position in range(positions):
            top, left = _corner(window, position)
            corner = at(x, ((channel * height + top) * width + left) * span)
            for i in range(0, span, LANES):
                highest = load(corner, i)
                for y in range(side):
                    for cell in range(y * width, y * width + side):
                        value = load(corner, cell * span + i)
                        highest = keep_nan(value, if_less(highest, value, value, highest))
                store(result, (channel * positions + position) * span + i, highest)
    return 0


@kernel
def add_max_pool_gradient(
    chunk: IntPointer,
    result: FloatPointer,
    x: FloatPointer,
    pooled: FloatPointer,
    gradient: FloatPointer,
    window: IntPointer,
) -> int:
    """It all goes to the first of the highest."""
    channels, height, width, side, span = window[0], window[1], window[2], window[3], chunk[SPAN]
    positions = window[6] * window[7]
    for channel in range(channels):
        for position in range(positions):
            top, left = _corner(window, position)
            for i in range(0, span, LANES):
                own = (channel * positions + position) * span + i
                highest, left_over = load(pooled, own), load(gradient, own)
                for y in range(side):
                    first = (channel * height + top + y) * width + left
                    for cell in range(first * span + i, (first + side) * span, span):
                        share = if_less(load(x, cell), highest, spread(0.0), left_over)
                        store(result, cell, load(result, cell) + share)
                        left_over = left_over - share
    return 0
