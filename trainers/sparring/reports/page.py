"""The report: one page that needs no other file, no script and no network.

It is built as a tree of elements, so a name can only ever be text.
"""

import base64
import os
from collections.abc import Iterable, Sequence
from pathlib import Path
from statistics import fmean
from xml.etree.ElementTree import Element, tostring

import numpy as np

from sparring.names import printable
from sparring.reports.charts import Chart, Palette, draw_charts
from sparring.reports.groups import Group, by_game, differing, find_runs, group_runs
from sparring.reports.saved import SavedRun, spelt
from sparring.reports.statistics import estimate
from sparring.storage import write_atomically

_NOTHING = "–"
_STATES = {"steps": "finished", "target": "reached its target", "interrupt": "interrupted"}
_POLICY = "default-src 'none'; img-src data:; style-src 'unsafe-inline'"


def write_report(paths: Sequence[Path], out: Path) -> list[Path]:
    """Returns the page, and then the charts beside it."""
    groups, palette = group_runs(find_runs(paths)), Palette()
    results = _results(groups, palette)
    charts = draw_charts(groups, palette)
    games, runs = list(by_game(groups)), [run for group in groups for run in group.runs]
    title = ", ".join(games) if len(games) <= 3 else f"{len(games)} games"
    head = _tag(
        "head",
        _tag("meta", charset="utf-8"),
        _tag("meta", name="viewport", content="width=device-width, initial-scale=1"),
        _tag("meta", content=_POLICY, **{"http-equiv": "Content-Security-Policy"}),
        _tag("title", f"{title} · Sparring"),
        _tag("style", Path(__file__).with_suffix(".css").read_text(encoding="utf-8")),
    )
    size = f"{_counted(len(runs), 'run')} in {_counted(len(groups), 'group')}"
    banner = _tag("div", _tag("p", "Sparring report"), _tag("h1", title), _tag("p", size))
    main = _tag("main", *results, *_curves(charts), *_settings(groups, palette), *_runs(runs))
    page = _tag("html", head, _tag("body", _tag("header", banner), main), lang="en")
    text = f"<!doctype html>\n{tostring(page, 'unicode', method='html')}\n"
    files = {out: text.encode(errors="replace")}
    files |= {out.with_name(f"{out.stem}-{chart.name}.png"): chart.png for chart in charts}
    out.parent.mkdir(parents=True, exist_ok=True)
    for path, data in files.items():
        write_atomically(path, data)
    return list(files)


def _results(groups: Sequence[Group], palette: Palette) -> list[Element]:
    headings = "Game", "Group", "Runs", "Training return", "Best test", "Greedy return", "Steps/s"
    rows: list[list[str | Element]] = []
    for game, rivals in by_game(groups).items():
        for group in rivals:
            returns, tests, scores, speeds = zip(*map(_figures, group.runs), strict=True)
            trained, *others = map(_across, (returns, tests, scores, [_mean(speeds)]))
            lead = game if group is rivals[0] else "", _label(group, palette), str(len(group.runs))
            rows.append([*lead, trained or "no episodes yet", *others])
    note = (
        "Runs that differ only in their seed form a group. Each figure is the mean over its runs "
        "± a 95% confidence interval. The training return is that of the latest episodes."
    )
    return _section("Results", note, _table(headings, rows, numbers_from=2))


def _curves(charts: Sequence[Chart]) -> list[Element]:
    if not charts:
        return _section("Curves", "No run has written its first metrics yet.")
    cards = []
    for chart in charts:
        source = f"data:image/png;base64,{base64.b64encode(chart.png).decode()}"
        picture = _tag("img", src=source, alt=f"{chart.title}, by step")
        kind = "card wide" if chart.panels > 1 else "card"
        cards.append(_tag("figure", picture, kind=kind))
    note = (
        "A bold line is the mean over seeds, its band one standard deviation, a faint line one run."
    )
    return _section("Curves", note, _tag("div", *cards, kind="charts"))


def _settings(groups: Sequence[Group], palette: Palette) -> list[Element]:
    keys = differing(groups)
    shared = [[k, spelt(value)] for k, value in groups[0].settings.items() if k not in keys]
    summary = _tag("summary", f"{_counted(len(shared), 'setting')} in common")
    common = _tag("details", summary, _table(["Setting", "Value"], shared))
    if not keys:
        return _section("Settings", "The runs have the same settings, apart from seeds.", common)
    rows = [
        [key, *(spelt(group.settings.get(key, _NOTHING)) for group in groups)]
        for key in sorted(keys, key=lambda key: (key != "game", key != "algo"))
    ]
    table = _table(["Setting", *(_label(group, palette) for group in groups)], rows)
    note = "A dash marks a setting that the group does not use."
    return _section("Settings that differ", note, table, common)


