"""Returns and lengths of episodes, from a stream of outcomes."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from sparring.contract import Doubles, Ints, Outcomes, Seats
from sparring.errors import InputError
from sparring.experience.recorder import OUTCOME_COLUMNS
from sparring.graph.batch import Batch
from sparring.native import mailbox
from sparring.native.simd import at
from sparring.native.tasks import (
    BytePointer,
    DoublePointer,
    FloatPointer,
    IntPointer,
    Task,
    in_order,
    kernel,
)

RewardMetric: TypeAlias = Callable[[Doubles], ArrayLike]
"""From returns of shape (episodes, actors) to shape (episodes,)."""

REWARD_METRICS: dict[str, RewardMetric] = {
    "mean": lambda returns: returns.mean(axis=1),
    "sum": lambda returns: returns.sum(axis=1),
    "min": lambda returns: returns.min(axis=1),
    "max": lambda returns: returns.max(axis=1),
    "first": lambda returns: returns[:, 0],
}

_RETURN, _LENGTH, _START, _SLOT = range(4)
_OPEN_WIDTH, _ENDED_WIDTH = 3, 4
_TICKS, _ENDED = range(2)


@dataclass(frozen=True, slots=True)
class Finished:
    """Episodes that ended in one tick.

    `starts` has the tick of each one's first outcome, plus a fraction that breaks ties.
    """

    returns: Doubles
    lengths: Doubles
    starts: Doubles
    members: list[Doubles] | None = None
    """For each match, the starts of its actors' episodes."""


class ActorEpisode(NamedTuple):
    total_reward: float
    length: int
    start: float
    slot: int


