"""The extension that keeps a run's first episodes short, for the setting `restart_until`.

A body that falls in a game without early endings stays down for the rest of its episode. Early in
a run those rows would fill the replay, and the policy would learn to move on its head or its back.
"""

import logging
import math
from typing import Any

from sparring.algorithms.sac import SHORT_EPISODE, SACSettings
from sparring.run.extensions import Extension
from sparring.run.metric_rows import next_multiple
from sparring.settings.declarations import Settings

_log = logging.getLogger("sparring")


def last_restart(settings: Settings) -> int:
    """Returns the step after which the game is left alone. All its behaviors restart together."""
    sections: list[Any] = [settings, *settings.behaviors.values()]
    return max((each.restart_until for each in sections if each.uses(SACSettings)), default=0)


class EarlyRestarts(Extension):
    def on_start(self) -> None:
        self._restarted_at, self._until = self.loop.steps, last_restart(self.loop.settings)
        if self.loop.steps < self._until:
            _log.info(
                "Until step %s the game restarts after every %d decisions, so that a fall cannot "
                "last. These short episodes report no return.",
                f"{self._until:,}",
                SHORT_EPISODE,
            )

    def on_housekeeping(self) -> float:
        loop = self.loop
        actors = sum(len(loop.game.seats(name).teams) for name in loop.game.specs)
        period = SHORT_EPISODE * max(1, actors)
        due = next_multiple(self._restarted_at, period)
        if due > self._until:
            return math.inf
        if loop.steps < due:
            return due - loop.steps
        self._restarted_at = loop.steps
        loop.request_reset()
        return next_multiple(loop.steps, period) - loop.steps
