"""Translates an ML-Agents config into Sparring's settings, and into the options of the game."""

import glob
import secrets
from collections.abc import Callable
from fractions import Fraction
from pathlib import Path
from typing import Any

from sparring.settings.declarations import UnitySettings
from sparring.settings.layers import Defaults, Translated
from sparring_unity.learn import schema
from sparring_unity.learn.flags import Flags
from sparring_unity.learn.schema import DQN, GAIL, PPO, SAC, Behavior, Config
from sparring_unity.options import EDITOR, UnityOptions
from sparring_unity.peers import require_player

_UNLIMITED_STEPS = 2**62
_FINAL_LEARNING_RATE, _FINAL_BETA, _FINAL_EPSILON = 1e-10, 1e-5, 0.1
"""The values that ML-Agents' linear schedules reach at `max_steps`."""
_UPDATES_PER_TARGET = 100

# The settings for which ML-Agents' configs have no key. Each is fixed here, so that a change to
# Sparring's own defaults never changes what such a config trains.
_FIXED = {
    "activation": "swish",
    "mlagents_encoders": True,
    "adapt_inputs": False,
    "optimizer": "adam",
    "adam_epsilon": 1e-8,
    "max_grad_norm": 0,
    "clip_rewards": False,
    "collect_episodes": None,
    "schedule_steps": None,
    "novelty": 0.0,
}
_FIXED_SELF_PLAY = {"elo_k_factor": 1, "rate_time_outs": False}
_FIXED_OPPONENTS = {"erratic_opponents": 0, "random_opening": 0}
_FIXED_ACTOR = {"clip_each_action": True, "initial_std": 1.0, "layer_norm": False}
_FIXED_STEP = {"target_kl": None, "adapt_learning_rate": False, "rollout_per_actor": 0}
_FIXED_NOISE = {"noise_correlation": 0.0, "final_noise_correlation": None}
_FIXED_CRITIC = {"value_weight": 0.5, "normalize_values": True, "critic_size": None}
_FIXED_CRITIC |= {"final_gae_lambda": None}
_FIXED_REPLAY = {"bootstrap_time_limits": True, "priority_exponent": 0.0}
_FIXED_Q = {"n_step": 5, "double_q": True, "dueling": True, "loss": "squared"}
_FIXED_Q_VALUES = {"typical_reward": "rms", "center_values": False, "advantage_learning": 0.0}
_FIXED_EPSILON = {"epsilon_schedule": "linear", "epsilon_drop": None, "epsilon_hold": 1}
_FIXED_SOFT_ACTOR = {"learn_temperature": True, "target_entropy": -1.0, "actor_every": 1}
_FIXED_SOFT_ACTOR |= {"restart_until": 0}
_FIXED_SOFT_CRITICS = {"critic_blocks": 0, "atoms": 0, "pessimism": 1.0, "normalize_rewards": False}
_FIXED_BY_TRAINER: dict[type, dict[str, Any]] = {
    PPO: _FIXED_ACTOR | _FIXED_NOISE | _FIXED_CRITIC | _FIXED_STEP,
    SAC: _FIXED_REPLAY | _FIXED_NOISE | _FIXED_SOFT_ACTOR | _FIXED_SOFT_CRITICS | {"n_step": 1},
    DQN: _FIXED_REPLAY | _FIXED_Q | _FIXED_Q_VALUES | _FIXED_EPSILON,
}


def game_of(config: Config) -> str:
    path = config.env_settings.env_path
    return EDITOR if path is None else str(require_player(path, "leave out --env"))


def unity_options(config: Config, flags: Flags) -> UnityOptions:
    """The Editor ignores a file's `base_port`, since mlagents-learn always writes 5005 there."""
    env, port_was_typed = config.env_settings, flags.gives("env_settings", "base_port")
    shared = {"num_envs", "num_areas", "timeout_wait", "max_lifetime_restarts"}
    return UnityOptions(
        base_port=env.base_port if env.env_path or port_was_typed else None,
        env_args=tuple(env.env_args or ()),
        unity_package=flags.unity_package,
        **env.model_dump(include=shared),
        **config.engine_settings.model_dump(),
    )


