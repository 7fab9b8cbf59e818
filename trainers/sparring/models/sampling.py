"""From a network's outputs to actions. Random numbers come from the caller, a row per actor."""

import math
from itertools import pairwise

import numpy as np

from sparring.contract import Bools, Doubles, Floats, Ints
from sparring.jit import jit

_LOG_ROOT_TWO_PI = 0.5 * math.log(2 * math.pi)


@jit
def _best_choice(scores: Floats, masks: Bools, row: int, start: int, stop: int, shift: int) -> int:
    """The first allowed choice with the top score. If a final state allows none, any will do."""
    best = -1
    for ignore_mask in (False, True):
        for choice in range(start, stop):
            allowed = ignore_mask or masks[row, choice]
            if allowed and (best < 0 or scores[row, shift + choice] > scores[row, shift + best]):
                best = choice
        if best >= 0:
            break
    return best


@jit
def _all_finite(values: Floats) -> bool:
    finite = True
    for value in values.ravel():
        finite &= math.isfinite(value)
    return finite


@jit
def sample_policy(
    outputs: Floats,
    log_std: Floats,
    masks: Bools,
    edges: Ints,
    normals: Doubles,
    uniforms: Doubles,
    value_shift: float,
    value_spread: float,
) -> tuple[Floats, Floats, bool]:
    """Actions; each one's log-probability and its state's value; and whether all is finite.

    With no rows of `normals` and `uniforms`, the actions are the likeliest ones.
    """
    rows, continuous, branches = len(outputs), len(log_std), len(edges) - 1
    actions = np.empty((rows, continuous + branches), np.float32)
    opinions = np.empty((rows, 2), np.float32)
    chances = np.empty(edges[-1], np.float64)
    for row in range(rows):
        log_prob = 0.0
        for column in range(continuous):
            normal = normals[row, column] if len(normals) else 0.0
            actions[row, column] = outputs[row, column] + math.exp(log_std[column]) * normal
            log_prob -= 0.5 * normal**2 + log_std[column] + _LOG_ROOT_TWO_PI
        for branch in range(branches):
            start, stop = edges[branch], edges[branch + 1]
            chosen = _best_choice(outputs, masks, row, start, stop, continuous)
            top, total = outputs[row, continuous + chosen], 0.0
            for choice in range(start, stop):
                logit = outputs[row, continuous + choice]
                chances[choice] = math.exp(logit - top) if masks[row, choice] else 0.0
                total += chances[choice]
            if len(uniforms):
                remaining = uniforms[row, branch] * total
                for choice in range(start, stop):
                    remaining -= chances[choice]
                    if remaining < 0:
                        chosen = choice
                        break
            actions[row, continuous + branch] = chosen - start
            log_prob += outputs[row, continuous + chosen] - top - np.log(total)
        opinions[row, 0] = log_prob
        opinions[row, 1] = outputs[row, -1] * value_spread + value_shift
    return actions, opinions, _all_finite(outputs) and _all_finite(actions)


def action_log_probs(
    outputs: Floats, log_std: Floats, masks: Bools, edges: Ints, actions: Floats
) -> Floats:
    """(rows, action_size): one for each continuous value and each branch."""
    continuous = len(log_std)
    normals = (actions[:, :continuous] - outputs[:, :continuous]) * np.exp(-log_std)
    columns = [-0.5 * normals**2 - log_std - _LOG_ROOT_TWO_PI]
    for column, (start, stop) in enumerate(pairwise(edges), continuous):
        logits = outputs[:, continuous + start : continuous + stop]
        logits = np.where(masks[:, start:stop], logits, -np.inf)
        logits -= logits.max(1, keepdims=True)
        taken = np.take_along_axis(logits, actions[:, column, None].astype(np.int64), 1)
        columns.append(taken - np.log(np.exp(logits).sum(1, keepdims=True)))
    return np.hstack(columns, dtype=np.float32)


@jit
def epsilon_greedy(
    q_values: Floats, masks: Bools, edges: Ints, epsilon: float, uniforms: Doubles
) -> tuple[Floats, bool]:
    """Actions, and whether all is finite. Each actor and branch explores by its own draw."""
    actions = np.empty((len(q_values), len(edges) - 1), np.float32)
    for row in range(len(q_values)):
        for branch in range(len(edges) - 1):
            start, stop = edges[branch], edges[branch + 1]
            chosen = _best_choice(q_values, masks, row, start, stop, 0)
            if epsilon > 0 and uniforms[row, branch] < epsilon:
                allowed = 0
                for choice in range(start, stop):
                    allowed += masks[row, choice]
                # A draw below epsilon is still uniform there, so it can pick the action too.
                skip = int(uniforms[row, branch] / epsilon * allowed)
                for choice in range(start, stop):
                    if masks[row, choice] and skip >= 0:
                        chosen, skip = choice, skip - 1
            actions[row, branch] = chosen - start
    return actions, _all_finite(q_values)


@jit
def best_values(judged: Floats, chooser: Floats, masks: Bools, edges: Ints) -> Floats:
    """What `judged` says of the allowed choices that `chooser` likes best, as a branch mean."""
    values = np.zeros(len(judged), np.float32)
    branches = len(edges) - 1
    for row in range(len(judged)):
        for branch in range(branches):
            best = _best_choice(chooser, masks, row, edges[branch], edges[branch + 1], 0)
            values[row] += judged[row, best] / branches
    return values


def factorised_noise(normals: Floats) -> Floats:
    """sign(x) sqrt|x|, from which a noisy layer builds its noise (Fortunato et al. 2018)."""
    noise: Floats = np.copysign(np.sqrt(np.abs(normals)), normals)
    return noise
