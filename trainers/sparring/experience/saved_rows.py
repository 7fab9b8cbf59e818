"""A `DataBuffer` in a saved state. Old rows never change, so large ones are saved in pieces."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

from sparring.contract import NamedArrays
from sparring.experience.buffer import DataBuffer
from sparring.storage import State


@dataclass(frozen=True)
class SavedRows:
    """The rows numbered from `first` up to `added`. The first piece may begin earlier."""

    first: int
    added: int
    start: int
    pieces: Iterable[NamedArrays]

    def fill(self, buffer: DataBuffer, keep_all: bool) -> None:
        buffer.first = buffer.added = self.start
        if keep_all and self.added - self.first > buffer.max_count:
            buffer.grow(self.added - self.first)
        for piece in self.pieces:
            # Earlier releases gave each algorithm the others' columns too, with a width of 0.
            buffer.add_data(**{name: rows for name, rows in piece.items() if rows.shape[1]})
        buffer.first = max(buffer.first, self.first)


def rows_inline(buffer: DataBuffer) -> State:
    return {"saved_rows": [buffer.first, buffer.added], "columns": buffer.read()}


def inline_rows(saved: State) -> SavedRows:
    first, added = saved["saved_rows"]
    return SavedRows(first, added, first, [saved["columns"]])


def with_buffers_saved(state: State, save: Callable[[DataBuffer], State] = rows_inline) -> State:
    """`state`, ready to pack: each buffer in it is replaced by what `save` makes of it."""
    return _replaced(state, lambda value: isinstance(value, DataBuffer), save)


def with_buffers_opened(state: State, open_: Callable[[State], SavedRows] = inline_rows) -> State:
    """The reverse, with `SavedRows` where the buffers were."""
    return _replaced(state, lambda v: type(v) is dict and type(v.get("saved_rows")) is list, open_)


def _replaced(state: State, fits: Callable[[Any], bool], change: Callable[[Any], Any]) -> State:
    def visit(value: Any) -> Any:
        if fits(value):
            return change(value)
        return _replaced(value, fits, change) if type(value) is dict else value

    return {key: visit(value) for key, value in state.items()}
