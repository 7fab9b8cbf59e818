"""Serves the trainers to a C# program, inside its process or as its child."""

PROTOCOL = 2
"""Raised with every change to what C# sends or calls. `Message.Protocol` in C# must match."""
