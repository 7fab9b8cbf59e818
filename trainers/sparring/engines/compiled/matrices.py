"""Matrix products and transposes, in tiles that stay in registers."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from numba import types
from numba.core import cgutils

from sparring.native import simd
from sparring.native.compiling import primitive
from sparring.native.simd import INDEX, POINTER
from sparring.native.target import LANES, ONE_ROW_TILES, TILES


def _product(tiles: Any, start_is_column: bool) -> Callable[..., Any]:
    @primitive(types.void, POINTER, POINTER, POINTER, INDEX, INDEX, POINTER, INDEX, INDEX, INDEX)
    def multiply(
        builder: Any,
        result: Any,
        start: Any,
        left: Any,
        left_row: Any,
        left_column: Any,
        right: Any,
        rows: Any,
        depth: Any,
        columns: Any,
    ) -> None:
        """result (rows, columns) = start + left (rows, depth) @ right (depth, columns).

        `columns` is a multiple of LANES. `left_row` and `left_column` are strides, so `left` may
        be a transpose. Every sum runs in the same order in every tile, so a row of the batch gets
        the same bits whatever is around it.
        """

        def first_sum(row: Any, offset: Any) -> Any:
            if start_is_column:
                return simd.emit_spread(builder, builder.load(builder.gep(start, [row])))
            return simd.emit_load(builder, _advance(builder, start, row, columns), offset)

        def emit_tile(top: Any, height: int, column: Any, registers: int) -> None:
            tile_rows = [builder.add(top, top.type(row)) for row in range(height)]
            offsets = [builder.add(column, column.type(LANES * i)) for i in range(registers)]
            sums = [
                [cgutils.alloca_once_value(builder, first_sum(row, offset)) for offset in offsets]
                for row in tile_rows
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
        for registers, heights in tiles:
            with _while_room(builder, next_column, registers * LANES, columns) as column:
                next_row = cgutils.alloca_once_value(builder, rows.type(0))
                for height in heights:
                    with _while_room(builder, next_row, height, rows) as top:
                        emit_tile(top, height, column, registers)

    return multiply


multiply = _product(TILES, start_is_column=False)
multiply_from_column = _product(TILES, start_is_column=True)
multiply_one_row = _product(ONE_ROW_TILES, start_is_column=False)


@primitive(types.void, POINTER, INDEX, POINTER, INDEX, INDEX)
def transpose_square(
    builder: Any, result: Any, result_row: Any, source: Any, source_row: Any, rows: Any
) -> None:
    """LANES by LANES numbers, by zipping the top half with the bottom half log2(LANES) times.

    The source counts as zeros beyond its `rows`, where it is not read.
    """
    half, index, lines = LANES // 2, source_row.type, []
    for row in map(index, range(LANES)):
        exists = builder.icmp_signed("<", row, rows)
        offset = builder.select(exists, builder.mul(source_row, row), index(0))
        line = simd.emit_load(builder, source, offset)
        lines.append(builder.select(exists, line, simd.VECTOR(None)))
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
