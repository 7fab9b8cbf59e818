"""Actions that no policy chose."""

import numpy as np

from sparring.contract import Floats, Observations, Spec
from sparring.models.sampling import epsilon_greedy


def random_moves(spec: Spec, seen: Observations, rng: np.random.Generator) -> Floats:
    """Uniform over the allowed choices and within the bounds, before `Spec.game_actions`."""
    rows = len(seen.masks)
    moves = np.empty((rows, spec.action_size), np.float32)
    if spec.continuous:
        moves[:, : spec.continuous] = rng.uniform(-spec.span, spec.span, (rows, spec.continuous))
    if spec.branches:
        values = np.zeros((rows, spec.mask_size), np.float32)
        draws = rng.random((rows, len(spec.branches)))
        moves[:, spec.continuous :], _ = epsilon_greedy(
            values, seen.masks, spec.branch_edges, 1.0, draws
        )
    return moves
