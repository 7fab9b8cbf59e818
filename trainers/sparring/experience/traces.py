"""A rollout's rows as the traces that advantages are summed along."""

from typing import NamedTuple, Self

import numpy as np

from sparring.contract import Bools, Floats, Ints, NamedArrays
from sparring.experience.recorder import Recorder


class Traces(NamedTuple):
    """Rows are counted from 0. After them comes one more for what each of `ends` led to."""

    ends: Ints
    """The rows that an ending, this update or a lost actor left without a successor."""
    following: Ints
    """By row: the row of what the actor saw next."""
    bootstraps: Ints
    """By row: the row whose value stands for its future."""
    rewards: Floats
    terminated: Bools
    context: NamedArrays
    """What else the critic reads, for all rows."""

    @classmethod
    def of(cls, recorder: Recorder, places: Ints) -> Self:
        columns, successors = recorder.buffer.columns, recorder.successors[places]
        ends = np.flatnonzero(successors < 0)
        following = successors - places[0]
        following += (following < 0) * recorder.buffer.max_count
        following[ends] = len(places) + np.arange(len(ends))
        rewards, terminated = columns["Reward"].take(places), columns["GameEnd"].take(places)
        return cls(ends, following, following, rewards, terminated, {})

    def within_rollout(self, rows: Ints) -> Ints:
        return np.where(rows < len(self.rewards), rows, -1)
