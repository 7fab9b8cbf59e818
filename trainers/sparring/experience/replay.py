"""Draws n-step transitions from a recorder's rows, evenly or by priority."""

from dataclasses import dataclass

import numpy as np

from sparring.contract import Bools, Doubles, Floats, Ints, Observations
from sparring.experience.buffer import DataBuffer
from sparring.experience.recorder import Recorder
from sparring.jit import jit
from sparring.storage import State

_LEAST_ERROR = 1e-6


@dataclass(slots=True)
class Transitions:
    """The target of each row is returns + discounts * (the value of `after`)."""

    before: Observations
    actions: Floats
    returns: Floats
    discounts: Floats
    after: Observations
    weights: Floats


def read_transitions(recorder: Recorder, places: Ints, steps: int, discount: float) -> Transitions:
    """Windows of up to `steps` rows. One stops at its episode's end or its actor's newest row."""
    columns = recorder.buffer.columns
    vectors, masks, actions, returns, discounts, next_vectors, next_masks, last, weights = _gather(
        places,
        steps,
        discount,
        recorder.successors,
        columns["State"],
        columns["Mask"],
        columns["Action"],
        columns["Reward"],
        columns["GameEnd"],
        columns["NextState"],
        columns["NextMask"],
    )
    before = Observations(vectors, recorder.images(places), masks)
    after = Observations(next_vectors, recorder.images(last, after=True), next_masks)
    return Transitions(before, actions, returns, discounts, after, weights)


@jit
def even_places(draws: Doubles, first: int, added: int, capacity: int) -> Ints:
    return (first + (draws * (added - first)).astype(np.int64)) % capacity


class Priorities:
    """Proportional prioritised replay (Schaul et al. 2016), as a sum tree over a buffer."""

    def __init__(self, buffer: DataBuffer, exponent: float) -> None:
        self._buffer = buffer
        self._exponent = exponent
        self._highest = 1.0
        self._plant()

    def draw(self, draws: Doubles, correction: float) -> tuple[Ints, Floats]:
        """One place from each equal share of the total, and weights whose largest is 1."""
        self._catch_up()
        places = _descend(self._tree, (np.arange(len(draws)) + draws) / len(draws))
        priorities = self._tree[len(self._tree) // 2 + places]
        return places, ((priorities.min() / priorities) ** correction).astype(np.float32)

    def update(self, places: Ints, errors: Floats) -> None:
        priorities = (np.abs(errors, dtype=np.float64) + _LEAST_ERROR) ** self._exponent
        self._highest = max(self._highest, float(priorities.max()))
        _assign(self._tree, places, priorities)

    def state(self) -> State:
        self._catch_up()
        leaves = self._tree[len(self._tree) // 2 + self._buffer.places()]
        return {"priorities": leaves, "highest": self._highest}

    def load_state(self, state: State | None) -> None:
        self._plant()
        places = self._buffer.places()
        self._highest = state["highest"] if state else 1.0
        if state and len(state["priorities"]) >= len(places) > 0:
            self._catch_up()
            _assign(self._tree, places, state["priorities"][-len(places) :])

    def _plant(self) -> None:
        self._capacity = self._buffer.max_count
        self._tree = np.zeros(2 << (self._capacity - 1).bit_length())
        self._first = self._added = self._buffer.first

    def _catch_up(self) -> None:
        """Rows that left the buffer lose their priority, and new ones get the highest."""
        buffer = self._buffer
        if self._capacity != buffer.max_count:
            self._plant()
        gone = np.arange(self._first, min(buffer.first, self._added)) % self._capacity
        _assign(self._tree, gone, np.zeros(len(gone)))
        new = buffer.places(self._added)
        _assign(self._tree, new, np.full(len(new), self._highest))
        self._first, self._added = buffer.first, buffer.added


@jit
def _assign(tree: Doubles, places: Ints, priorities: Doubles) -> None:
    for index, place in enumerate(places):
        node = len(tree) // 2 + place
        tree[node] = priorities[index]
        while node > 1:
            node //= 2
            tree[node] = tree[2 * node] + tree[2 * node + 1]


@jit
def _descend(tree: Doubles, fractions: Doubles) -> Ints:
    places = np.empty(len(fractions), np.int64)
    for index, fraction in enumerate(fractions):
        node, mass = 1, fraction * tree[1]
        while node < len(tree) // 2:
            node *= 2
            # Rounding must not lead into an empty subtree.
            if mass >= tree[node] and tree[node + 1] > 0:
                mass -= tree[node]
                node += 1
        places[index] = node - len(tree) // 2
    return places


@jit
def _gather(
    places: Ints,
    steps: int,
    discount: float,
    successors: Ints,
    state: Floats,
    mask: Bools,
    action: Floats,
    reward: Floats,
    game_end: Bools,
    next_state: Floats,
    next_mask: Bools,
) -> tuple[Floats, Bools, Floats, Floats, Floats, Floats, Bools, Ints, Floats]:
    count = len(places)
    vectors = np.empty((count, state.shape[1]), np.float32)
    next_vectors = np.empty((count, state.shape[1]), np.float32)
    actions = np.empty((count, action.shape[1]), np.float32)
    masks = np.empty((count, mask.shape[1]), np.bool_)
    next_masks = np.empty((count, mask.shape[1]), np.bool_)
    returns, discounts = np.empty(count, np.float32), np.empty(count, np.float32)
    lasts, weights = np.empty(count, np.int64), np.empty(count, np.float32)
    for row, place in enumerate(places):
        last, total, factor = place, np.float64(reward[place, 0]), discount
        for _ in range(steps - 1):
            if successors[last] < 0:
                break
            last = successors[last]
            total += factor * reward[last, 0]
            factor *= discount
        returns[row], discounts[row] = total, 0.0 if game_end[last, 0] else factor
        lasts[row], weights[row] = last, 1.0
        for column in range(state.shape[1]):
            vectors[row, column] = state[place, column]
            next_vectors[row, column] = next_state[last, column]
        for column in range(action.shape[1]):
            actions[row, column] = action[place, column]
        for column in range(mask.shape[1]):
            masks[row, column] = mask[place, column]
            next_masks[row, column] = next_mask[last, column]
    return vectors, masks, actions, returns, discounts, next_vectors, next_masks, lasts, weights
