"""Scores policies, on request and during training."""
