"""The results as a picture: a panel for each row, since their scales differ."""

from pathlib import Path

from contest.results import Results
from contest.rows import NAMES, OURS, ROWS

_OURS_COLOUR, _PEER_COLOUR = "#0072b2", "#b4b9c0"


def draw_chart(results: Results, path: Path) -> bool:
    """False if there is nothing to draw."""
    from matplotlib.figure import Figure

    names = [name for name in ROWS if results.get(name, OURS)]
    if not names:
        return False
    lines = (len(names) + 1) // 2
    figure = Figure(figsize=(11, 1.9 * lines), layout="constrained")
    figure.get_layout_engine().set(h_pad=0.1, w_pad=0.15)
    for place, name in enumerate(names, 1):
        row, axes = ROWS[name], figure.add_subplot(lines, 2, place)
        sides = [OURS, *(peer for peer in row.peers if results.ratio(name, peer))]
        timed = row.kind == "solve"
        values = [results.rows[name][side]["seconds" if timed else "rate"] for side in sides]
        colours = [_OURS_COLOUR if side == OURS else _PEER_COLOUR for side in sides]
        bars = axes.barh([NAMES[side] for side in sides], values, 0.7, color=colours)
        axes.bar_label(bars, [f"{v:.1f} s" if timed else f"{v:,.0f}" for v in values], padding=4)
        unit = "seconds; shorter is better" if timed else "decisions a second"
        axes.set_title(row.title, loc="left", fontsize=11, fontweight="bold", pad=16)
        axes.text(0, 1.03, unit, transform=axes.transAxes, fontsize=9, color="#555555")
        axes.set(xlim=(0, 1.2 * max(values)), ylim=(3.5, -0.5), xticks=[])
        axes.tick_params(length=0)
        axes.spines[:].set_visible(False)
    path.parent.mkdir(parents=True, exist_ok=True)
    figure.savefig(path, dpi=110)
    return True
