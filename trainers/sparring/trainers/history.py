"""Each actor's open episode, read from the recorder's rows when someone asks."""

from collections.abc import Callable, Iterator, Mapping
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from sparring.contract import NamedArrays
from sparring.experience.ledger import EPISODE, STEP
from sparring.experience.recorder import Recorder

Value = TypeVar("Value")


class ByActor(Mapping[int, Value]):
    """A read-only dict from actor to a value that is built when read."""

    def __init__(self, actors: int, read: Callable[[int], Value]) -> None:
        self._actors = range(actors)
        self._read = read

    def __getitem__(self, actor: int) -> Value:
        if actor not in self._actors:
            raise KeyError(actor)
        return self._read(actor)

    def __iter__(self) -> Iterator[int]:
        return iter(self._actors)

    def __len__(self) -> int:
        return len(self._actors)

    def __repr__(self) -> str:
        return repr(dict(self))


class EpisodeHistory:
    """Rows of open episodes are set aside only when the buffer is about to lose them."""

    def __init__(self, recorder: Recorder) -> None:
        self._recorder = recorder
        self.forget()

    def forget(self) -> None:
        self._unsaved = self._recorder.buffer.added
        self._set_aside: NamedArrays = {}

    def before_commit(self, count: int, horizon: int) -> None:
        buffer = self._recorder.buffer
        if buffer.added + count - self._unsaved > buffer.max_count // 2:
            self.set_aside(horizon)

    def set_aside(self, horizon: int) -> None:
        self._set_aside = self._rows_of(self._recorder.ledger.entries, horizon)
        self._unsaved = self._recorder.buffer.added

    def read(self, field: str, actor: int, horizon: int) -> NDArray[Any]:
        return self._rows_of(self._recorder.ledger.entries[actor : actor + 1], horizon)[field]

    def _rows_of(self, ledger: NDArray[np.int64], horizon: int) -> NamedArrays:
        """The last `horizon` rows of these slots' open episodes, oldest first."""
        recorder, buffer = self._recorder, self._recorder.buffer
        places = buffer.places(self._unsaved)
        places = places[_belongs(buffer.columns["Trace"][places], ledger, horizon)]
        rows = {name: column[places] for name, column in buffer.columns.items()}
        rows["Pixels"] = recorder.images(places)
        if not self._set_aside:
            return rows
        earlier = _belongs(self._set_aside["Trace"], ledger, horizon)
        return {name: np.concatenate([self._set_aside[name][earlier], rows[name]]) for name in rows}


def _belongs(
    trace: NDArray[np.int64], ledger: NDArray[np.int64], horizon: int
) -> NDArray[np.bool_]:
    if not len(ledger):
        return np.zeros(len(trace), np.bool_)
    ledger = ledger[np.argsort(ledger[:, EPISODE])]
    nearest = np.searchsorted(ledger[:, EPISODE], trace[:, EPISODE]).clip(max=len(ledger) - 1)
    owner = ledger[nearest]
    recent = trace[:, STEP] >= owner[:, STEP] - horizon
    belongs: NDArray[np.bool_] = (owner[:, EPISODE] == trace[:, EPISODE]) & recent
    return belongs
