"""What a sweep leaves beside its runs: curves, a row for each run, and one for each combination."""

import csv
import io
from collections.abc import Iterable, Sequence
from itertools import groupby
from pathlib import Path
from typing import Any

import numpy as np

from sparring.evaluation.scoring import pooled
from sparring.names import csv_text, file_name
from sparring.reports.curves import Aligned
from sparring.reports.saved import SavedRun, spelt
from sparring.reports.statistics import estimate
from sparring.storage import write_atomically
from sparring.sweeps.plan import Entry

_SCORE_COLUMNS = ("mean_return", "std_return", "mean_length", "episodes")
_RUN_COLUMNS = (*_SCORE_COLUMNS, "training_return", "steps", "seconds", "folder", "error")
_SUMMARY_COLUMNS = ("runs", "mean", "ci95_low", "ci95_high", "median", "episode_std")
_CURVES = {"reward": "mean_return", "loss": "loss"}


def summarise(out: Path, keys: Sequence[str], entries: Sequence[Entry]) -> str:
    """Only finished runs count. Returns the table, as Markdown that also reads well as text."""
    run_rows, summary_rows, shown = [], [], []
    for combination, group in groupby(entries, lambda entry: entry.combination):
        members = list(group)
        values = [combination.values.get(key, "") for key in keys]
        run_rows += [[*values, each.seed, each.outcome.kind, *_run_cells(each)] for each in members]
        runs = {e.seed: SavedRun(e.job.path) for e in members if e.outcome.kind == "done"}
        _save_curves(out / combination.name, runs)
        metrics = _across_seeds(runs.values())
        summary_rows.append([*values, *metrics])
        count, *numbers = metrics
        mean, low, high, median, deviation = (f"{x:.5g}" if x is not None else "" for x in numbers)
        cells = f"{count}/{len(members)}", mean, low and f"{low} to {high}", median, deviation
        shown.append([*map(spelt, values), *cells])
    _save_csv(out / "runs.csv", [[*keys, "seed", "status", *_RUN_COLUMNS], *run_rows])
    _save_csv(out / "summary.csv", [[*keys, *_SUMMARY_COLUMNS], *summary_rows])
    return _table([[*keys, "runs", "mean", "95% interval", "median", "episode std"], *shown])


def _run_cells(entry: Entry) -> list[Any]:
    run, metrics = SavedRun(entry.job.path), [None] * (len(_RUN_COLUMNS) - 2)
    if entry.outcome.kind == "done" and (score := run.score) and (result := run.result):
        seconds = result.collecting_seconds + result.updating_seconds
        seconds += result.testing_seconds + result.saving_seconds
        played = [getattr(score, column) for column in _SCORE_COLUMNS]
        return [*played, result.mean_return, result.steps, round(seconds, 3), entry.job.name, ""]
    return [*metrics, entry.job.name, entry.outcome.message]


def _across_seeds(runs: Iterable[SavedRun]) -> list[Any]:
    scores = {str(run.path): score for run in runs if (score := run.score)}
    if not scores:
        return [0, *[None] * (len(_SUMMARY_COLUMNS) - 1)]
    mean, median, margin = estimate([score.mean_return for score in scores.values()])
    interval = (None, None) if margin is None else (mean - margin, mean + margin)
    return [len(scores), mean, *interval, median, pooled(scores).std_return]


def _save_curves(folder: Path, runs: dict[int, SavedRun]) -> None:
    for earlier in folder.glob("curves*.npz"):
        earlier.unlink()
    behaviors = {behavior for run in runs.values() for behavior in run.curves}
    for behavior in behaviors:
        curves = {
            seed: run.curves[behavior] for seed, run in runs.items() if behavior in run.curves
        }
        aligned = Aligned.of(list(curves.values()))
        arrays: dict[str, Any] = {"seeds": np.array(list(curves)), "steps": aligned.steps}
        for name, column in _CURVES.items():
            parts = aligned.spread(column)._asdict()
            arrays |= {f"{name}_{part}": values for part, values in parts.items()}
        data = io.BytesIO()
        np.savez(data, **arrays)
        suffix = f"-{file_name(behavior)}" if len(behaviors) > 1 else ""
        write_atomically(folder / f"curves{suffix}.npz", data.getvalue())


def _save_csv(path: Path, rows: Iterable[Sequence[Any]]) -> None:
    def cell(value: Any) -> Any:
        return value if value is None or type(value) in (int, float) else csv_text(spelt(value))

    text = io.StringIO()
    csv.writer(text).writerows(map(cell, row) for row in rows)
    write_atomically(path, text.getvalue().encode(errors="replace"))


def _table(rows: Sequence[Sequence[str]]) -> str:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    lines = [rows[0], ["-" * width for width in widths], *rows[1:]]
    return "\n".join(f"| {' | '.join(map(str.ljust, line, widths))} |" for line in lines)
