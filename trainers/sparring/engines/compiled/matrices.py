"""Matrix products and transposes, in tiles that stay in registers."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from numba import types
from numba.core import cgutils

from sparring.engines.compiled import simd
from sparring.engines.compiled.compiling import primitive
from sparring.engines.compiled.simd import INDEX, POINTER
from sparring.engines.compiled.target import LANES, TILES


@primitive(types.void, POINTER, POINTER, INDEX, POINTER, INDEX, INDEX, POINTER, INDEX, INDEX, INDEX)
def multiply(
    builder: Any,
    result: Any,
    start: Any,
    start_row: Any,
    left: Any,
    left_row: Any,
    left_column: Any,
    right: Any,
    rows: Any,
    depth: Any,
    columns: Any,
) -> None:
    """result (rows, columns) = start + left (rows, depth) @ right (depth, columns).

    `columns` is a multiple of LANES. `start_row`, `left_row` and `left_column` are strides, so
    `start` may be one row repeated and `left` a transpose. Every sum runs in the same order in
    every tile, so a row's result does not depend on the rows around it.
    """

    def emit_tile(top: Any, height: int, column: Any, registers: int) -> None:
        tile_rows = [builder.add(top, top.type(row)) for row in range(height)]
        offsets = [builder.add(column, column.type(LANES * index)) for index in range(registers)]
        sums = [
            [
                cgutils.alloca_once_value(builder, simd.emit_load(builder, line, offset))
                for offset in offsets
            ]
            for line in (_advance(builder, start, row, start_row) for row in tile_rows)
        ]
        left_lines = [_advance(builder, left, row, left_row) for row in tile_rows]
        with cgutils.for_range(builder, depth) as loop:
            line = _advance(builder, right, loop.index, columns)
            factors = [simd.emit_load(builder, line, offset) for offset in offsets]
            for left_line, cells in zip(left_lines, sums, strict=True):
                number = builder.load(_advance(builder, left_line, loop.index, left_column))
                weight = simd.emit_spread(builder, number)
                for factor, cell in zip(factors, cells, strict=True):
                    total = simd.emit_multiply_add(builder, weight, factor, builder.load(cell))
                    builder.store(total, cell)
        for row, cells in zip(tile_rows, sums, strict=True):
            line = _advance(builder, result, row, columns)
            for offset, cell in zip(offsets, cells, strict=True):
                simd.emit_store(builder, line, offset, builder.load(cell))

    next_column = cgutils.alloca_once_value(builder, columns.type(0))
    for registers, heights in TILES:
        with _while_room(builder, next_column, registers * LANES, columns) as column:
            next_row = cgutils.alloca_once_value(builder, rows.type(0))
            for height in heights:
                with _while_room(builder, next_row, height, rows) as top:
                    emit_tile(top, height, column, registers)


@primitive(types.void, POINTER, INDEX, POINTER, INDEX)
def transpose_square(
    builder: Any, result: Any, result_row: Any, source: Any, source_row: Any
) -> None:
    """LANES by LANES numbers, by zipping the top half with the bottom half log2(LANES) times."""
    half = LANES // 2
    index = source_row.type
    lines = [
        simd.emit_load(builder, source, builder.mul(source_row, index(row))) for row in range(LANES)
    ]
    zips = [[first + lane // 2 + lane % 2 * LANES for lane in range(LANES)] for first in (0, half)]
    for _ in range(half.bit_length()):
        lines = [
            simd.emit_shuffle(builder, lines[row], lines[row + half], picks)
            for row in range(half)
            for picks in zips
        ]
    for row, line in enumerate(lines):
        simd.emit_store(builder, result, builder.mul(result_row, index(row)), line)


def _advance(builder: Any, pointer: Any, count: Any, stride: Any) -> Any:
    return builder.gep(pointer, [builder.mul(count, stride)])


@contextmanager
def _while_room(builder: Any, position: Any, size: int, end: Any) -> Iterator[Any]:
    """Emits: while position + size <= end: the body; position += size."""
    test, body, done = (builder.append_basic_block(name) for name in ("test", "body", "done"))
    builder.branch(test)
    builder.position_at_end(test)
    current = builder.load(position)
    following = builder.add(current, current.type(size))
    builder.cbranch(builder.icmp_signed("<=", following, end), body, done)
    builder.position_at_end(body)
    yield current
    builder.store(following, position)
    builder.branch(test)
    builder.position_at_end(done)
