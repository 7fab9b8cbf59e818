"""Where transitions are collected and kept."""
