"""What the last layers mean: outputs, and the losses of `sparring.engines.seam` with their slopes.

`edges` is `Spec.branch_edges`. The loss routines take a chunk of a minibatch, and `share` is one
row's share of the whole minibatch.
"""

import math

from sparring.engines.compiled.compiling import routine
from sparring.engines.compiled.layout import Network, layer_of
from sparring.engines.compiled.simd import Pointer, at, store
from sparring.engines.compiled.target import LANES
from sparring.engines.seam import MAX_LOG_RATIO

_LOG_SQRT_TAU = 0.5 * math.log(math.tau)

POLICY_LOSS, VALUE_LOSS, ENTROPY, APPROXIMATE_KL, CLIP_FRACTION = range(1, 6)
"""Positions in `PolicyLosses`."""


@routine
def _dueling_shift(net: Network, values: Pointer, start: int, end: int) -> float:
    """What turns one branch's advantages into Q values."""
    total = 0.0
    for choice in range(start, end):
        total += values[choice]
    shift: float = values[net.choices] - total / (end - start)
    return shift


@routine
def write_outputs(
    net: Network, memory: Pointer, edges: Pointer, result: Pointer, rows: int
) -> None:
    written = 0
    for row in range(rows):
        for tower in range(net.towers):
            layer = layer_of(net, (tower + 1) * net.depth - 1)
            values = at(memory, layer.values + row * layer.stride)
            for branch in range(net.branches * net.dueling):
                shift = _dueling_shift(net, values, edges[branch], edges[branch + 1])
                for choice in range(edges[branch], edges[branch + 1]):
                    values[choice] += shift
            for column in range(layer.outputs - net.dueling):
                # Infinity becomes NaN, as it does in the activations.
                result[written] = values[column] + (values[column] - values[column])
                written += 1


@routine
def choices_fit(net: Network, edges: Pointer, actions: Pointer, rows: int) -> bool:
    for row in range(rows):
        choices = at(actions, row * (net.continuous + net.branches) + net.continuous)
        for branch in range(net.branches):
            if not 0 <= choices[branch] < edges[branch + 1] - edges[branch]:
                return False
    return True


@routine
def q_loss(
    net: Network,
    memory: Pointer,
    edges: Pointer,
    actions: Pointer,
    targets: Pointer,
    weights: Pointer,
    errors: Pointer,
    rows: int,
    share: float,
    huber: bool,
) -> float:
    """Fills `errors` and the last layer's `deltas`."""
    layer = layer_of(net, net.depth - 1)
    for i in range(0, rows * layer.stride, LANES):
        store(memory, layer.deltas + i, 0.0)
    loss = 0.0
    for row in range(rows):
        values = at(memory, layer.values + row * layer.stride)
        deltas = at(memory, layer.deltas + row * layer.stride)
        choices = at(actions, row * net.branches)
        total = 0.0
        for branch in range(net.branches):
            total += values[edges[branch] + int(choices[branch])]
            if net.dueling:
                total += _dueling_shift(net, values, edges[branch], edges[branch + 1])
        error = total / net.branches - targets[row]
        error += error - error
        errors[row] = error

        if not huber:
            distance, slope = error * error, 2 * error
        elif abs(error) > 1:
            distance, slope = abs(error) - 0.5, math.copysign(1.0, error)
        else:
            distance, slope = 0.5 * error * error, error
        loss += share * weights[row] * distance
        slope *= share * weights[row] / net.branches

        for branch in range(net.branches):
            start, end = edges[branch], edges[branch + 1]
            if net.dueling:
                deltas[net.choices] += slope
                for choice in range(start, end):
                    deltas[choice] = -slope / (end - start)
            deltas[start + int(choices[branch])] += slope
    return loss


@routine
def _categorical(
    logits: Pointer, allowed: Pointer, count: int, taken: int, probs: Pointer, slopes: Pointer
) -> tuple[float, float]:
    """One branch's log-probability and entropy. `slopes` gets the entropy's, by each logit."""
    highest = -math.inf
    for choice in range(count):
        if allowed[choice]:
            highest = max(highest, logits[choice])
    total = weighted = 0.0
    for choice in range(count):
        probs[choice] = slopes[choice] = 0.0
        if allowed[choice]:
            slopes[choice] = logits[choice] - highest
            probs[choice] = math.exp(slopes[choice])
            total += probs[choice]
            weighted += probs[choice] * slopes[choice]
    scale, log_total = 1 / total, math.log(total)
    log_prob = slopes[taken] - log_total if allowed[taken] else -math.inf
    for choice in range(count):
        probs[choice] *= scale
        slopes[choice] = probs[choice] * (weighted * scale - slopes[choice])
    return log_prob, log_total - weighted * scale