def seed_of(config: Config) -> int:
    seed = config.env_settings.seed
    return secrets.randbelow(10_000) if seed == -1 else seed


def settings_of(config: Config, game: str, options: UnityOptions) -> list[dict[str, Any]]:
    """Returns two layers: what a run fixes as it begins, and what the config sets at each start."""
    start, seed = config.checkpoint_settings, config.env_settings.seed

    def layer(translate: Callable[[Config, Behavior, str], dict[str, Any]]) -> dict[str, Any]:
        sections = {n: translate(config, config.of(n), n) for n in config.named_behaviors}
        return translate(config, config.fallback, "*") | {"behaviors": sections}

    behaviors = [*config.behaviors.values()] or [config.fallback]
    run = {
        "game": game,
        "out": str(start.folder),
        "steps": _UNLIMITED_STEPS,  # Each behavior has its own max_steps.
        "choose_model": False,  # ML-Agents' final model is its last.
        "checkpoint_every": None,  # One each minute. `ModelWriter` asks for more, by steps.
        "keep_checkpoints": max(each.keep_checkpoints for each in behaviors),
        "num_envs": options.num_envs,
        **{key: getattr(options, key) for key in UnitySettings.model_fields},
    }
    if options.unity_package is None:  # A resumed run keeps the one that it was given.
        del run["unity_package"]
    defaults = layer(_starting_settings) | {"seed": seed_of(config), "frames": 1}
    translated = layer(_behavior) | run | ({} if seed == -1 else {"seed": seed})
    return [Defaults(defaults), Translated(translated)]


def first_weights(config: Config, behavior: Behavior, name: str = "*") -> Path | None:
    """Returns the run or checkpoint to start from. A bare name is in `initialize_from`'s run."""
    start = config.checkpoint_settings
    run = Path(start.results_dir, start.initialize_from) if start.initialize_from else None
    if behavior.init_path is None:
        is_file = start.initialize_from and start.initialize_from.lower().endswith(".pt")
        return Path(str(start.initialize_from)) if is_file and run and not run.exists() else run
    path = Path(behavior.init_path)
    if not run or path.name != behavior.init_path:
        return path
    if path.suffix.lower() == ".pt":  # mlagents-learn keeps these in the behavior's folder.
        return next(run.glob(f"{name}/{glob.escape(path.name)}"), run / path)
    return run / "checkpoints" / path


def _starting_settings(config: Config, behavior: Behavior, name: str) -> dict[str, Any]:
    weights, hyper = first_weights(config, behavior, name), behavior.hyperparameters
    settings = _FIXED | _FIXED_BY_TRAINER[type(hyper)]
    settings["init_from"] = weights and str(weights.expanduser().absolute())
    settings["num_layers"] = max(1, behavior.network_settings.num_layers)
    settings["goal_conditioning"] = behavior.network_settings.goal_conditioning_type
    if isinstance(hyper, DQN):  # A strength other than 1 is the user's own choice of scale.
        settings["normalize_rewards"] = behavior.reward_signals.extrinsic.strength == 1
    initial_elo = (behavior.self_play or schema.SelfPlay()).initial_elo
    return settings | _FIXED_SELF_PLAY | _FIXED_OPPONENTS | {"initial_elo": initial_elo}


