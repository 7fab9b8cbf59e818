"""Actions that no policy chose."""

import numpy as np

from sparring.contract import Bools, Floats, Spec


def random_moves(spec: Spec, masks: Bools, rng: np.random.Generator) -> Floats:
    """Uniform over the allowed choices and within the bounds, in the game's units."""
    moves = np.empty((len(masks), spec.action_size), np.float32)
    if spec.continuous:
        moves[:, : spec.continuous] = rng.uniform(
            -spec.span, spec.span, (len(masks), spec.continuous)
        )
    scores, start = rng.random(masks.shape) + masks, 0
    for column, size in enumerate(spec.branches, spec.continuous):
        moves[:, column] = scores[:, start : start + size].argmax(1)
        start += size
    return spec.game_actions(moves)