@routine
def _surrogate(
    log_ratio: float, advantage: float, clip: float, share: float, figures: Pointer
) -> float:
    """Adds one ratio's clipped loss to `figures`, and gives its slope by the log-probability."""
    capped = log_ratio > MAX_LOG_RATIO
    log_ratio = MAX_LOG_RATIO if capped else log_ratio
    ratio = math.exp(log_ratio)
    gain, clipped_gain = ratio * advantage, min(max(ratio, 1 - clip), 1 + clip) * advantage
    clipped = clipped_gain < gain
    figures[POLICY_LOSS] -= share * (clipped_gain if clipped else gain)
    figures[APPROXIMATE_KL] += share * (ratio - 1 - log_ratio)
    figures[CLIP_FRACTION] += share * (abs(ratio - 1) > clip)
    return 0.0 if clipped or capped else -gain * share


@routine
def policy_loss(
    net: Network,
    memory: Pointer,
    edges: Pointer,
    batch: tuple[Pointer, Pointer, Pointer, Pointer, Pointer],
    indices: Pointer,
    rows: int,
    share: float,
    objective: tuple[float, float, float, bool],
    figures: Pointer,
) -> None:
    """Fills the last layers' `deltas`, and adds to `figures` and to the gradient of `log_std`."""
    masks, actions, old_log_probs, value_targets, advantages = batch
    clip, value_weight, entropy_weight, per_action = objective
    actor, critic = layer_of(net, net.depth - 1), layer_of(net, net.towers * net.depth - 1)
    continuous, entropy_slope = net.continuous, -entropy_weight * share
    action_size = continuous + net.branches
    log_std = at(memory, net.log_std)
    log_std_gradients = at(log_std, net.parameter_count)
    inverse_std = at(memory, net.scratch)
    probs = at(inverse_std, continuous)
    slopes = at(probs, net.choices)
    gaussian_share, gaussian_entropy = 1 / max(1, continuous) if per_action else 1.0, 0.0
    for i in range(continuous):
        inverse_std[i] = math.exp(-log_std[i])
        gaussian_entropy += gaussian_share * (log_std[i] + _LOG_SQRT_TAU + 0.5)

    for row in range(rows):
        index = indices[row]
        outputs = at(memory, actor.values + row * actor.stride)
        deltas = at(memory, actor.deltas + row * actor.stride)
        action, advantage = at(actions, index * action_size), float(advantages[index])

        joint_log_prob, entropy = 0.0, gaussian_entropy
        for i in range(action_size):
            if i < continuous:
                deltas[i] = (action[i] - outputs[i]) * inverse_std[i]
                log_prob = -0.5 * deltas[i] * deltas[i] - log_std[i] - _LOG_SQRT_TAU
            else:
                start, end = edges[i - continuous], edges[i - continuous + 1]
                log_prob, branch_entropy = _categorical(
                    at(outputs, continuous + start),
                    at(masks, index * net.choices + start),
                    end - start,
                    int(action[i]),
                    at(probs, start),
                    at(deltas, continuous + start),
                )
                entropy += branch_entropy
            joint_log_prob += log_prob
            if per_action:
                log_ratio = log_prob - old_log_probs[index * action_size + i]
                slopes[i] = _surrogate(log_ratio, advantage, clip, share / action_size, figures)
        if not per_action:
            log_ratio = joint_log_prob - old_log_probs[index]
            slope = _surrogate(log_ratio, advantage, clip, share, figures)
            for i in range(action_size):
                slopes[i] = slope

        for i in range(continuous):
            log_std_gradients[i] += slopes[i] * (deltas[i] * deltas[i] - 1)
            log_std_gradients[i] += gaussian_share * entropy_slope
            deltas[i] *= slopes[i] * inverse_std[i]
        for branch in range(net.branches):
            slope = slopes[continuous + branch]
            for i in range(edges[branch], edges[branch + 1]):
                deltas[continuous + i] = entropy_slope * deltas[continuous + i] - slope * probs[i]
            deltas[continuous + edges[branch] + int(action[continuous + branch])] += slope

        value_offset = row * critic.stride + critic.outputs - 1
        value_error = memory[critic.values + value_offset] - value_targets[index]
        memory[critic.deltas + value_offset] = 2 * value_weight * share * value_error

        figures[VALUE_LOSS] += share * value_error * value_error
        figures[ENTROPY] += share * entropy
