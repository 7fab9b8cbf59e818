"""Named sets of settings, one YAML file each.

A file lists `entries`. Each has `settings`, and applies to the `games` (patterns) and `algos` that
it names, or to all. Later entries beat earlier ones.
"""

from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any

from sparring.errors import InputError, suggestion
from sparring.settings.config_file import read_config

_FILES = {path.stem: path for path in sorted(Path(__file__).parent.glob("*.yaml"))}


def preset_settings(name: str, game: str, algo: str | None, required: bool) -> dict[str, Any]:
    """With no `algo`, an entry may choose one. A preset that is `required` must suit the game."""
    if name not in _FILES:
        known = suggestion(name, _FILES) or f" There are: {', '.join(_FILES)}."
        raise InputError(f"There is no preset called '{name}'.{known}")
    entries = read_config(_FILES[name])["entries"]
    suitable = [e for e in entries if any(fnmatchcase(game, p) for p in e.get("games", "*"))]
    chosen = (entry["settings"]["algo"] for entry in suitable if "algo" in entry["settings"])
    algo = algo or next(chosen, "ppo")
    settings: dict[str, Any] = {}
    for entry in suitable:
        if algo in entry.get("algos", [algo]):
            settings |= entry["settings"]
    if required and not settings:
        covered = dict.fromkeys(pattern for entry in entries for pattern in entry.get("games", ()))
        raise InputError(
            f"The preset '{name}' has nothing for {algo} on {game}."
            + (f" Its games are: {', '.join(covered)}." if covered else "")
        )
    return settings
