"""Stops bad numbers from a game before they reach a network or a statistic."""

import math
from typing import NoReturn

import numpy as np

from sparring.contract import Bools, Floats, Ints, Observations, Outcomes, Requests, Spec
from sparring.errors import GameError
from sparring.jit import jit


def screen_requests(requests: Requests, spec: Spec, step: int) -> None:
    seen = requests.observations
    row = _first_bad_request(seen.vectors, seen.masks, spec.branch_edges)
    if row >= 0:
        _explain(seen, row, spec, f"Actor {requests.slots[row]}, at step {step:,},")


def screen_outcomes(outcomes: Outcomes, spec: Spec, step: int) -> None:
    row = _first_bad_outcome(outcomes.observations.vectors, outcomes.rewards)
    if row >= 0:
        who = f"Actor {outcomes.slots[row]}, at step {step:,},"
        if not math.isfinite(outcomes.rewards[row]):
            raise GameError(f"{who} got a reward of {_spell(outcomes.rewards[row])}.")
        _explain(outcomes.observations, row, spec, who)


def _explain(seen: Observations, row: int, spec: Spec, who: str) -> NoReturn:
    for index in np.flatnonzero(~np.isfinite(seen.vectors[row])):
        value = _spell(seen.vectors[row, index])
        place = index % (spec.vector_size // spec.frames)
        raise GameError(f"{who} has {value} at index {place} of its observation.")
    branch = np.add.reduceat(seen.masks[row], spec.branch_edges[:-1]).argmin()
    raise GameError(f"{who} has every action of branch {branch} masked. Allow at least one.")


def _spell(value: float) -> str:
    return "NaN" if math.isnan(value) else "infinity" if value > 0 else "-infinity"


@jit
def _is_finite(vectors: Floats, row: int) -> bool:
    finite = True
    for column in range(vectors.shape[1]):
        finite &= abs(vectors[row, column]) < np.inf
    return finite


@jit
def _first_bad_request(vectors: Floats, masks: Bools, edges: Ints) -> int:
    for row in range(len(vectors)):
        if not _is_finite(vectors, row):
            return row
        for branch in range(len(edges) - 1):
            choice = edges[branch]
            while choice < edges[branch + 1] and not masks[row, choice]:
                choice += 1
            if choice == edges[branch + 1]:
                return row
    return -1


@jit
def _first_bad_outcome(vectors: Floats, rewards: Floats) -> int:
    for row in range(len(rewards)):
        if not (math.isfinite(rewards[row]) and _is_finite(vectors, row)):
            return row
    return -1
