"""The attributes of a trainer that a message may read or change. There are no others."""

import math
from collections.abc import Callable, Mapping
from typing import Any, TypeAlias

import numpy as np

from sparring.checks import require_count, require_share
from sparring.errors import InputError
from sparring.models.learners import checked_learning_rate
from sparring_bridge.host.hosted import HostedTrainer
from sparring_bridge.host.messages import MessageError

_Check: TypeAlias = Callable[[str, Any], object]


def _amount(name: str, value: float) -> float:
    if not 0 <= value < math.inf:
        raise InputError(f"{name} must be a finite number from 0 up, not {value!r}.")
    return float(value)


def _switch(name: str, value: object) -> bool:
    return bool(value)


def _loss(name: str, value: str) -> str:
    if value not in ("huber", "squared"):
        raise InputError(f"{name} must be 'huber' or 'squared', not {value!r}.")
    return value


def _optional(check: _Check) -> _Check:
    return lambda name, value: None if value is None else check(name, value)


_SETTINGS: dict[str, _Check] = {
    "evaluating": _switch,
    "learning_rate": lambda name, value: checked_learning_rate(value),
    "max_grad_norm": _amount,
    "max_step_horizon": require_count,
    # PPO
    "clip_each_action": _switch,
    "clip_epsilon": _amount,
    "entropy_loss_weight": _amount,
    "normalize_advantages": _switch,
    "reward_discount_factor": require_share,
    "reward_gae_factor": require_share,
    "time_horizon": _optional(require_count),
    "value_loss_weight": _amount,
    # DQL
    "discount_factor": require_share,
    "double_q": _switch,
    "end_random_chance": require_share,
    "exponential_random_chance": _switch,
    "loss": _loss,
    "n_step": require_count,
    "noise_penalty": _amount,
    "normalize_rewards": _optional(_switch),
    "priority_correction": require_share,
    "random_chance_drop": _optional(require_share),
    "random_chance_drop_step_interval": lambda name, value: require_count(name, value, 0),
    "start_random_chance": require_share,
    "target_model_update_interval": require_count,
    # SAC
    "learn_temperature": _switch,
    "tau": require_share,
}
_READABLE = frozenset(
    (
        *_SETTINGS,
        "actionprobs_episode_history",
        "actions_episode_history",
        "current_random_chance",
        "data_count_stored",
        "game_end_episode_history",
        "last_action",
        "last_action_probs",
        "last_loss",
        "last_state",
        "last_value",
        "rewards_episode_history",
        "states_episode_history",
        "steps",
        "temperatures",
        "training_count",
        "values_episode_history",
    )
)


def read(hosted: HostedTrainer, name: str) -> tuple[object, ...]:
    """The value; or, of a mapping by actor, an array for each actor."""
    if name not in _READABLE:
        raise MessageError(f"The trainer has no attribute {name!r:.60} to read.")
    value = getattr(hosted.trainer, name)
    if isinstance(value, Mapping):
        return tuple(np.asarray(each, np.float32) for each in value.values())
    return (value,)


def write(hosted: HostedTrainer, name: str, value: object) -> None:
    if name not in _SETTINGS or not hasattr(hosted.trainer, name):
        raise MessageError(f"The trainer has no setting {name!r:.60}.")
    setattr(hosted.trainer, name, _SETTINGS[name](name, value))
