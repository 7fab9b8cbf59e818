"""Reads runs back from disk, and compares them in figures, charts and a page."""
