"""A training run: its settings, loop, folder and what is made from it."""
