"""How well Sparring learns beside mlagents-learn and Stable-Baselines3, from the same settings.

    python benchmarks/learning.py [ROW ...]                   train our side again, and compare
    python benchmarks/learning.py --side sb3 [ROW ...]        record the seeds that a peer lacks
    python benchmarks/learning.py --report                    only print the table, and draw

LunarLander and Hopper need `pip install -e ".[benchmarks]"`. It fails if we are behind in any row.
"""

import argparse
import sys
from concurrent.futures import ThreadPoolExecutor, as_completed
from pathlib import Path

sys.path.append(str(Path(__file__).parents[1] / "tests"))

from contest import ROOT
from contest.environments import python_of, versions
from contest.rivals import OURS
from scores.report import BEHIND, draw_curves, table
from scores.results import Results
from scores.rows import ROWS, seeds_of
from scores.running import run_seed

RESULTS = ROOT / "benchmarks" / "results" / "learning"
SIDES = (OURS, "mlagents", "sb3")


def record(side: str, names: list[str], jobs: int) -> None:
    results, python = Results(RESULTS, side), python_of(side)
    installed = versions(side, python)
    if side == OURS:
        for name in names:
            results.forget(name)
    with ThreadPoolExecutor(jobs) as pool:
        running = {
            pool.submit(run_seed, name, side, python, seed): (name, seed)
            for name in names
            for seed in seeds_of(name)
            if side in (OURS, ROWS[name].peer) and str(seed) not in results.seeds(name)
        }
        try:
            for done in as_completed(running):
                (name, seed), found = running[done], done.result()
                results.add(name, seed, found, installed)
                print(f"{name}, seed {seed}: {found['score']}", file=sys.stderr, flush=True)
        finally:
            pool.shutdown(cancel_futures=True)


def main() -> int:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("rows", nargs="*", metavar="ROW", help=", ".join(ROWS))
    parser.add_argument("--side", choices=SIDES, default=OURS)
    parser.add_argument("--jobs", type=int, default=2)
    parser.add_argument("--report", action="store_true")
    options = parser.parse_args()
    if unknown := set(options.rows) - ROWS.keys():
        parser.error(f"there is no row {min(unknown)}")
    if not options.report:
        record(options.side, options.rows or list(ROWS), options.jobs)
    results = {side: Results(RESULTS, side) for side in SIDES}
    whole = [
        name
        for name, row in ROWS.items()
        if results[OURS].is_complete(name) and results[row.peer].is_complete(name)
    ]
    print(text := table(results, whole))
    if lacking := [name for name in ROWS if name not in whole]:
        print(f"\nOne side lacks seeds of: {', '.join(lacking)}.")
    else:
        draw_curves(results, whole, ROOT / "docs" / "images" / "learning.png")
    return int(BEHIND in text or bool(lacking))


if __name__ == "__main__":
    sys.exit(main())
