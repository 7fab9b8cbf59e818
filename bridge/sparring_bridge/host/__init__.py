"""Serves the trainers to a C# program, inside its process or as its child."""

PROTOCOL = 1
"""Raised with every change to the messages. `Message.Protocol` in C# must match."""
