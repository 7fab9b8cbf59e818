"""The workloads. Settings have Sparring's names, and each peer translates the same values."""

from dataclasses import dataclass, field
from typing import Any, Literal

from contest.rivals import GAME, OURS


@dataclass(frozen=True)
class Row:
    title: str
    kind: Literal["rate", "solve", "unity", "host"]
    targets: dict[str, float | None]
    """By rival, the least ratio of our speed to its."""
    settings: dict[str, Any]
    settled: int = 0
    """The decision at which the steady rate starts to count. The first updates come before it."""
    quick: dict[str, Any] = field(default_factory=dict)
    """What --quick changes: settings, and perhaps `settled`."""
    cores: int = 1
    shorter: dict[str, int] = field(default_factory=dict)
    """By rival, its steps, where ours would take it minutes."""

    @property
    def sides(self) -> list[str]:
        return [OURS, *self.targets]


_PLAIN = {"game": "CartPole-v1", "num_layers": 2, "normalize": False, "gamma": 0.99}
PPO = _PLAIN | {
    "algo": "ppo",
    "hidden_size": 64,
    "activation": "tanh",
    "normalize_values": False,
    "shared_critic": False,
    "learning_rate": 3e-4,
    "adam_epsilon": 1e-5,
    "max_grad_norm": 0.5,
    "gae_lambda": 0.95,
    "clip": 0.2,
    "value_weight": 0.5,
    "entropy_weight": 0.0,
}
DQN = _PLAIN | {
    "algo": "dqn",
    "num_envs": 1,
    "hidden_size": 128,
    "activation": "relu",
    "learning_rate": 1e-3,
    "adam_epsilon": 1e-8,
    "max_grad_norm": 10.0,
    "buffer_size": 50_000,
    "batch_size": 32,
    "warmup": 1000,
    "train_every": 1,
    "gradient_steps": 1,
    "target_update_every": 100,
    "loss": "huber",
    "double_q": False,
    "dueling": False,
    "center_values": False,
    "advantage_learning": 0.0,
    "n_step": 1,
    "epsilon_start": 1.0,
    "epsilon_end": 0.05,
    "epsilon_steps": 2000,
}
CROWD = PPO | {"num_envs": 64, "buffer_size": 4096, "batch_size": 1024, "epochs": 4}
_ZOO = PPO | {
    "steps": 100_000,
    "num_envs": 8,
    "buffer_size": 256,
    "batch_size": 256,
    "epochs": 20,
    "gamma": 0.98,
    "gae_lambda": 0.8,
    "learning_rate": 1e-3,
    "final_learning_rate": 0.0,
    "final_clip": 1e-3,
}
_PIXELS = DQN | {
    "game": "contest.sides.games:Chase",
    "frames": 4,
    "engine": "torch",
    "encoder": "nature_cnn",
    "num_layers": 1,
    "hidden_size": 512,
    "learning_rate": 2.5e-4,
    "gamma": 0.5,
    "buffer_size": 5000,
    "warmup": 5000,
    "train_every": 4,
    "epsilon_steps": 5000,
}
_SAC = _PLAIN | {
    "game": "Pendulum-v1",
    "algo": "sac",
    "num_envs": 1,
    "activation": "relu",
    "learning_rate": 1e-3,
    "adam_epsilon": 1e-7,
    "max_grad_norm": 0.0,
    "buffer_size": 10_000,
    "warmup": 300,
    "train_every": 1,
    "gradient_steps": 1,
    "n_step": 1,
    "tau": 0.005,
    "initial_temperature": 1.0,
    "final_learning_rate": None,
    "critic_blocks": 0,
    "atoms": 0,
    "normalize_rewards": False,
    "actor_every": 1,
    "restart_until": 0,
    "pessimism": 1.0,
    "target_entropy": -1.0,
    "noise_correlation": 0.0,
}
_PONG = CROWD | {"game": "pong", "num_envs": 128, "steps": 500 * 4096}
_OTHERS = {"sbx": None, "tianshou": None, GAME: None}


def ball_config(steps: int, buffer_size: int) -> dict[str, Any]:
    """The values of ML-Agents' 3DBall example, which has a `buffer_size` of 12,000."""
    behavior = {
        "trainer_type": "ppo",
        "hyperparameters": {
            "batch_size": 64,
            "buffer_size": buffer_size,
            "learning_rate": 3e-4,
            "beta": 1e-3,
            "epsilon": 0.2,
            "lambd": 0.99,
            "num_epoch": 3,
            "learning_rate_schedule": "linear",
        },
        "network_settings": {"normalize": True, "hidden_units": 128, "num_layers": 2},
        "reward_signals": {"extrinsic": {"gamma": 0.99, "strength": 1.0}},
        "max_steps": steps,
        "time_horizon": 1000,
        "summary_freq": buffer_size,
    }
    return {"behaviors": {"3DBall": behavior}}


