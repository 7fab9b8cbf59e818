"""PPO's defaults, from the game's shape and the run's length. benchmarks/ablations.md has why."""

import math
from collections.abc import Collection
from typing import Any, TypeVar

from sparring.algorithms.settings import GameShape

Number = TypeVar("Number", int, float)

UPDATES_IN_A_RUN = 400
MIN_ROLLOUT, MIN_ROLLOUT_WITH_IMAGES, MAX_ROLLOUT = 512, 2048, 32_768
MINIBATCHES, MIN_BATCH, MAX_BATCH = 8, 128, 2048
MIN_EPOCHS, MAX_EPOCHS = 2, 8
STEPS_WITH_MAX_EPOCHS, COMPILED_STEPS_WITH_MAX_EPOCHS = 1_000_000, 250_000
"""A longer run gets fewer epochs. New decisions are cheaper in a C# game, so there sooner."""
MAX_COPIES, MAX_COMPILED_COPIES = 8, 256
MIN_EPISODES_PER_ACTOR = 20
MIN_TRAJECTORY = 32
"""The fewest decisions that each actor should make in one rollout."""
MIN_HORIZON, HORIZON_OF_EARLY_ENDINGS, MAX_HORIZON = 100, 200, 1000
STEPS_WITH_FULL_HORIZON, MIN_HORIZON_SHARE, MIN_SHORTENED_HORIZON = 200_000, 0.125, 25
"""With continuous actions, a shorter run looks less far ahead, down to these limits."""
MAX_STEERING_ACTIONS = 2
"""So few continuous actions usually steer. More move joints, where slow noise topples the body."""
MIN_TRAINING_SAMPLES = 1_000_000
"""With grids or entities, a short run gets more epochs, to train on this many samples in all."""
LONG_ROLLOUT, MIN_STEPS_WITH_LONG_ROLLOUTS = 4096, 200_000
"""With entities and no self-play, a run of at least this many steps gets the longer rollout."""
MAX_STEPS_WITH_SMALL_BATCHES = 2_000_000
"""On a grid, a longer run keeps the batch of self-play."""

_VECTORS: dict[str, Any] = {
    "activation": "relu",
    "layer_norm": True,
    "critic_size": 128,
    "learning_rate": 2e-3,
    "final_learning_rate": 0.0,
    "target_kl": 0.05,
    "adapt_learning_rate": True,
    "final_gae_lambda": 0.75,
    "entropy_weight": 0.01,
    "final_entropy_weight": 0.0,
}
_IMAGES: dict[str, Any] = {"shared_critic": True, "critic_size": None}
_WITHOUT_SCHEDULES: dict[str, Any] = {
    "final_learning_rate": None,
    "final_gae_lambda": None,
    "final_entropy_weight": None,
    "noise_correlation": 0.0,
    "final_noise_correlation": None,
}
_SELF_PLAY: dict[str, Any] = {
    "hidden_size": 128,
    "activation": "relu",
    "learning_rate": 2e-3,
    "final_learning_rate": 0.0,
    "batch_size": 256,
    "epochs": 4,
    "entropy_weight": 0.02,
    "gae_lambda": 0.8,
}
_ENTITIES: dict[str, Any] = {
    "steps": 1_000_000,
    "num_envs": 64,
    "activation": "relu",
    "shared_critic": True,
    "learning_rate": 2e-3,
    "final_learning_rate": 0.0,
    "batch_size": 256,
}
_GRID = _ENTITIES | {
    "steps": 500_000,
    "num_layers": 1,
    "hidden_size": 64,
    "gamma": 0.95,
    "entropy_weight": 0.02,
}
_BOARD_GAME = _GRID | {
    "steps": 3_000_000,
    "num_envs": 128,
    "hidden_size": 32,
    "learning_rate": 6e-3,
    "batch_size": 128,
    "gamma": 0.9,
    # One-step advantages, because later rewards mostly add the opponent's randomness.
    "gae_lambda": 0.0,
    "entropy_weight": 0.08,
    "play_against_latest_model_ratio": 0.7,
    "erratic_opponents": 0.0,
    "swap_steps": 4000,
    "random_opening": 8,
}

