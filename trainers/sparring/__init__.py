"""Sparring: reinforcement learning for games with many actors."""
