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
def policy_loss(
    net: Network,
    memory: Pointer,
    edges: Pointer,
    batch: tuple[Pointer, Pointer, Pointer, Pointer, Pointer],
    indices: Pointer,
    rows: int,
    share: float,
    objective: tuple[float, float, float],
    figures: Pointer,
) -> None:
    """Fills the last layers' `deltas`, and adds to `figures` and to the gradient of `log_std`."""
    masks, actions, old_log_probs, value_targets, advantages = batch
    clip, value_weight, entropy_weight = objective
    actor, critic = layer_of(net, net.depth - 1), layer_of(net, net.towers * net.depth - 1)
    continuous, entropy_slope = net.continuous, -entropy_weight * share
    log_std = at(memory, net.log_std)
    log_std_gradients = at(log_std, net.parameter_count)
    inverse_std = at(memory, net.scratch)
    probs = at(inverse_std, continuous)
    log_norm = 0.0
    for i in range(continuous):
        inverse_std[i] = math.exp(-log_std[i])
        log_norm += log_std[i] + _LOG_SQRT_TAU

    for row in range(rows):
        index = indices[row]
        outputs = at(memory, actor.values + row * actor.stride)
        deltas = at(memory, actor.deltas + row * actor.stride)
        action = at(actions, index * (continuous + net.branches))

        log_prob, entropy = -log_norm, log_norm + 0.5 * continuous
        for i in range(continuous):
            deltas[i] = (action[i] - outputs[i]) * inverse_std[i]
            log_prob -= 0.5 * deltas[i] * deltas[i]
        for branch in range(net.branches):
            start = edges[branch]
            branch_log_prob, branch_entropy = _categorical(
                at(outputs, continuous + start),
                at(masks, index * net.choices + start),
                edges[branch + 1] - start,
                int(action[continuous + branch]),
                at(probs, start),
                at(deltas, continuous + start),
            )
            log_prob += branch_log_prob
            entropy += branch_entropy

        log_ratio, advantage = log_prob - old_log_probs[index], advantages[index]
        capped = log_ratio > MAX_LOG_RATIO
        log_ratio = MAX_LOG_RATIO if capped else log_ratio
        ratio = math.exp(log_ratio)
        gain, clipped_gain = ratio * advantage, min(max(ratio, 1 - clip), 1 + clip) * advantage
        clipped = clipped_gain < gain
        slope = 0.0 if clipped or capped else -gain * share

        for i in range(continuous):
            log_std_gradients[i] += slope * (deltas[i] * deltas[i] - 1) + entropy_slope
            deltas[i] *= slope * inverse_std[i]
        for i in range(net.choices):
            deltas[continuous + i] = entropy_slope * deltas[continuous + i] - slope * probs[i]
        for branch in range(net.branches):
            deltas[continuous + edges[branch] + int(action[continuous + branch])] += slope

        value_offset = row * critic.stride + critic.outputs - 1
        value_error = memory[critic.values + value_offset] - value_targets[index]
        memory[critic.deltas + value_offset] = 2 * value_weight * share * value_error

        figures[POLICY_LOSS] -= share * (clipped_gain if clipped else gain)
        figures[VALUE_LOSS] += share * value_error * value_error
        figures[ENTROPY] += share * entropy
        figures[APPROXIMATE_KL] += share * (ratio - 1 - log_ratio)
        figures[CLIP_FRACTION] += share * (abs(ratio - 1) > clip)
