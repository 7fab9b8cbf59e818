"""Speed and memory of the `atari` preset on Pong, over a short run past a reduced warm-up.

    python benchmarks/atari.py [--warmup N] [--steps N]

Speeds are in CPU time. The replay has its full size, but pages cost memory only once written.
"""

import argparse
import resource
import sys
import tempfile
import time
from pathlib import Path

from sparring import Callback, train


class Clock(Callback):
    def __init__(self):
        self.seconds, self.peak_bytes = {}, {}

    def on_metrics(self, metrics):
        self.seconds[metrics.step] = time.process_time()
        unit = 1 if sys.platform == "darwin" else 1024
        self.peak_bytes[metrics.step] = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit

    def speed(self, first, last):
        return (last - first) / (self.seconds[last] - self.seconds[first])


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--warmup", type=int, default=10, help="in thousands of steps")
    parser.add_argument("--steps", type=int, default=13, help="in thousands, warm-up included")
    arguments = parser.parse_args()
    warmup, steps, clock = 1000 * arguments.warmup, 1000 * arguments.steps, Clock()
    with tempfile.TemporaryDirectory() as out:
        train(
            "ALE/Pong-v5",
            preset="atari",
            out=out,
            steps=steps,
            warmup=warmup,
            summary_every=1000,
            test_every=None,
            checkpoint_every=steps,
            callbacks=[clock],
            progress=False,
        )
        stored = sum(path.stat().st_size for path in Path(out).glob("checkpoints/rows/*"))
    growth = (clock.peak_bytes[warmup] - clock.peak_bytes[1000]) / (warmup - 1000)
    print(f"collecting only: {clock.speed(1000, warmup):,.0f} steps a CPU second")
    print(f"with updates:    {clock.speed(warmup + 1000, steps):,.0f} steps a CPU second")
    print(f"peak memory:     {clock.peak_bytes[steps] / 1e6:,.0f} MB at {steps:,} transitions")
    print(f"a transition:    {growth:,.0f} bytes of memory, {stored / steps:,.0f} in a checkpoint")


if __name__ == "__main__":
    main()