_GO_TOGETHER: dict[str, dict[str, Any]] = {
    "hidden_size": {"critic_size": None},
    "num_layers": {"critic_size": None},
    "shared_critic": {"critic_size": None},
    "activation": {"layer_norm": False},
    "network": {"critic_size": None, "layer_norm": False},
    "learning_rate": {"target_kl": None, "adapt_learning_rate": False},
    "gae_lambda": {"final_gae_lambda": None},
    "entropy_weight": {"final_entropy_weight": None},
    "noise_correlation": {"final_noise_correlation": None},
}
"""By setting, the values that make a user's choice of it hold exactly as it is written."""


def for_game(shape: GameShape, self_play: bool) -> dict[str, Any]:
    if shape.grid or shape.entities:
        return _for_grid_or_entities(shape, self_play)
    copies = _copies(shape)
    sizes = {"num_envs": copies, "epochs": _epochs(shape)} | _sizes(shape, copies)
    if self_play:
        return _SELF_PLAY | sizes | {"epochs": min(sizes["epochs"], _SELF_PLAY["epochs"])}
    defaults = _VECTORS | sizes | _credit(shape) | _noise(shape) | (_IMAGES if shape.images else {})
    return defaults | (_WITHOUT_SCHEDULES if shape.is_short else {})


def concessions(settings: Any, given: Collection[str], shape: GameShape) -> dict[str, Any]:
    values = {} if shape.grid or shape.entities else _for_vectors(settings, given, shape)
    for key, companions in _GO_TOGETHER.items():
        if key in given:
            values |= companions
    return {key: value for key, value in values.items() if key not in given}


def _for_vectors(settings: Any, given: Collection[str], shape: GameShape) -> dict[str, Any]:
    values: dict[str, Any] = {}
    if "learning_rate" in given and not settings.self_play:
        values["final_learning_rate"] = None
    if "gail" in given and not settings.self_play:  # A quicker policy outruns the discriminator.
        values |= {"activation": "tanh", "layer_norm": False}
    if "buffer_size" in given or "collect_episodes" in given:
        values["batch_size"] = _batch_size(settings.buffer_size)
        values["num_envs"] = _copies(shape, settings.buffer_size)
    elif "num_envs" in given:
        values |= _sizes(shape, getattr(settings, "num_envs", 1))
    return values


def _for_grid_or_entities(shape: GameShape, self_play: bool) -> dict[str, Any]:
    takes_turns = shape.turns and self_play
    own = _ENTITIES if not shape.grid else _BOARD_GAME if takes_turns else _GRID
    steps = shape.steps or int(own["steps"])
    epochs = _within(math.ceil(MIN_TRAINING_SAMPLES / steps), 1 if takes_turns else MIN_EPOCHS, 10)
    own = own | {"epochs": epochs}
    return _SELF_PLAY | own if self_play else own | _without_rivals(shape, steps)


def _without_rivals(shape: GameShape, steps: int) -> dict[str, Any]:
    """Lambda is low, since a critic that shares an encoder soon beats the rewards as a guide."""
    values: dict[str, Any] = {"learning_rate": 5e-3}
    if shape.grid:
        batch = {"batch_size": MIN_BATCH} if steps <= MAX_STEPS_WITH_SMALL_BATCHES else {}
        return values | batch | {"gae_lambda": 0.5}
    if not shape.is_short:
        values |= _noise(shape) | {"final_entropy_weight": 0.0}
    if steps >= MIN_STEPS_WITH_LONG_ROLLOUTS:
        values["buffer_size"] = LONG_ROLLOUT
    return values | {"gae_lambda": 0.7, "gamma": 0.97, "entropy_weight": 0.01}


