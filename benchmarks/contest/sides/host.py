"""Times `Bridge.cs` with Python embedded, on .NET. The first half of the rounds warms up."""

import json
import sys
from statistics import median

from bridge import build_host, host_round, start_host
from contest.sides.notes import Notes
from sparring_bridge.toolchain import find_dotnet


def main(actors, ticks, rounds):
    command = [find_dotnet().executable, build_host(), "embedded"]
    with start_host(command, actors, "compiled", ticks) as host:
        nanoseconds = median([host_round(host) for _ in range(rounds)][rounds // 2 :])
    Notes().tell(
        rate=1e9 * actors * ticks / nanoseconds, tick_microseconds=nanoseconds / ticks / 1e3
    )


if __name__ == "__main__":
    main(**json.loads(sys.argv[1]))