def _behavior(config: Config, behavior: Behavior, name: str) -> dict[str, Any]:
    network, hyper = behavior.network_settings, behavior.hyperparameters
    decays = hyper.learning_rate_schedule == "linear"
    settings: dict[str, Any] = {
        "algo": behavior.trainer_type,
        "device": config.torch_settings.device or "cpu",
        "hidden_size": network.hidden_units,
        "encoder": network.vis_encode_type,
        "normalize": network.normalize,
        "learning_rate": hyper.learning_rate,
        "final_learning_rate": _FINAL_LEARNING_RATE if decays else None,
        "gamma": behavior.gamma,
        "reward_scale": behavior.reward_signals.extrinsic.strength,
        "batch_size": hyper.batch_size,
        "buffer_size": hyper.buffer_size,
        "max_steps": behavior.max_steps,
        "summary_every": behavior.summary_freq,
        "threaded": behavior.threaded,
        "self_play": behavior.self_play is not None,
    }
    # ML-Agents reads 0 layers as 1. A resumed run may have none, so then it keeps what it has.
    if all(
        each.network_settings.num_layers for each in (config.fallback, *config.behaviors.values())
    ):
        settings["num_layers"] = network.num_layers
    if behavior.self_play:
        settings |= behavior.self_play.model_dump(exclude={"initial_elo"})
    match hyper:
        case PPO():
            return settings | _ppo(behavior, hyper) | _memory_and_signals(behavior)
        case SAC():
            own = {"tau": hyper.tau, "initial_temperature": hyper.init_entcoef}
            return settings | _update_rate(hyper) | own | _memory_and_signals(behavior)
        case DQN():
            return settings | _update_rate(hyper) | _dqn(behavior, hyper)


def _ppo(behavior: Behavior, hyper: PPO) -> dict[str, Any]:
    def final(schedule: str | None, value: float) -> float | None:
        return value if (schedule or hyper.learning_rate_schedule) == "linear" else None

    return {
        "entropy_weight": hyper.beta,
        "final_entropy_weight": final(hyper.beta_schedule, _FINAL_BETA),
        "clip": hyper.epsilon,
        "final_clip": final(hyper.epsilon_schedule, _FINAL_EPSILON),
        "gae_lambda": hyper.lambd,
        "epochs": hyper.num_epoch,
        "shared_critic": hyper.shared_critic and behavior.trainer_type == "ppo",
        "time_horizon": behavior.time_horizon,
    }


def _memory_and_signals(behavior: Behavior) -> dict[str, Any]:
    memory, signals = behavior.network_settings.memory, behavior.reward_signals
    return {
        **(memory.model_dump() if memory else {"memory_size": 0}),
        **{name: _signal(getattr(signals, name)) for name in ("curiosity", "rnd", "gail")},
        "imitate": _cloning(behavior.behavioral_cloning),
    }


def _signal(signal: schema.Curiosity | None) -> dict[str, Any] | None:
    if signal is None:
        return None
    network = signal.network_settings
    settings = signal.model_dump(exclude={"network_settings", "encoding_size", "demo_path"}) | {
        "num_layers": max(1, network.num_layers),
        "hidden_size": signal.hidden_units,
        "encoder": network.vis_encode_type,
        "normalize": network.normalize,
    }
    return settings | {"demos": signal.demo_path} if isinstance(signal, GAIL) else settings


def _cloning(section: schema.Cloning | None) -> dict[str, Any] | None:
    if section is None:
        return None
    return {
        **section.model_dump(include={"steps", "strength", "batch_size"}),
        "demos": section.demo_path,
        "warmup": 0,
        "epochs": section.num_epoch or 3,
        "samples_per_update": section.samples_per_update or None,
    }


def _update_rate(hyper: schema.OffPolicy) -> dict[str, Any]:
    ratio = Fraction(hyper.steps_per_update).limit_denominator(1000)
    return {
        "train_every": ratio.numerator,
        "gradient_steps": ratio.denominator,
        "warmup": max(hyper.buffer_init_steps, hyper.batch_size),
    }


def _dqn(behavior: Behavior, hyper: DQN) -> dict[str, Any]:
    per_target: float = _UPDATES_PER_TARGET
    if hyper.tau:  # A target that moves by tau at each update lags by about 1 / tau updates.
        per_target = 1 / hyper.tau
    elif hyper.target_update_interval:
        per_target = hyper.target_update_interval / hyper.steps_per_update
    decays, steps = hyper.exploration_schedule == "linear", hyper.exploration_decay_steps
    return {
        "target_update_every": max(1, round(per_target)),
        "epsilon_start": hyper.exploration_initial_eps,
        "epsilon_end": hyper.exploration_final_eps if decays else hyper.exploration_initial_eps,
        "epsilon_steps": behavior.max_steps // 5 if steps is None else steps or behavior.max_steps,
    }
