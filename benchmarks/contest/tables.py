"""The results as Markdown."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from contest.results import Results
from contest.rows import NAMES, OURS, ROWS


def table(heading: Sequence[str], alignment: str, lines: Iterable[Sequence[str]]) -> str:
    """`alignment` has an l or an r for each column."""
    rule = ["--:" if side == "r" else "---" for side in alignment]
    return "".join(f"| {' | '.join(cells)} |\n" for cells in (heading, rule, *lines))


def markdown(results: Results) -> str:
    entries = [found for sides in results.rows.values() for found in sides.values()]
    packages = {pair for found in entries for pair in found.get("versions", {}).items()}
    parts = [
        table(
            ["work", "beside", "Sparring", "peer", "ratio", "target", "over the fastest peer"],
            "llrrrll",
            _summary(results),
        ),
        table(
            ["work", "trainer", "speed", "start-up", "decisions", "peak memory"],
            "llrrrr",
            _details(results),
        ),
        f"Machine: {'; '.join(sorted({found['machine'] for found in entries}))}.\n"
        f"Versions: {', '.join(' '.join(pair) for pair in sorted(packages))}.\n",
    ]
    if any(found["quick"] for found in entries):
        parts.append("Some runs were --quick. Their figures mean nothing.\n")
    return "\n".join(parts)


def _speed(found: dict[str, Any] | None) -> str:
    if found is None:
        return "not run"
    if "failure" in found:
        return found["failure"]
    return f"{found['rate']:,.0f}/s" if "rate" in found else f"{found['seconds']:.2f} s"


def _summary(results: Results) -> Iterator[list[str]]:
    for name, row in ROWS.items():
        if not (sides := results.rows.get(name)):
            continue
        peer = row.peers[0]
        ratios = {each: ratio for each in row.peers if (ratio := results.ratio(name, each))}
        target, lead = f"{row.target:g}×{' in less memory' * row.less_memory}", ""
        if peer in ratios:
            lighter = not row.less_memory or sides[OURS]["peak_bytes"] < sides[peer]["peak_bytes"]
            target += ": met" if ratios[peer] >= row.target and lighter else ": **missed**"
        if len(ratios) > 1:
            fastest = min(ratios, key=ratios.__getitem__)
            lead = f"{ratios[fastest]:.2f}× {NAMES[fastest]}"
        speeds = _speed(sides.get(OURS)), _speed(sides.get(peer))
        ratio_text = f"{ratios[peer]:.2f}×" if peer in ratios else ""
        yield [row.title, NAMES[peer], *speeds, ratio_text, target, lead]


def _details(results: Results) -> Iterator[list[str]]:
    for name, row in ROWS.items():
        title = row.title
        for side in (OURS, *row.peers) if name in results.rows else ():
            found = results.get(name, side) or {}
            yield [
                title,
                NAMES[side],
                _speed(results.rows[name].get(side)),
                f"{found['startup_seconds']:.1f} s" if "startup_seconds" in found else "",
                f"{found['steps']:,.0f}" if found else "",
                f"{found['peak_bytes'] / 1e6:,.0f} MB" if "peak_bytes" in found else "",
            ]
            title = ""
