"""Sparring beside its peers: the table and the chart of docs/performance.md.

    python benchmarks/speed.py [ROW ...] [--sides SIDE ...] [--quick]

Run it on a quiet machine. Each result replaces the earlier one for that row and side only.
"""

import argparse
from pathlib import Path

from contest import ROOT
from contest.chart import draw_chart
from contest.environments import PEERS, InstallError, python_of
from contest.measuring import measure
from contest.processes import RunError
from contest.results import Results
from contest.rows import OURS, ROWS
from contest.tables import markdown


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    add = parser.add_argument
    add("rows", nargs="*", metavar="ROW", help=", ".join(ROWS))
    add("--sides", nargs="+", choices=[OURS, *PEERS], help="run only these")
    add("--quick", action="store_true", help="tiny runs that only prove that all works")
    add("--show", action="store_true", help="run nothing: print and draw the saved results")
    add("--out", type=Path, help="a folder for the results and the chart, instead of the manual's")
    arguments = parser.parse_args()
    if unknown := set(arguments.rows) - ROWS.keys():
        parser.error(f"there is no row {min(unknown)}; choose from {', '.join(ROWS)}")
    return arguments


def main() -> int:
    arguments = parse_arguments()
    out = arguments.out or (ROOT / "results" / "speed-quick" if arguments.quick else None)
    results = Results((out or ROOT / "benchmarks" / "results") / "speed.json")
    chart = (out or ROOT / "docs" / "images") / "speed.png"
    failed = False
    for name in () if arguments.show else arguments.rows or ROWS:
        row = ROWS[name]
        for side in (OURS, *row.peers):
            if arguments.sides and side not in arguments.sides:
                continue
            print(f"{name}, {side}: ", end="", flush=True)
            try:
                found = measure(row, side, python_of(side), arguments.quick)
                print(f"took {found['benchmark_seconds']:.0f} s")
            except (InstallError, RunError) as error:
                found, failed = {"failure": error.summary}, True
                print(f"{error.summary}\n{error}")
            results.put(name, side, found | {"quick": arguments.quick})
    print(f"\n{markdown(results)}\nResults: {results.path}")
    if draw_chart(results, chart):
        print(f"Chart: {chart}")
    return int(failed)


if __name__ == "__main__":
    raise SystemExit(main())