class EpisodeTracker:
    """An episode is one actor's. With a metric it is one match, of all the actors in an arena."""

    def __init__(self, metric: RewardMetric | None, seats: Callable[[], Seats]) -> None:
        self._metric = metric
        self.seats = seats
        self._counts: Ints = np.zeros(2, np.int64)
        self._quick_counts = self._counts.data
        self._open: Doubles = np.zeros((0, _OPEN_WIDTH))
        self._ended: Doubles = np.zeros((0, _ENDED_WIDTH))
        self._matches: dict[int, list[Doubles]] = {}
        self.actor_returns: Doubles = np.zeros(0)
        """Of the actors whose episodes ended in the last tick that had any, whatever the metric."""
        self._untaken: Doubles | None = None
        self._mailbox = mailbox.Mailbox()

    @property
    def earliest_open(self) -> float:
        """The start of the oldest episode that has not been reported."""
        waiting = [row[_START] for rows in self._matches.values() for row in rows]
        return float(min([np.inf, *self._open[self._open[:, _LENGTH] > 0, _START], *waiting]))

    def running_returns(self, slots: Ints) -> Doubles:
        """So far, or in the end if the actor's last outcome ended its episode."""
        return self._open[:, _RETURN].take(slots)

    def set_tick(self, tick: int) -> None:
        self._counts[_TICKS] = tick

    def counting(self, outcomes: Batch) -> Task:
        """For slots below the batch's capacity. Call `take` after each run."""
        if (more := outcomes.capacity - len(self._open)) > 0:
            self._open = np.pad(self._open, ((0, more), (0, 0)))
            self._ended = np.zeros((len(self._open), _ENDED_WIDTH))
        columns = (outcomes.arrays[name] for name in OUTCOME_COLUMNS)
        return _accumulate(*columns, outcomes.count, self._counts, self._open, self._ended)

    def take(self) -> Finished | None:
        count = self._quick_counts[_ENDED]
        return self._report(self._ended[:count].copy()) if count else None

    def take_actors(self) -> list[ActorEpisode]:
        """Those of `actor_returns`, once."""
        ended, self._untaken = self._untaken, None
        rows = () if ended is None else ended.tolist()
        return [ActorEpisode(total, int(n), start, int(slot)) for total, n, start, slot in rows]

    def add(self, outcomes: Outcomes) -> Finished | None:
        """For outcomes that no recorder sees."""
        if not len(slots := outcomes.slots):
            return None
        if (highest := max(slots.tolist())) >= len(self._open):
            batch = Batch(OUTCOME_COLUMNS, highest + 1)
            receiving = mailbox.receiving(self._mailbox, batch.count, [*batch.arrays.values()])
            self._task = in_order([*receiving, self.counting(batch)])
        if self._mailbox.deliver_outcomes(outcomes, self._task.address, 0, 0):
            raise mailbox.misfit("outcomes")
        return self.take()

    def cut(self, longer_than: int) -> Finished | None:
        """End the open episodes that began more than so many ticks ago."""
        old = self._open[:, _START] < self._counts[_TICKS] - longer_than
        slots = np.flatnonzero(old & (self._open[:, _LENGTH] > 0))
        ended = np.column_stack([self._open[slots], slots])
        self._open[slots, _LENGTH] = 0
        return self._report(ended) if len(slots) else None

    def cancel(self, slots: Ints | None = None) -> None:
        if slots is None:
            self._open[:] = 0
            self._matches.clear()
            return
        self._open[slots[slots < len(self._open)]] = 0
        if self._matches:
            for arena in self.seats().arenas[slots].tolist():
                self._matches.pop(arena, None)

    def _report(self, ended: Doubles) -> Finished | None:
        self.actor_returns, self._untaken = ended[:, _RETURN], ended
        if self._metric:
            return self._whole_matches(ended, self._metric)
        return Finished(ended[:, _RETURN], ended[:, _LENGTH], ended[:, _START])

    def _whole_matches(self, ended: Doubles, metric: RewardMetric) -> Finished | None:
        arenas = self.seats().arenas
        playing = set(arenas[np.flatnonzero(self._open[:, _LENGTH])].tolist())
        matches: list[tuple[Ints, Doubles]] = []
        for row in ended:
            arena = int(arenas[int(row[_SLOT])])
            if arena < 0:
                matches.append((row[_SLOT:].astype(np.int64), row[None]))
            else:
                self._matches.setdefault(arena, []).append(row)
        for arena in sorted(self._matches.keys() - playing):
            matches.append((np.flatnonzero(arenas == arena), np.array(self._matches.pop(arena))))
        scored = []
        for slots, rows in matches:
            returns = (rows[:, _RETURN] @ (rows[:, _SLOT, None] == slots))[None]
            score = np.asarray(metric(returns), np.float64)
            if score.shape != (1,):
                raise InputError(
                    "reward_metric must map returns of shape (episodes, actors) to (episodes,), "
                    f"but made {score.shape} of {returns.shape}."
                )
            scored.append((score[0], rows[:, _LENGTH].max(), rows[:, _START].min()))
        if not scored:
            return None
        scores, lengths, starts = np.array(scored).T
        return Finished(scores, lengths, starts, [rows[:, _START] for _, rows in matches])


@kernel
def _accumulate(
    slots: IntPointer,
    rewards: FloatPointer,
    terminated: BytePointer,
    truncated: BytePointer,
    rows: IntPointer,
    counts: IntPointer,
    running: DoublePointer,
    ended: DoublePointer,
) -> int:
    count = 0
    for row in range(rows[0]):
        episode = at(running, slots[row] * _OPEN_WIDTH)
        if episode[_LENGTH] == 0:
            episode[_RETURN], episode[_START] = 0.0, counts[_TICKS] + row / rows[0]
        episode[_RETURN] += rewards[row]
        episode[_LENGTH] += 1
        if terminated[row] or truncated[row]:
            for column in range(_OPEN_WIDTH):
                ended[count * _ENDED_WIDTH + column] = episode[column]
            ended[count * _ENDED_WIDTH + _SLOT] = slots[row]
            episode[_LENGTH] = 0
            count += 1
    counts[_TICKS], counts[_ENDED] = counts[_TICKS] + 1, count
    return 0