def _horizon(shape: GameShape) -> int:
    """Returns the decisions to look ahead: the time limit, or less if episodes end long before.

    A player that can fall and looks very far ahead learns to stand still.
    """
    played = shape.episode_length and max(2 * shape.episode_length, HORIZON_OF_EARLY_ENDINGS)
    known = [each for each in (shape.horizon, played) if each]
    return _within(min(known, default=0), MIN_HORIZON, MAX_HORIZON)


def _credit(shape: GameShape) -> dict[str, float]:
    """Returns gamma and the first lambda, which is high while the critic cannot be trusted.

    Lambda is lower with many continuous actions, since each of them adds noise to later rewards.
    A short run has too few samples to average that noise out, so its horizon is shorter too.
    """
    horizon: float = _horizon(shape)
    if shape.continuous and shape.steps:
        share = _within(shape.steps / STEPS_WITH_FULL_HORIZON, MIN_HORIZON_SHARE, 1.0)
        horizon = max(MIN_SHORTENED_HORIZON, share * horizon)
    noise = 0.6 * max(MAX_STEERING_ACTIONS, shape.continuous) ** 3
    return {
        "gamma": round(1 - 1 / horizon, 4),
        "gae_lambda": round(_within(1 - noise / horizon, 0.9, 0.995), 3),
    }


def _noise(shape: GameShape) -> dict[str, Any]:
    """Each of many continuous actions gets less noise, or a body would learn to crawl."""
    if not shape.continuous:
        return {}
    std = round(_within(3 / shape.continuous, 0.4, 1.0), 2)
    noise = {"initial_std": std, "entropy_weight": 0.005}
    if shape.continuous > MAX_STEERING_ACTIONS:
        return noise
    correlation = 0.8 if shape.continuous == 1 else 0.5
    return noise | {"noise_correlation": correlation, "final_noise_correlation": 0.0}


def _rollout(shape: GameShape) -> int:
    wanted = _within(shape.steps / UPDATES_IN_A_RUN, MIN_ROLLOUT, MAX_ROLLOUT)
    return int(2 ** round(math.log2(wanted)))


def _trajectory(shape: GameShape) -> int:
    """Returns how many decisions of a rollout each actor should make."""
    return max(MIN_TRAJECTORY, _horizon(shape) // 4)


def _copies(shape: GameShape, rollout: int | None = None) -> int:
    if not (shape.actors and shape.episode_length) or shape.is_short:
        return 1
    actors = min(
        (rollout or _rollout(shape)) // _trajectory(shape),
        shape.steps // (MIN_EPISODES_PER_ACTOR * shape.episode_length),
    )
    limit = MAX_COMPILED_COPIES if shape.compiled else MAX_COPIES
    copies = _within(actors // shape.actors, 1, limit)
    return int(2 ** math.floor(math.log2(copies)))


def _sizes(shape: GameShape, copies: int) -> dict[str, int]:
    """Crowds and images get a longer rollout, if that leaves a tenth of the usual updates."""
    longest = 10 * shape.steps // UPDATES_IN_A_RUN
    rollout = max(_rollout(shape), min(copies * shape.actors * MIN_TRAJECTORY, longest))
    for_images = min(MIN_ROLLOUT_WITH_IMAGES, longest) if shape.images else 0
    return {"buffer_size": max(rollout, for_images), "batch_size": _batch_size(rollout)}


def _batch_size(rollout: int) -> int:
    return _within(rollout // MINIBATCHES, min(MIN_BATCH, max(1, rollout // 2)), MAX_BATCH)


def _epochs(shape: GameShape) -> int:
    limit = COMPILED_STEPS_WITH_MAX_EPOCHS if shape.compiled else STEPS_WITH_MAX_EPOCHS
    epochs = round(MAX_EPOCHS * math.sqrt(limit / max(1, shape.steps)))
    return _within(epochs, MIN_EPOCHS, MAX_EPOCHS // 2 if shape.images else MAX_EPOCHS)


def _within(value: Number, lowest: Number, highest: Number) -> Number:
    return min(max(value, lowest), highest)
