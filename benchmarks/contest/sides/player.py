"""The tests' stand-in Unity player on its ball scene, noting when it is asked for each step."""

import shlex
import sys
from pathlib import Path

from contest.sides.notes import Notes

_MARK_EVERY = 500


def write_launcher(folder: Path, agents: int, delay: float) -> Path:
    """`delay` is seconds of added work in each step."""
    command = shlex.join([sys.executable, "-m", __name__, str(agents), str(delay)])
    path = folder / "Ball.x86_64"
    path.write_text(f'#!/bin/sh\ncd "$(dirname "$0")" && exec {command} "$@"\n', encoding="utf-8")
    path.chmod(0o755)
    return path


def main(agents: int, delay: float, words: list[str]) -> None:
    from support import unity_player

    if delay:
        from contest.sides.games import work_for

    notes = Notes(_MARK_EVERY)

    class TimedBall(unity_player.Ball):
        decisions = 0

        def step(self, actions):
            self.decisions += agents
            notes.reached(self.decisions)
            if delay:
                work_for(delay)
            return super().step(actions)

    unity_player.Ball = TimedBall
    unity_player.main(["--scene", "ball", "--agents", str(agents), *words])


if __name__ == "__main__":
    main(int(sys.argv[1]), float(sys.argv[2]), sys.argv[3:])
