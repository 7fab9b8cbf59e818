"""Serves the trainers to a C# program, inside its process or as its child."""

PROTOCOL = 1
"""Raising it would turn away every released library, so messages are only ever added.
`Message.Protocol` in C# must match."""
