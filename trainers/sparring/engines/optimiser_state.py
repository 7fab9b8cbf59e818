"""What both engines know about an optimiser's state."""

MOMENTS = {"sgd": (), "momentum_sgd": ("first",), "adam": ("first", "second")}
"""The prefixes in `Engine.optimiser_state`, by `Optimiser.kind`."""

NO_OPTIMISER = "This network has no optimiser. Give it to a trainer first."
