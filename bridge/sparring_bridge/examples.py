"""The bundled C# games, by the names that commands take. Cheap to import."""

from typing import NamedTuple


class Example(NamedTuple):
    type: str
    """The class, in the namespace Sparring.Examples and in a file of the same name."""
    game_args: dict[str, int]


EXAMPLES = {
    "pong": Example("Pong", {}),
    "pong-solo": Example("Pong", {"NumberOfActor": 1}),
    "maze": Example("Maze", {}),
    "pole": Example("Pole", {}),
    "ball": Example("Ball", {}),
}