def _runs(runs: Sequence[SavedRun]) -> list[Element]:
    parents = [run.path.parent for run in runs]
    root = Path(os.path.commonpath(parents)) if len({p.anchor for p in parents}) == 1 else None
    rows = []
    for run in runs:
        ending = result.ending if (result := run.result) else ""
        state = _STATES.get(ending, "stopped early") if ending else "unfinished"
        steps = sum(curves.steps[-1] for curves in run.curves.values())
        returned, *others = (_across([figure]) for figure in _figures(run))
        name = run.path.relative_to(root).as_posix() if root else str(run.path)
        seed = spelt(run.settings.get("seed", ""))
        rows.append([name, state, seed, f"{steps:,.0f}", returned or "no episodes yet", *others])
    headings = "Run", "State", "Seed", "Steps", "Training return", "Best test", "Greedy return"
    table = _table([*headings, "Steps/s"], rows, numbers_from=2)
    return _section("Runs", "An unfinished run may still be training.", table)


def _figures(run: SavedRun) -> tuple[float | None, ...]:
    """Training return, best test, greedy return and speed. Several behaviours are averaged."""
    latest, best, steps, seconds = [], [], 0.0, 0.0
    for curves in run.curves.values():
        returns, tests = curves["mean_return"], curves["test_return"]
        latest += returns[~np.isnan(returns)][-1:].tolist()
        best += np.sort(tests[~np.isnan(tests)])[-1:].tolist()
        steps, seconds = steps + curves.steps[-1], max(seconds, curves["seconds"][-1])
    result, score = run.result, run.score
    return (
        result.mean_return if result else _mean(latest),
        _mean(best),
        score.mean_return if score else None,
        steps / seconds if seconds else None,
    )


def _mean(values: Iterable[float | None]) -> float | None:
    known = [value for value in values if value is not None]
    return fmean(known) if known else None


def _across(values: Iterable[float | None]) -> str:
    if not (known := [value for value in values if value is not None]):
        return ""
    mean, _, margin = estimate(known)
    return _rounded(mean, 4) + ("" if margin is None else f" ± {_rounded(margin, 3)}")


def _rounded(value: float, digits: int) -> str:
    return f"{value:,.0f}" if abs(value) >= 10**digits - 1 else f"{value:,.{digits}g}"


def _counted(number: int, noun: str) -> str:
    return f"{number} {noun}{'' if number == 1 else 's'}"


def _label(group: Group, palette: Palette) -> Element:
    """Several behaviours have a colour each, so their group has none."""
    if any(len(run.curves) > 1 for run in group.runs):
        return _tag("span", group.label)
    swatch = _tag("span", kind="swatch", style=f"background: {palette[group.label][0]}")
    return _tag("span", swatch, _tag("span", group.label))


def _section(heading: str, note: str, *content: Element) -> list[Element]:
    return [_tag("h2", heading), _tag("p", note), *content]


def _table(
    headings: Sequence[str | Element],
    rows: Sequence[Sequence[str | Element]],
    numbers_from: int | None = None,
) -> Element:
    """A column that is empty throughout is left out."""
    shown = [place for place in range(len(headings)) if any(row[place] != "" for row in rows)]

    def line(name: str, cells: Sequence[str | Element]) -> Element:
        first = len(cells) if numbers_from is None else numbers_from
        kinds = {place: "number" if place >= first else "" for place in shown}
        return _tag("tr", *(_tag(name, cells[place], kind=kinds[place]) for place in shown))

    body = _tag("tbody", *(line("td", row) for row in rows))
    return _tag("div", _tag("table", _tag("thead", line("th", headings)), body), kind="card")


def _tag(name: str, /, *content: str | Element, kind: str = "", **attributes: str) -> Element:
    """Holds either one text or other elements. `kind` is its class."""
    element = Element(name, attributes | ({"class": kind} if kind else {}))
    for part in content:
        if isinstance(part, str):
            element.text = printable(part)
        else:
            element.append(part)
    return element
