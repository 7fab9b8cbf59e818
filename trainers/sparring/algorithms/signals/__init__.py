"""Rewards that networks give, beside the game's own."""
