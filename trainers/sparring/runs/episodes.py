"""Returns and lengths of episodes, from a stream of outcomes."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from sparring.contract import Bools, Doubles, Floats, Ints, Outcomes, Seats
from sparring.errors import InputError
from sparring.jit import jit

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


@dataclass(frozen=True, slots=True)
class Finished:
    """Episodes that ended in one tick.

    `starts` has the tick of each one's first outcome, plus a fraction that breaks ties.
    """

    returns: Doubles
    lengths: Doubles
    starts: Doubles


class EpisodeTracker:
    """An episode is one actor's. With a metric it is one match, of all the actors in an arena."""

    def __init__(self, metric: RewardMetric | None, seats: Callable[[], Seats]) -> None:
        self._metric = metric
        self._seats = seats
        self.ticks = 0
        self._open: Doubles = np.zeros((1, 3))
        self._ended: Doubles = np.zeros((1, 4))
        self._matches: dict[int, list[Doubles]] = {}
        self.actor_returns: Doubles = np.zeros(0)
        """Of the actors whose episodes ended in the last tick that had any, whatever the metric."""

    @property
    def earliest_open(self) -> float:
        """The start of the oldest episode that has not been reported."""
        waiting = [row[_START] for rows in self._matches.values() for row in rows]
        return float(min([np.inf, *self._open[self._open[:, _LENGTH] > 0, _START], *waiting]))

    def running_returns(self, slots: Ints) -> Doubles:
        """So far, or in the end if the actor's last outcome ended its episode."""
        return self._open[:, _RETURN].take(slots)

    def add(self, outcomes: Outcomes) -> Finished | None:
        count = _accumulate(
            outcomes.slots,
            outcomes.rewards,
            outcomes.terminated,
            outcomes.truncated,
            self.ticks,
            self._open,
            self._ended,
        )
        if count < 0:
            more = int(outcomes.slots.max()) + 1 - len(self._open)
            self._open = np.pad(self._open, ((0, more), (0, 0)))
            self._ended = np.zeros((len(self._open), 4))
            return self.add(outcomes)
        self.ticks += 1
        return self._report(self._ended[:count].copy()) if count else None

    def cut(self, longer_than: int) -> Finished | None:
        """End the open episodes that began more than so many ticks ago."""
        old = self._open[:, _START] < self.ticks - longer_than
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
            for arena in self._seats().arenas[slots].tolist():
                self._matches.pop(arena, None)

    def _report(self, ended: Doubles) -> Finished | None:
        self.actor_returns = ended[:, _RETURN]
        if self._metric:
            ended = self._whole_matches(ended, self._metric)
        return Finished(*ended.T[:_SLOT]) if len(ended) else None

    def _whole_matches(self, ended: Doubles, metric: RewardMetric) -> Doubles:
        arenas = self._seats().arenas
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
        return np.array(scored)


@jit
def _accumulate(
    slots: Ints,
    rewards: Floats,
    terminated: Bools,
    truncated: Bools,
    tick: int,
    running: Doubles,
    ended: Doubles,
) -> int:
    """How many rows of `ended` it filled, or -1 if the tables are too small."""
    for slot in slots:
        if slot >= len(running):
            return -1
    count = 0
    for row, slot in enumerate(slots):
        if running[slot, _LENGTH] == 0:
            running[slot, _RETURN], running[slot, _START] = 0.0, tick + row / len(slots)
        running[slot, _RETURN] += rewards[row]
        running[slot, _LENGTH] += 1
        if terminated[row] or truncated[row]:
            for column in range(_SLOT):
                ended[count, column] = running[slot, column]
            ended[count, _SLOT] = slot
            running[slot, _LENGTH] = 0
            count += 1
    return count
