"""Writes a run's metrics as CSV and as TensorBoard events, and reads the CSV back."""

import csv
import io
import logging
import time
import uuid
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from sparring.names import csv_text, from_csv_text
from sparring.runs.callbacks import Metrics
from sparring.runs.episodes import Finished
from sparring.runs.extensions import Extension, LoopHandle
from sparring.runs.folder import RunFolder
from sparring.storage import write_atomically

TAGS = {
    "seconds": "Time/Seconds",
    "steps_per_second": "Time/Steps Per Second",
    "mean_return": "Environment/Cumulative Reward",
    "mean_length": "Environment/Episode Length",
    "test_return": "Test/Cumulative Reward",
    "loss": "Losses/Loss",
    "policy_loss": "Losses/Policy Loss",
    "value_loss": "Losses/Value Loss",
    "entropy": "Policy/Entropy",
    "approximate_kl": "Policy/Approximate KL",
    "clip_fraction": "Policy/Clip Fraction",
    "value_estimate": "Policy/Extrinsic Value Estimate",
    "learning_rate": "Policy/Learning Rate",
    "clip": "Policy/Epsilon",
    "entropy_weight": "Policy/Beta",
    "epsilon": "Policy/Random Chance",
    "sigma": "Policy/Sigma",
    "k": "Policy/Noise Penalty",
    "elo": "Self-play/ELO",
    "q1_loss": "Losses/Q1 Loss",
    "q2_loss": "Losses/Q2 Loss",
    "continuous_temperature": "Policy/Continuous Entropy Coeff",
    "discrete_temperature": "Policy/Discrete Entropy Coeff",
    "baseline_loss": "Losses/Baseline Loss",
    "cloning_loss": "Losses/Pretraining Loss",
}
"""Each metric's CSV column and TensorBoard tag. The tags are ML-Agents', where it has one."""

COLUMNS = ("step", "behavior", "episodes", *TAGS)
EPISODE_COLUMNS = ("step", "behavior", "seconds", "return", "length")

_log = logging.getLogger("sparring")


def read_rows(path: Path) -> list[dict[str, str]]:
    """The whole rows of one of our CSV files, which a kill may have cut short."""
    text = path.read_text(encoding="utf-8-sig", errors="replace") if path.exists() else ""
    rows = csv.DictReader(io.StringIO(text[: text.rfind("\n") + 1].replace("\0", "")))
    whole = [
        row for row in rows if (row.get("step") or "").isdecimal() and None not in row.values()
    ]
    return [row | {"behavior": from_csv_text(row.get("behavior", ""))} for row in whole]


class MetricsWriter(Extension):
    """A resumed run first drops the rows that came after its checkpoint."""

    def __init__(self, folder: RunFolder, log_episodes: bool) -> None:
        self._folder = folder
        self._metrics = _Table(folder.metrics, COLUMNS)
        self._episodes = _Table(folder.episodes, EPISODE_COLUMNS) if log_episodes else None
        self._events: dict[str, _EventFile] = {}

    def attach(self, loop: LoopHandle) -> None:
        self._loop = loop

    def on_start(self) -> None:
        self._resumed_at = {name: learner.steps for name, learner in self._loop.learners.items()}
        for table in filter(None, (self._metrics, self._episodes)):
            table.rewind(lambda row: int(row["step"]) <= self._resumed_at.get(row["behavior"], 0))

    def on_episodes(self, behavior: str, finished: Finished) -> None:
        if self._episodes:
            lead = self._loop.learners[behavior].steps, behavior, round(self._loop.seconds, 3)
            pairs = zip(finished.returns.tolist(), finished.lengths.tolist(), strict=True)
            self._episodes.waiting += [(*lead, total, int(length)) for total, length in pairs]

    def on_metrics(self, metrics: Metrics) -> None:
        name, values = metrics.behavior, metrics.figures
        cells = [f"{values[column]:.8g}" if column in values else "" for column in TAGS]
        self._metrics.waiting.append((metrics.step, name, metrics.episodes, *cells))
        if name not in self._events:
            first_step = self._resumed_at.get(name, 0) + 1
            self._events[name] = _EventFile(self._folder.behavior(name), first_step)
        self._events[name].write(metrics.step, {TAGS.get(k, k): v for k, v in values.items()})
        self._flush()

    def on_checkpoint(self, last: bool) -> None:
        self._flush()

    def close(self) -> None:
        for events in self._events.values():
            events.close()

    def _flush(self) -> None:
        for table in filter(None, (self._metrics, self._episodes)):
            table.flush()


class _Table:
    def __init__(self, path: Path, columns: Sequence[str]) -> None:
        self._path = path
        self._columns = columns
        self._warned = False
        self.waiting: list[Sequence[Any]] = []

    def rewind(self, keep: Callable[[dict[str, str]], bool]) -> None:
        kept = filter(keep, read_rows(self._path))
        rows = ([row.get(column, "") for column in self._columns] for row in kept)
        write_atomically(self._path, _as_csv([self._columns, *rows]))

    def flush(self) -> None:
        try:
            with self._path.open("ab") as file:
                file.write(_as_csv(self.waiting))
            self.waiting.clear()
        except PermissionError:  # Excel locks a file that it shows.
            if not self._warned:
                _log.warning("%s is locked. Its rows will wait until it is free.", self._path)
            self._warned = True


def _as_csv(rows: Iterable[Sequence[Any]]) -> bytes:
    text = io.StringIO()
    csv.writer(text).writerows((step, csv_text(name), *rest) for step, name, *rest in rows)
    return text.getvalue().encode(errors="replace")


class _EventFile:
    def __init__(self, folder: Path, first_step: int) -> None:
        from tensorboard.compat.proto.event_pb2 import Event, SessionLog
        from tensorboard.summary.writer.record_writer import RecordWriter

        folder.mkdir(exist_ok=True)
        name = f"events.out.tfevents.{time.time():.6f}.{uuid.uuid4().hex[:8]}.sparring"
        self._event = Event
        self._writer = RecordWriter((folder / name).open("wb"))
        self._append(file_version="brain.Event:2")
        # TensorBoard forgets what earlier files say from this step on.
        self._append(step=first_step, session_log={"status": SessionLog.START})

    def write(self, step: int, values: Mapping[str, float]) -> None:
        scalars = [{"tag": tag, "simple_value": value} for tag, value in values.items()]
        self._append(step=step, summary={"value": scalars})
        self._writer.flush()

    def close(self) -> None:
        self._writer.close()

    def _append(self, **fields: Any) -> None:
        self._writer.write(self._event(wall_time=time.time(), **fields).SerializeToString())