def _unity(agents: int, targets: dict[str, float | None]) -> Row:
    # The trainers update at slightly different decisions, so timing starts and ends between two.
    return Row(
        f"Unity stand-in, {agents} agents",
        "unity",
        targets,
        {"agents": agents, "buffer_size": 12_000, "steps": 45_000},
        settled=21_000,
        quick={"buffer_size": 1024, "steps": 2560, "settled": 1536},
    )


def _feature(title: str, learning_row: str) -> Row:
    settings = {"learning_row": learning_row, "steps": 13_000}
    quick = {"steps": 3000, "settled": 1500}
    return Row(f"Unity stand-in, {title}", "unity", {"mlagents": 5}, settings, 2500, quick)


def _sac(width: int, batch: int, steps: int, target: float) -> Row:
    return Row(
        f"SAC, Pendulum, 2×{width}, batch {batch}",
        "rate",
        {"rltools": target, "sb3": None, GAME: None},
        _SAC | {"hidden_size": width, "batch_size": batch, "steps": steps},
        settled=500,
        quick={"steps": 600},
        shorter={"sb3": 1000},
    )


ROWS = {
    "sac-64": _sac(64, 100, 8000, 1.3),
    "sac-256": _sac(256, 256, 1500, 1),
    "ppo-1": Row(
        "PPO, 1 CartPole",
        "rate",
        {"sb3": 30} | _OTHERS,
        PPO | {"num_envs": 1, "buffer_size": 2048, "batch_size": 64, "epochs": 10, "steps": 20_480},
        settled=4096,
        quick={"buffer_size": 128, "steps": 384, "settled": 256},
    ),
    "ppo-8": Row(
        "PPO, 8 CartPoles",
        "rate",
        {"sb3": None} | _OTHERS | {GAME: 0.75},
        PPO | {"num_envs": 8, "buffer_size": 1024, "batch_size": 256, "epochs": 4, "steps": 61_440},
        settled=2048,
        quick={"steps": 3072},
    ),
    "dqn": Row(
        "DQN, CartPole, an update every step",
        "rate",
        {"sb3": 30} | _OTHERS,
        DQN | {"steps": 8000},
        settled=2000,
        quick={"warmup": 100, "steps": 300, "settled": 200},
    ),
    "solve": Row(
        "The whole command, until CartPole is solved",
        "solve",
        {"sb3": 5},
        _ZOO | {"test_every": 2048, "test_episodes": 10, "target_score": 475},
        quick={"test_every": 512, "target_score": 5},
    ),
    "pong": Row(
        "PPO, C# Pong, 256 actors, two cores",
        "rate",
        {"release": 1.7, "sb3": None, GAME: None},
        _PONG,
        settled=16_384,
        quick={"steps": 8 * 4096},
        cores=2,
        shorter={"sb3": 64 * 4096},
    ),
    "self-play": Row(
        "The same by self-play, both sides' decisions",
        "rate",
        {"no-self-play": 0.6, GAME: None},
        _PONG | {"self_play": True, "steps": 250 * 4096},
        settled=16_384,
        quick={"steps": 8 * 4096},
        cores=2,
    ),
    "threads": Row(
        "DQN, 2×512, batch 1,024, two threads",
        "rate",
        {"one-thread": 1.7},
        DQN | {"hidden_size": 512, "batch_size": 1024, "engine": "compiled", "steps": 1525},
        settled=1025,
        quick={"steps": 1030},
        cores=2,
    ),
    "minatar": Row(
        "DQN, MinAtar Breakout",
        "rate",
        {"torch": 3, GAME: None},
        {"game": "minatar.gym:BaseEnv", "preset": "minatar", "num_envs": 16}
        | {"warmup": 5000, "steps": 32_000},
        settled=8000,
        quick={"warmup": 500, "steps": 1600, "settled": 800},
    ),
    "grid": Row(
        "PPO, C# Snake on a 10×10 grid",
        "rate",
        {"torch": 3, GAME: None},
        {"game": "snake", "num_envs": 64, "buffer_size": 2048, "steps": 10 * 2048},
        settled=4096,
        quick={"steps": 3 * 2048},
    ),
    "pixels": Row(
        "DQN from pixels, torch engine",
        "rate",
        {"sb3": 1.2, GAME: None},
        _PIXELS | {"steps": 6000},
        settled=5200,
        quick={"warmup": 100, "steps": 140, "settled": 120},
    ),
    "unity-12": _unity(12, {"mlagents": 3.5, GAME: 0.8}),
    "unity-256": _unity(256, {"mlagents": 8, GAME: None}),
    "memory": _feature("memory", "recall-memory"),
    "poca": _feature("POCA", "rowers-poca"),
    "curiosity": _feature("curiosity", "lock-curiosity"),
    "host": Row(
        "A C# host's tick, embedded, 16 actors",
        "host",
        {"release": 2},
        {"actors": 16, "ticks": 50, "rounds": 6000},
        quick={"rounds": 4},
    ),
}
