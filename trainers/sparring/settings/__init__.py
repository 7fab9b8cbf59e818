"""The settings of a run: their declarations, defaults, files and presets."""
