"""The parts of speed.py and scaling.py."""

from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
