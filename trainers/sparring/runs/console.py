"""What a person sees while a run trains: a bar on a terminal, plain lines anywhere else."""

import logging
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import timedelta
from statistics import fmean
from typing import TYPE_CHECKING, Any

from numba.core import event

from sparring.runs.callbacks import Extension, Result
from sparring.runs.folder import RunFolder
from sparring.runs.messages import say
from sparring.runs.names import printable

if TYPE_CHECKING:
    from rich.progress import Progress

    from sparring.runs.loop import Loop

_LINE_SECONDS = 5.0
_ENDLESS = 2**60

_log = logging.getLogger("sparring")


class Console(Extension):
    def __init__(self, folder: RunFolder) -> None:
        self._folder = folder
        self._bar: Progress | None = None

    def attach(self, loop: "Loop") -> None:
        self._loop = loop

    def on_start(self) -> None:
        loop, settings = self._loop, self._loop.settings
        preset = f", with the preset '{settings.preset}'" if settings.preset else ""
        verb = f"Resuming at step {loop.steps:,} on" if loop.steps else "Training on"
        say(f"{verb} {settings.game}{preset}. The run is in {self._folder.path}")
        self._mark = self._earlier_mark = (loop.steps, loop.seconds)
        self._line_due = loop.seconds + 1
        if sys.stdout is not None and sys.stdout.isatty():
            from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn

            status = TextColumn("{task.description}", markup=False)
            columns = BarColumn(16), TaskProgressColumn(), status
            self._bar = Progress(*columns, auto_refresh=False, redirect_stderr=sys.stderr.isatty())
            self._task = self._bar.add_task("")
            self._bar.start()

    def on_pulse(self) -> None:
        if self._bar or self._loop.seconds >= self._line_due:
            self._show()

    def on_end(self, result: Result) -> None:
        self._show()
        self.close()
        reasons = {
            "steps": "Finished",
            "target": "Reached the target score",
            "callback": "Stopped by a callback",
            "interrupt": "Interrupted, and saved,",
            "game closed": "The game closed. Saved",
        }
        phases = {
            "game": result.game_seconds,
            "acting": result.collecting_seconds - result.game_seconds,
            "updating": result.updating_seconds,
            "testing": result.testing_seconds,
            "saving": result.saving_seconds,
        }
        total = sum(phases.values())
        shares = ", ".join(f"{name} {part / total:.0%}" for name, part in phases.items() if part)
        best = (
            "" if result.best_return is None else f" The best test gave {result.best_return:.4g}."
        )
        say(
            f"{reasons[result.ending]} at step {result.steps:,}, in {total:.1f} s ({shares}).{best}"
        )
        if result.ending != "target" and result.ending != "steps":
            say("Go on with --resume.")

    def close(self) -> None:
        if self._bar:
            with suppress(OSError):
                self._bar.stop()
            self._bar = None

    def _show(self) -> None:
        loop = self._loop
        steps, now = loop.steps, loop.seconds
        if now - self._mark[1] >= _LINE_SECONDS:
            self._earlier_mark, self._mark = self._mark, (steps, now)
        speed = (steps - self._earlier_mark[0]) / max(now - self._earlier_mark[1], 1e-9)
        total = min(loop.settings.steps, sum(each.budget for each in loop.learners.values()))
        parts = [f"step {steps:,}", self._returns(), f"{speed:,.0f} steps/s"]
        if speed and steps < total < _ENDLESS and (total - steps) / speed < 1e9:
            parts.append(f"{timedelta(seconds=round((total - steps) / speed))} left")
        if self._bar:
            text = printable("  ".join(parts))
            with suppress(OSError):
                self._bar.update(self._task, description=text, completed=steps, total=total)
                self._bar.refresh()
        else:
            say("  ".join(parts))
            self._line_due = now + _LINE_SECONDS

    def _returns(self) -> str:
        learners = self._loop.learners
        means = [
            f"{f'{name} ' if len(learners) > 1 else ''}{fmean(each.recent_returns):.4g}"
            for name, each in learners.items()
            if each.recent_returns
        ]
        lengths = [fmean(each.recent_lengths) for each in learners.values() if each.recent_lengths]
        if not means:
            return "no episodes yet"
        return f"return {', '.join(means)}  length {fmean(lengths):.0f}"


@contextmanager
def compiling_announced() -> Iterator[None]:
    """Say why the first run on a machine pauses."""

    class Announcer(event.Listener):  # type: ignore[misc]
        said = False

        def on_start(self, _: Any) -> None:
            if not self.said:
                _log.info("Compiling for this processor. This happens once, and takes a moment.")
            self.said = True

        def on_end(self, _: Any) -> None:
            pass

    with event.install_listener("numba:compile", Announcer()):
        yield
