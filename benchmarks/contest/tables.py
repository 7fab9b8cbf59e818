"""The results as Markdown."""

from collections.abc import Iterable, Iterator, Sequence
from statistics import median

from contest.results import Results
from contest.rivals import GAME, NAMES, OURS
from contest.rows import ROWS


def table(heading: Sequence[str], alignment: str, lines: Iterable[Sequence[str]]) -> str:
    """`alignment` has an l or an r for each column."""
    rule = ["--:" if side == "r" else "---" for side in alignment]
    return "".join(f"| {' | '.join(cells)} |\n" for cells in (heading, rule, *lines))


def markdown(results: Results, names: Sequence[str]) -> str:
    names = [name for name in names if name in results.rows]
    entries = [results.rows[name] for name in names]
    packages = {pair for found in entries for pair in found["versions"].items()}
    parts = [
        table(
            ["work", "Sparring", "beside", "its speed", "ratio (range)", "target"],
            "lrlrrl",
            (line for name in names for line in _comparisons(results, name)),
        ),
        table(
            ["work", "trainer", "start-up", "peak memory"],
            "llrr",
            (line for name in names for line in _costs(results, name)),
        ),
        f"Machine: {'; '.join(sorted({found['machine'] for found in entries}))}.\n"
        f"Versions: {', '.join(' '.join(pair) for pair in sorted(packages))}.\n",
    ]
    if any(found["quick"] for found in entries):
        parts.append("Some runs were --quick. Their figures mean nothing.\n")
    return "\n".join(parts)


def missed(results: Results, name: str, rival: str) -> bool:
    target, ratios = ROWS[name].targets[rival], results.ratios(name, rival)
    return bool(target and ratios and median(ratios) < target)


def _speed(results: Results, name: str, side: str) -> str:
    if failure := results.rows[name]["failures"].get(side):
        return failure
    if rate := results.typical(name, side, "rate"):
        return f"{rate:,.0f}/s" if rate >= 100 else f"{rate:.1f}/s"
    seconds = results.typical(name, side, "seconds")
    return f"{seconds:.2f} s" if seconds else "not run"


def _comparisons(results: Results, name: str) -> Iterator[list[str]]:
    row = ROWS[name]
    first = [row.title, _speed(results, name, OURS)]
    for rival, target in row.targets.items():
        show = _share if rival in (GAME, "no-self-play") else _times
        ratio = goal = ""
        if ratios := results.ratios(name, rival):
            ratio = f"{show(median(ratios))} ({show(min(ratios))} to {show(max(ratios))})"
        if target:
            goal = f"{target:.0%}" if show is _share else f"{target:g}×"
            goal += ", **missed**" * missed(results, name, rival)
        yield [*first, NAMES[rival], _speed(results, name, rival), ratio, goal]
        first = ["", ""]


def _share(ratio: float) -> str:
    return f"{ratio:.0%}" if ratio >= 0.1 else f"{ratio:.1%}"


def _times(ratio: float) -> str:
    return f"{ratio:.1f}×" if ratio >= 10 else f"{ratio:.2f}×"


def _costs(results: Results, name: str) -> Iterator[list[str]]:
    title = ROWS[name].title
    for side in ROWS[name].sides:
        start, peak = (results.typical(name, side, x) for x in ("startup_seconds", "peak_bytes"))
        if start and side != GAME:
            yield [title, NAMES[side], f"{start:.1f} s", f"{peak / 1e6:,.0f} MB" if peak else ""]
            title = ""
