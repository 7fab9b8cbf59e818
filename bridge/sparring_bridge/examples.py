"""The bundled C# games, by the names that commands take. Cheap to import."""

from typing import NamedTuple

from sparring_bridge.toolchain import dotnet_available

__all__ = ["EXAMPLES", "Example", "dotnet_available"]


class Example(NamedTuple):
    type: str
    """The class, in the namespace Sparring.Examples and in a file of the same name."""
    game_args: dict[str, int]
    summary: str


EXAMPLES = {
    "pong": Example("Pong", {}, "Pong for two actors"),
    "pong-solo": Example("Pong", {"NumberOfActor": 1}, "Pong against a script"),
    "maze": Example("Maze", {}, "a 6x6 maze with four moves"),
    "pole": Example("Pole", {}, "a pole held up by a continuous torque"),
    "ball": Example("Ball", {}, "a ball on a plate that tilts two ways"),
}
