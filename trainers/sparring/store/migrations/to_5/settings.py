"""Format 4 to 5: a run gets the settings that came later, with the values that change nothing."""

from typing import Any

from sparring.state import State

_FOR_THE_RUN: dict[str, Any] = {"action_repeat": 1, "choose_model": False, "minutes": None}
_FOR_EACH_BEHAVIOR: dict[str, Any] = {"novelty": 0.0, "adapt_inputs": False}
_Q = {"typical_reward": "rms", "center_values": False, "advantage_learning": 0.0}
_PPO = {
    "final_gae_lambda": None,
    "adapt_learning_rate": False,
    "critic_size": None,
    "layer_norm": False,
    "noise_correlation": 0.0,
    "final_noise_correlation": None,
}
_BY_ALGORITHM: dict[str, dict[str, Any]] = {
    "ppo": _PPO,
    "poca": _PPO,
    "dqn": _Q | {"epsilon_hold": 1},
    "noisy-dqn": _Q,
    "nrowan": _Q,
    "sac": {
        "normalize_rewards": False,
        "target_entropy": -1.0,
        "pessimism": 1.0,
        "actor_every": 1,
        "restart_until": 0,
        "critic_blocks": 0,
        "atoms": 0,
        "noise_correlation": 0.0,
        "final_noise_correlation": None,
    },
}


def upgrade(kind: str, state: State) -> None:
    if kind == "checkpoint":
        add_later_settings(state["settings"])


def add_later_settings(settings: State) -> None:
    settings.update(_FOR_THE_RUN | settings)
    for section in (settings, *(settings.get("behaviors") or {}).values()):
        later = _FOR_EACH_BEHAVIOR | _BY_ALGORITHM.get(section.get("algo", "ppo"), {})
        section.update(later | section)
