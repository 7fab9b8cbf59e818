"""Joins each action with its outcome, and stores the pair as a row of a `DataBuffer`."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sparring.contract import Bools, Bytes, Floats, Ints, Outcomes, Requests, Spec
from sparring.errors import CallOrderError
from sparring.experience.buffer import DataBuffer, DataInfo, DataType
from sparring.experience.frames import FramePool
from sparring.jit import jit
from sparring.storage import State

# Columns of the field "Trace", and of the ledger that holds the next row's trace for each slot.
EPISODE = 0
"""The number of the episode's first row."""
STEP = 1
PREVIOUS = 2
"""The number of the actor's row before, or -1."""
_WAITING = 3
_IDLE = (-1, 0, -1, 0)

_BLOCK_ROWS = 256
_WRITTEN = "State Mask Action ActionProb Value Reward GameEnd TimeLimit NextState NextMask Trace"


class Recorder:
    """Rows of different actors are interleaved; `successors` links those of one episode.

    An on-policy recorder also keeps what the policy thought of each action, and grows rather
    than overwrite a row.
    """

    def __init__(
        self, spec: Spec, capacity: int, on_policy: bool, extra: Sequence[DataInfo] = ()
    ) -> None:
        self.spec = spec
        self._on_policy = on_policy
        self.buffer = DataBuffer(
            capacity,
            DataInfo("State", DataType.FLOAT, spec.vector_size),
            DataInfo("Mask", DataType.BOOLEAN, spec.mask_size),
            DataInfo("Action", DataType.FLOAT, spec.action_size),
            DataInfo("ActionProb", DataType.FLOAT, int(on_policy)),  # as its logarithm
            DataInfo("Value", DataType.FLOAT, int(on_policy)),
            DataInfo("Reward", DataType.FLOAT),
            DataInfo("GameEnd", DataType.BOOLEAN),
            DataInfo("TimeLimit", DataType.BOOLEAN),
            DataInfo("NextState", DataType.FLOAT, spec.vector_size),
            DataInfo("NextMask", DataType.BOOLEAN, spec.mask_size * (not on_policy)),
            DataInfo("Trace", DataType.INTEGER, 3),
            DataInfo("Frames", DataType.INTEGER, 2 * spec.frames if spec.pixel_size else 0),
            *extra,
        )
        self._frames = FramePool(spec, capacity) if spec.pixel_size else None
        self._link_rows()

        # By slot: the latest decision, which stays readable after its outcome.
        self.ledger: Ints = np.empty((0, len(_IDLE)), np.int64)
        self.vectors: Floats = np.empty((0, spec.vector_size), np.float32)
        self.pixels: Bytes = np.empty((0, spec.pixel_size), np.uint8)
        self.actions: Floats = np.empty((0, spec.action_size), np.float32)
        self.opinions: Floats = np.empty((0, 2 * on_policy), np.float32)
        """The action's log-probability and the state's value."""
        self._masks: Bools = np.empty((0, spec.mask_size), np.bool_)
        self._frame_numbers: Ints = np.empty((0, spec.frames), np.int64)
        self._make_slots(1)
        self._waiting = self.most_waiting = 0
        """Actions that await their outcomes."""

    def hold(self, requests: Requests, actions: Floats, opinions: Floats) -> None:
        """Keep decisions until their outcomes arrive."""
        slots, seen = requests.slots, requests.observations
        row = _hold(slots, seen.vectors, seen.masks, actions, opinions, *self._held)
        if row >= 0:
            if slots[row] < len(self.ledger):
                raise CallOrderError(f"Actor {slots[row]} acted again before its last outcome.")
            self._make_slots(int(slots.max()) + 1)
            self.hold(requests, actions, opinions)
            return
        self._waiting += len(slots)
        if self._waiting > self.most_waiting:
            self.most_waiting = self._waiting
        if self._frames:
            self.pixels[slots] = seen.pixels

    def commit(self, outcomes: Outcomes) -> None:
        buffer, slots, seen = self.buffer, outcomes.slots, outcomes.observations
        needed = len(slots) + (buffer.added - buffer.first if self._on_policy else 0)
        if needed > buffer.max_count:
            buffer.grow(needed + needed // 2)
            self._link_rows()
        row = _commit(
            slots,
            outcomes.rewards,
            outcomes.terminated,
            outcomes.truncated,
            seen.vectors,
            seen.masks,
            buffer.first,
            buffer.added,
            *self._held,
            *self._written,
        )
        if row >= 0:
            raise CallOrderError(f"Actor {slots[row]} has an outcome, but no action awaits one.")
        buffer.advance(len(slots))
        self._waiting -= len(slots)
        if self._frames:
            self._commit_frames(self._frames, slots, seen.pixels)

    def cancel(self, slots: Ints | None = None) -> None:
        """Close these actors' episodes, or everyone's, and forget any action still held."""
        self.ledger[slice(None) if slots is None else slots[slots < len(self.ledger)]] = _IDLE
        self._waiting = int(self.ledger[:, _WAITING].sum())

    def images(self, places: Ints, after: bool = False) -> Bytes:
        """The pixels that these rows' actors saw before acting, or after."""
        if self._frames is None:
            return np.empty((len(places), 0), np.uint8)
        numbers = self.buffer.columns["Frames"][places]
        depth = self.spec.frames
        return self._frames.stacks(numbers[:, depth:] if after else numbers[:, :depth])

    def image_blocks(self, places: Ints) -> Iterator[Bytes]:
        """`images`, a few rows at a time."""
        for start in range(0, len(places), _BLOCK_ROWS):
            yield self.images(places[start : start + _BLOCK_ROWS])

    def state(self) -> State:
        return {"rows": self.buffer, "frames": self._frames.buffer if self._frames else None}

    def load_state(self, state: State) -> None:
        """The game starts afresh, so every stored episode is closed where it stopped."""
        state["rows"].fill(self.buffer, keep_all=self._on_policy)
        if self._frames:
            state["frames"].fill(self._frames.buffer, keep_all=True)
        self._link_rows()
        self.cancel()
        self._frame_numbers[:] = -1

    def _commit_frames(self, pool: FramePool, slots: Ints, pixels: Bytes) -> None:
        buffer, column = self.buffer, self.buffer.columns["Frames"]
        start = buffer.added - len(slots)
        keep_from = None
        if self._on_policy:
            oldest = column[buffer.first % buffer.max_count]
            keep_from = int(oldest[-1]) if start > buffer.first else pool.buffer.added
        numbers = pool.add(self.pixels[slots], pixels, self._frame_numbers[slots], keep_from)
        column[buffer.places(start)] = numbers
        self._frame_numbers[slots] = numbers[:, self.spec.frames :]
        while not self._on_policy and buffer.first < start:
            if pool.holds(column[buffer.first % buffer.max_count]):
                break
            buffer.first += 1

    def _link_rows(self) -> None:
        buffer = self.buffer
        self.successors: Ints = np.full(buffer.max_count, -1)
        """By place in the buffer: the place of the episode's next row, or -1."""
        places = buffer.places()
        previous = buffer.columns["Trace"][places, PREVIOUS]
        held = previous >= buffer.first
        self.successors[previous[held] % buffer.max_count] = places[held]
        self._written = (self.successors, *(buffer.columns[name] for name in _WRITTEN.split()))

    def _make_slots(self, count: int) -> None:
        def extended(table: NDArray[Any], fill: Any = 0) -> NDArray[Any]:
            more = np.empty((count - len(table), table.shape[1]), table.dtype)
            more[:] = fill
            return np.concatenate([table, more])

        self.ledger = extended(self.ledger, _IDLE)
        self.vectors, self.pixels = extended(self.vectors), extended(self.pixels)
        self.actions, self.opinions = extended(self.actions), extended(self.opinions)
        self._masks, self._frame_numbers = extended(self._masks), extended(self._frame_numbers, -1)
        self._held = (self.ledger, self.vectors, self._masks, self.actions, self.opinions)


@jit
def _copy_row(target: NDArray[Any], target_row: int, source: NDArray[Any], source_row: int) -> None:
    for column in range(target.shape[1]):
        target[target_row, column] = source[source_row, column]


@jit
def _hold(
    slots: Ints,
    vectors: Floats,
    masks: Bools,
    actions: Floats,
    opinions: Floats,
    ledger: Ints,
    held_vectors: Floats,
    held_masks: Bools,
    held_actions: Floats,
    held_opinions: Floats,
) -> int:
    """Gives the first row that cannot be held, having written nothing, or else -1."""
    for row, slot in enumerate(slots):
        if slot >= len(ledger) or ledger[slot, _WAITING]:
            return row
    for row, slot in enumerate(slots):
        ledger[slot, _WAITING] = 1
        _copy_row(held_vectors, slot, vectors, row)
        _copy_row(held_masks, slot, masks, row)
        _copy_row(held_actions, slot, actions, row)
        _copy_row(held_opinions, slot, opinions, row)
    return -1


@jit
def _commit(
    slots: Ints,
    rewards: Floats,
    terminated: Bools,
    truncated: Bools,
    next_vectors: Floats,
    next_masks: Bools,
    first: int,
    added: int,
    ledger: Ints,
    held_vectors: Floats,
    held_masks: Bools,
    held_actions: Floats,
    held_opinions: Floats,
    successors: Ints,
    state: Floats,
    mask: Bools,
    action: Floats,
    action_prob: Floats,
    value: Floats,
    reward: Floats,
    game_end: Bools,
    time_limit: Bools,
    next_state: Floats,
    next_mask: Bools,
    trace: Ints,
) -> int:
    """Gives the first row that no action awaits, having written nothing, or else -1."""
    for row, slot in enumerate(slots):
        if slot >= len(ledger) or not ledger[slot, _WAITING]:
            return row
    capacity = len(state)
    for row, slot in enumerate(slots):
        number = added + row
        place = number % capacity
        _copy_row(state, place, held_vectors, slot)
        _copy_row(mask, place, held_masks, slot)
        _copy_row(action, place, held_actions, slot)
        if held_opinions.shape[1]:
            action_prob[place, 0], value[place, 0] = held_opinions[slot, 0], held_opinions[slot, 1]
        reward[place, 0] = rewards[row]
        game_end[place, 0] = terminated[row]
        time_limit[place, 0] = truncated[row] and not terminated[row]
        _copy_row(next_state, place, next_vectors, row)
        _copy_row(next_mask, place, next_masks, row)

        if ledger[slot, EPISODE] < 0:
            ledger[slot, EPISODE] = number
        _copy_row(trace, place, ledger, slot)
        successors[place] = -1
        previous = ledger[slot, PREVIOUS]
        if previous >= first and previous > number - capacity:
            successors[previous % capacity] = place
        if terminated[row] or truncated[row]:
            ledger[slot, EPISODE], ledger[slot, STEP], ledger[slot, PREVIOUS] = -1, 0, -1
        else:
            ledger[slot, STEP] += 1
            ledger[slot, PREVIOUS] = number
        ledger[slot, _WAITING] = 0
    return -1
