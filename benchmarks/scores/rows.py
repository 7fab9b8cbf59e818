"""What is trained, with which settings, and for how long."""

from dataclasses import dataclass
from typing import Any


def seeds_of(name: str) -> range:
    """In these rows a score moves in large jumps, so five seeds cannot order the sides."""
    more = ("recall-memory", "rowers-poca", "acrobot-dqn", "lunarlander-dqn", "pendulum-sac")
    return range(20 if name in more else 5)


@dataclass(frozen=True)
class Row:
    game: str
    label: str
    peer: str
    steps: int
    """Short enough that neither side has reached the best score."""
    settings: dict[str, Any]
    """For Unity, a behavior's section of the config that both sides read. For Gymnasium, the
    peer's defaults in our words; what it has no setting for stays at our own default."""
    agents: int = 0


_HALLWAY = {"batch_size": 128, "buffer_size": 1024, "beta": 0.01}
_FASTER = _HALLWAY | {"learning_rate": 1e-3, "learning_rate_schedule": "constant"}
_UNITY_SETTINGS = {
    "defaults": {},
    "3DBall": {
        "hyperparameters": {"batch_size": 64, "buffer_size": 12_000, "beta": 1e-3, "lambd": 0.99},
        "network_settings": {"normalize": True},
        "time_horizon": 1000,
    },
    "Crawler": {
        "hyperparameters": {"batch_size": 2048, "buffer_size": 20_480},
        "network_settings": {"normalize": True, "hidden_units": 512, "num_layers": 3},
        "reward_signals": {"extrinsic": {"gamma": 0.995}},
        "time_horizon": 1000,
    },
    "SAC": {
        "trainer_type": "sac",
        "hyperparameters": {"batch_size": 64, "steps_per_update": 10.0, "init_entcoef": 0.5},
        "network_settings": {"normalize": True, "hidden_units": 64},
        "time_horizon": 1000,
    },
    "memory": {
        "hyperparameters": _HALLWAY,
        "network_settings": {"memory": {"memory_size": 128, "sequence_length": 16}},
    },
    "POCA": {"trainer_type": "poca", "hyperparameters": _FASTER},
    "curiosity": {
        "hyperparameters": _FASTER,
        "reward_signals": {"extrinsic": {}, "curiosity": {"strength": 0.1}},
    },
}
"""ML-Agents' defaults, and where its examples differ from them. SAC's are those for 3DBall."""

_AGENTS = {"ball": 12, "arm": 32, "miner": 32, "seeker": 32}
_AGENTS |= {"recall": 32, "rowers": 32, "lock": 32}
_UNITY_STEPS = {
    "ball": {"defaults": 70_000, "3DBall": 42_000, "Crawler": 70_000, "SAC": 25_000},
    "arm": {"defaults": 50_000, "3DBall": 30_000, "Crawler": 56_000},
    "miner": {"defaults": 50_000, "3DBall": 30_000, "Crawler": 56_000, "SAC": 25_000},
    "seeker": {"defaults": 50_000, "3DBall": 26_000, "Crawler": 56_000},
    "recall": {"memory": 12_000},
    "rowers": {"POCA": 12_000},
    "lock": {"curiosity": 25_000},
}

_SB3 = {"num_layers": 2, "hidden_size": 64, "normalize": False, "gamma": 0.99}
_SB3_SETTINGS = {
    "PPO": _SB3
    | {
        "algo": "ppo",
        "activation": "tanh",
        "learning_rate": 3e-4,
        "final_learning_rate": None,
        "adam_epsilon": 1e-5,
        "max_grad_norm": 0.5,
        "buffer_size": 2048,
        "batch_size": 64,
        "epochs": 10,
        "gae_lambda": 0.95,
        "initial_std": 1.0,
        "noise_correlation": 0.0,
        "num_envs": 1,
        "clip": 0.2,
        "value_weight": 0.5,
        "entropy_weight": 0.0,
    },
    "DQN": _SB3
    | {
        "algo": "dqn",
        "activation": "relu",
        "learning_rate": 1e-4,
        "final_learning_rate": None,
        "adam_epsilon": 1e-8,
        "max_grad_norm": 10.0,
        "buffer_size": 1_000_000,
        "batch_size": 32,
        "warmup": 100,
        "train_every": 4,
        "gradient_steps": 1,
        "target_update_every": 2500,
        "loss": "huber",
        "n_step": 1,
        "epsilon_start": 1.0,
        "epsilon_end": 0.05,
        "epsilon_steps": 10_000,
    },
    "SAC": _SB3
    | {
        "algo": "sac",
        "critic_blocks": 0,
        "atoms": 0,
        "normalize_rewards": False,
        "actor_every": 1,
        "restart_until": 0,
        "pessimism": 1.0,
        "target_entropy": -1.0,
        "noise_correlation": 0.0,
        "hidden_size": 256,
        "activation": "relu",
        "learning_rate": 3e-4,
        "final_learning_rate": None,
        "adam_epsilon": 1e-8,
        "max_grad_norm": 0.0,
        "buffer_size": 1_000_000,
        "batch_size": 256,
        "warmup": 100,
        "train_every": 1,
        "gradient_steps": 1,
        "n_step": 1,
        "tau": 0.005,
        "initial_temperature": 1.0,
    },
}
_GYMNASIUM_STEPS = {
    "PPO": {
        "CartPole-v1": 3 * 2048,
        "Acrobot-v1": 5 * 2048,
        "LunarLander-v3": 30 * 2048,
        "Pendulum-v1": 12 * 2048,
        "Hopper-v5": 15 * 2048,
    },
    # Its epsilon falls over a tenth of the run.
    "DQN": dict.fromkeys(("CartPole-v1", "Acrobot-v1", "LunarLander-v3"), 100_000),
    "SAC": {"Pendulum-v1": 3600},
}

ROWS = {
    f"{scene}-{label}".lower(): Row(
        scene, label, "mlagents", steps, _UNITY_SETTINGS[label], _AGENTS[scene]
    )
    for scene, budgets in _UNITY_STEPS.items()
    for label, steps in budgets.items()
} | {
    f"{game.partition('-')[0]}-{label}".lower(): Row(
        game, label, "sb3", steps, _SB3_SETTINGS[label]
    )
    for label, budgets in _GYMNASIUM_STEPS.items()
    for game, steps in budgets.items()
}
