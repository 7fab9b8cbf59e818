"""Who runs a row: Sparring, other trainers, and the yardsticks that Sparring is held to."""

from dataclasses import dataclass, field
from typing import Any

OURS, GAME = "sparring", "game"


@dataclass(frozen=True)
class Side:
    name: str
    program: str = OURS
    """Its module in `sides/`, after `with_`."""
    changes: dict[str, Any] = field(default_factory=dict)
    """To a row's settings."""
    commit: str | None = None
    """Of an earlier Sparring."""


SIDES = {
    OURS: Side("Sparring"),
    "sb3": Side("Stable-Baselines3", "sb3"),
    "sbx": Side("SBX", "sbx"),
    "tianshou": Side("Tianshou", "tianshou"),
    "rltools": Side("RLtools", "rltools"),
    "mlagents": Side("mlagents-learn", "mlagents"),
    "release": Side("commit 655600f", commit="655600f"),
    "torch": Side("our torch engine", changes={"engine": "torch"}),
    "one-thread": Side("one thread", changes={"threads": 1}),
    "no-self-play": Side("no self-play", changes={"self_play": False}),
    GAME: Side("the game alone", GAME),
}
NAMES = {key: side.name for key, side in SIDES.items()}
