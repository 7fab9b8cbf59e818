"""Settings that map a game's own names to values. Layers merge them name by name."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from sparring.errors import suggestion

MAPPINGS = ("game_args", "test_game_args", "environment_parameters")
UNSET = "__unset__"
"""The value that removes a name. A game may take None, or any ordinary word, as a value."""

_RIVALS = {"game_args": "environment_parameters", "environment_parameters": "game_args"}
"""Both set the game's arguments, so a name can be in only one."""


def alike(first: object, second: object) -> bool:
    """C# takes max_speed for MaxSpeed."""
    return str(first).replace("_", "").lower() == str(second).replace("_", "").lower()


def is_unset(value: object) -> bool:
    return isinstance(value, str) and value == UNSET


def without_unset(values: Mapping[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in values.items() if not is_unset(value)}


def merged_mappings(below: Mapping[str, Any], above: Mapping[str, Any]) -> dict[str, Any]:
    """Those of two layers' mappings that `above` changes. An empty one removes every name."""
    merged = {}
    for key in MAPPINGS:
        old, new = _mapping(below, key), _mapping(above, key)
        if new or (old and key not in above):
            rivals = without_unset(_mapping(above, _RIVALS.get(key, "")))
            taken = _replaced(old, {**new, **rivals})
            kept = {name: value for name, value in old.items() if name in new or name not in taken}
            merged[key] = without_unset(kept | dict(new))
    return merged


def surprises(layers: Sequence[Mapping[str, Any]]) -> Iterator[str]:
    """Where merging may not do what was meant."""
    for key in MAPPINGS:
        old: dict[str, Any] = {}
        for layer in layers:
            new = _mapping(layer, key)
            for name, replacement in _replaced(old, new).items():
                if name != replacement:
                    yield f"In {key}, {replacement} replaces {name}. If they differ, give both."
            for name, value in new.items():
                if is_unset(value) and layer is not layers[0] and not _replaced(old, {name: 0}):
                    yield f"{key} has no {name} to unset.{suggestion(name, old)}"
            old |= new


def _replaced(old: Mapping[str, Any], new: Mapping[str, Any]) -> dict[str, str]:
    """The old names that new ones stand for. Another spelling counts if the same one is absent."""
    respelt = {
        name: other for other in new if other not in old for name in old if alike(name, other)
    }
    return respelt | {name: name for name in old if name in new}


def _mapping(layer: Mapping[str, Any], key: str) -> Mapping[str, Any]:
    """Anything else is left for the settings' check to refuse."""
    return layer[key] if isinstance(layer.get(key), Mapping) else {}
