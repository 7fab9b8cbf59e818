"""The objectives of `sparring.engines.seam`, for autograd to differentiate."""

import math

import torch
from torch import Tensor
from torch.nn import functional

from sparring.contract import Spec
from sparring.engines.seam import MAX_LOG_RATIO, PolicyObjective

_LOG_SQRT_TAU = 0.5 * math.log(math.tau)


def q_loss(
    spec: Spec, values: Tensor, actions: Tensor, targets: Tensor, weights: Tensor, huber: bool
) -> tuple[Tensor, Tensor]:
    """The loss without the noise penalty, and Q - target."""
    branches = values.split(list(spec.branches), dim=1)
    choices = actions.long().split(1, dim=1)
    taken = [branch.gather(1, choice) for branch, choice in zip(branches, choices, strict=True)]
    q = torch.cat(taken, dim=1).mean(1)
    distance = functional.huber_loss if huber else functional.mse_loss
    return (weights * distance(q, targets, reduction="none")).mean(), q.detach() - targets


def mean_sigma(weight_sigma: Tensor, bias_sigma: Tensor) -> Tensor:
    """D, the measure of noise that NROWAN penalises."""
    return torch.cat([weight_sigma.flatten(), bias_sigma]).abs().mean()


def log_probs_and_entropies(
    spec: Spec, outputs: Tensor, log_std: Tensor, masks: Tensor, actions: Tensor, per_action: bool
) -> tuple[Tensor, Tensor]:
    """Both are (rows,), but with `per_action` the log-probabilities are (rows, action_size)."""
    means, *branches, _ = outputs.split([spec.continuous, *spec.branches, 1], dim=1)
    deviations = (actions[:, : spec.continuous] - means) * torch.exp(-log_std)
    columns = [-0.5 * deviations.square() - log_std - _LOG_SQRT_TAU]
    entropies = (0.5 + _LOG_SQRT_TAU + log_std).sum().expand(len(outputs))
    if per_action and spec.continuous:
        entropies = entropies / spec.continuous
    for index, logits in enumerate(branches):
        blocked = ~masks[:, spec.branch_edges[index] : spec.branch_edges[index + 1]]
        logs = logits.masked_fill(blocked, -math.inf).log_softmax(1)
        choices = actions[:, spec.continuous + index, None].long()
        columns.append(logs.gather(1, choices))
        entropies = entropies - (logs.exp() * logs.masked_fill(blocked, 0)).sum(1)
    log_probs = torch.cat(columns, dim=1)
    return log_probs if per_action else log_probs.sum(1), entropies


def policy_losses(
    log_ratios: Tensor,
    entropies: Tensor,
    value_errors: Tensor,
    advantages: Tensor,
    objective: PolicyObjective,
) -> tuple[Tensor, Tensor]:
    """The loss, and the fields of `PolicyLosses`."""
    advantages = advantages[:, None]
    log_ratios = log_ratios.reshape(len(advantages), -1).clamp(max=MAX_LOG_RATIO)
    ratios = log_ratios.exp()
    clipped = ratios.clamp(1 - objective.clip, 1 + objective.clip)
    policy_loss = -torch.minimum(ratios * advantages, clipped * advantages).mean()
    value_loss = value_errors.square().mean()
    entropy = entropies.mean()
    loss = policy_loss + objective.value_weight * value_loss - objective.entropy_weight * entropy
    with torch.no_grad():
        approximate_kl = (log_ratios.expm1() - log_ratios).mean()
        clip_fraction = ((ratios - 1).abs() > objective.clip).float().mean()
        figures = [loss, policy_loss, value_loss, entropy, approximate_kl, clip_fraction]
        return loss, torch.stack(figures)
