"""Keys and flags that are accepted though they change nothing. None goes unmentioned."""

from collections.abc import Iterator, Mapping
from typing import Any

from sparring_unity.learn.flags import Flags
from sparring_unity.learn.schema import DQN, PPO_ONLY, Behavior, Config, Env, OffPolicy


def notices(config: Config, given: Mapping[str, Any], flags: Flags) -> Iterator[str]:
    """`given` is the config before it was checked, with flags and defaults merged in."""
    if flags.config and not config.behaviors and not config.default_settings:
        yield f"{flags.config} has no behaviors or default_settings, so the defaults apply."
    yield from _about_the_run(config, given.get("checkpoint_settings") or {}, flags)
    sections = {name: (each, given["behaviors"][name]) for name, each in config.behaviors.items()}
    if config.default_settings:
        sections["default_settings"] = config.default_settings, given["default_settings"]
    concerned: dict[str, list[str]] = {}
    for name, (behavior, section) in sections.items():
        for notice in _about_a_behavior(behavior, section or {}):
            concerned.setdefault(notice, []).append(name)
    yield from (f"{', '.join(names)}: {notice}" for notice, names in concerned.items())
    for name, course in config.environment_parameters.items():
        if course.curriculum[-1].completion_criteria:
            yield f"{name}: the last lesson never ends, so its completion_criteria have no effect."


def wants_determinism(config: Config, flags: Flags) -> bool:
    behaviors = (config.fallback, *config.behaviors.values())
    return flags.deterministic or any(each.network_settings.deterministic for each in behaviors)


def _about_the_run(config: Config, asked: Mapping[str, Any], flags: Flags) -> Iterator[str]:
    start, env, usual = config.checkpoint_settings, config.env_settings, Env()
    for key in ("force", "initialize_from", "resume"):
        if asked.get(key) and not getattr(start, key):
            winner = "resume" if start.resume else "initialize_from"
            yield f"{key} has no effect, because {winner} is set too."
    if start.train_model:
        yield "--train has no effect: training is the default."
    if flags.framework:
        yield f"{flags.framework} has no effect."
    if wants_determinism(config, flags) and not start.inference:
        yield "deterministic has no effect without --inference: training has to explore."
    for key in ("restarts_rate_limit_n", "restarts_rate_limit_period_s"):
        if getattr(env, key) not in (getattr(usual, key), -1):
            yield f"{key} has no effect: only max_lifetime_restarts limits restarts."
    if env.env_path is None:
        if env.base_port != usual.base_port and not flags.gives("env_settings", "base_port"):
            yield "base_port is for built players. To change the Editor's port, use --base-port."
        if env.env_args:
            yield "env_args has no effect in the Editor."
        for key in ("no_graphics", "no_graphics_monitor"):
            if getattr(config.engine_settings, key):
                yield f"{key} has no effect in the Editor."
    elif config.engine_settings.no_graphics and config.engine_settings.no_graphics_monitor:
        yield "no_graphics_monitor has no effect, because no_graphics is set too."


def _about_a_behavior(behavior: Behavior, given: Mapping[str, Any]) -> Iterator[str]:
    if behavior.framework:
        yield "framework has no effect."
    for name, signal in behavior.reward_signals.others.items():
        if signal.network_settings.memory:
            yield f"{name}'s memory has no effect: a reward signal sees one step at a time."
        if signal.encoding_size not in (None, signal.hidden_units):
            yield f"{name}'s encoding_size has no effect, because hidden_units is set too."
    numbers, cloning = behavior.hyperparameters, behavior.behavioral_cloning
    if behavior.trainer_type == "poca" and getattr(numbers, "shared_critic", False):
        yield "shared_critic has no effect: poca's critic sees the whole group."
    if (
        behavior.trainer_type == "sac"
        and cloning
        and (cloning.num_epoch or cloning.samples_per_update)
    ):
        yield "num_epoch and samples_per_update have no effect: sac clones a batch at each update."
    if not isinstance(numbers, OffPolicy):
        return
    if numbers.reward_signal_steps_per_update not in (None, numbers.steps_per_update):
        yield "reward_signal_steps_per_update has no effect: reward signals learn at each update."
    if not numbers.save_replay_buffer:
        yield "save_replay_buffer has no effect: checkpoints always hold the replay."
    if not isinstance(numbers, DQN):
        return
    if unused := [key for key in given.get("hyperparameters") or {} if key in PPO_ONLY]:
        yield f"these are PPO's, and have no effect on dqn: {', '.join(unused)}."
    if numbers.tau and numbers.target_update_interval:
        yield "target_update_interval has no effect, because tau is set too."
    if numbers.gamma not in (None, behavior.gamma):
        yield "hyperparameters.gamma has no effect, because extrinsic.gamma is set too."
