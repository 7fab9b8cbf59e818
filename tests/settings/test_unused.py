"""Every setting either always has an effect, or gets a warning where it has none."""

from dataclasses import replace

import pytest

from sparring import SparringError, load, train
from sparring.algorithms.table import ALGORITHMS
from sparring.cli.main import main
from sparring.contract import Sensor, Spec, Traits
from sparring.fields import rules_of
from sparring.needs import GameFacts
from sparring.settings.declarations import (
    ALGORITHM_GROUPS,
    GROUPS,
    RUN_GROUPS,
    SECTIONS,
    USED_ONLY_AT_THE_START,
    Settings,
    keys_of,
)
from sparring.settings.layers import Translated
from sparring.settings.resolving import as_layer, resolve
from sparring.settings.unused import Game, unused_settings

CORRIDOR = "support.run_games:Corridor"
VECTOR = Spec((Sensor((4,)),), (2,))
PICTURE = replace(VECTOR, sensors=(Sensor((3, 8, 8), kind="image"),))

# Each row has a value, then a situation in which it has no effect, and one in which it has.
# A situation is other settings, and these facts about the game: kind, spec, traits and images.
CLASS, CSHARP, PLAYER = ({"kind": kind} for kind in ("class", "C# class", "Unity player"))
EDITOR, SELF_PLAY, DQN = {"kind": "Unity Editor"}, {"self_play": True}, {"algo": "dqn"}
CONSTANT = DQN | {"final_learning_rate": None}
IMAGES, NO_LAYERS = {"images": True}, {"num_layers": 0}
SAC_CLONING, CLONING = {"algo": "sac", "imitate": "script"}, {"imitate": "script"}
CONDITIONAL = {
    "test_episodes": (3, {}, {"target_score": 0}),
    "reward_metric": ("sum", {}, {"kind": "pettingzoo"}),
    "num_envs": (2, {"traits": Traits(own_copies=True)}, {}),
    "vectorize": (True, CLASS, {}),
    "atari": (True, CSHARP, {}),
    "share": ("team", {}, {"kind": "pettingzoo"}),
    "type": ("Pong", CLASS, CSHARP),
    "actors": (2, {}, CLASS),
    "discrete": (2, {}, CSHARP),
    "continuous": (2, PLAYER, CLASS),
    "max_step_horizon": (5, {}, {"test_game": "pong"}),
    "action_repeat": (1, {}, CLASS),
    "runtime": ("mono", CLASS, CSHARP),
    "no_graphics": (True, EDITOR, PLAYER),
    "time_scale": (1, CSHARP, EDITOR),
    "base_port": (5005, {}, EDITOR),
    "timeout_wait": (5, {}, PLAYER),
    "env_args": (["-x"], EDITOR, PLAYER),
    "unity_package": ("3.0.0", {}, {"imitate": "a.demo"}),
    "device": ("cuda", {"engine": "compiled"}, {}),
    "num_layers": (3, {"hidden_size": [4, 4]}, {}),
    "hidden_size": (8, NO_LAYERS, NO_LAYERS | {"algo": "poca"}),
    "activation": ("relu", NO_LAYERS, NO_LAYERS | {"spec": PICTURE}),
    "encoder": ("small", {}, IMAGES),
    "mlagents_encoders": (True, {}, IMAGES),
    "goal_conditioning": ("none", {}, {"goals": "0"}),
    "normalize": (False, {"spec": PICTURE}, {}),
    "adapt_inputs": (False, {"normalize": False}, {}),
    "adam_epsilon": (0.1, {"optimizer": "sgd"}, {}),
    "final_learning_rate": (0, {"learning_rate": "a:f"}, {}),
    "final_entropy_weight": (0, {"entropy_weight": "a:f"}, {}),
    "final_gae_lambda": (0.5, {"gae_lambda": "a:f"}, {}),
    "adapt_learning_rate": (True, {"learning_rate": 0.1}, {}),
    "critic_size": (8, {"shared_critic": True}, {}),
    "layer_norm": (True, NO_LAYERS, {}),
    "final_clip": (0.1, {"clip": "a:f"}, {}),
    "schedule_steps": (5, CONSTANT | {"final_clip": 0.1}, CONSTANT | {"priority_exponent": 0.5}),
    "reward_scale": (2, DQN, DQN | {"clip_rewards": True}),
    "buffer_size": (9, {"collect_episodes": 1}, DQN | {"collect_episodes": 1}),
    "rollout_per_actor": (4, {"collect_episodes": 1}, {}),
    "initial_std": (0.5, {}, {"spec": replace(VECTOR, continuous=1)}),
    "noise_correlation": (0.5, {}, {"spec": replace(VECTOR, continuous=1)}),
    "final_noise_correlation": (0.5, {}, {"spec": replace(VECTOR, continuous=1)}),
    "clip_each_action": (False, {}, {"spec": replace(VECTOR, branches=(2, 2))}),
    "target_entropy": (-2, {"algo": "sac"}, {"algo": "sac", "spec": replace(VECTOR, continuous=1)}),
    "sequence_length": (8, {}, {"memory_size": 2}),
    "priority_correction": (0.5, DQN, DQN | {"priority_exponent": 0.5}),
    "epsilon_start": (0.5, DQN | {"epsilon_steps": 0}, DQN),
    "epsilon_drop": (0.1, DQN | {"epsilon_steps": 0}, DQN),
    "typical_reward": ("common", DQN | {"normalize_rewards": False}, DQN),
    "epsilon_hold": (9, DQN | {"epsilon_steps": 0, "epsilon_end": 0}, DQN),
    "epsilon_schedule": ("exponential", DQN | {"epsilon_drop": 0.1}, DQN),
    "noisy_convolutions": (True, {"algo": "nrowan"}, {"algo": "nrowan"} | IMAGES),
    "reward_bounds": ([0, 1], {"algo": "nrowan", "k_end": 0}, {"algo": "nrowan"}),
    "k_timing": ("episode_end", {"algo": "nrowan", "k_end": 0}, {"algo": "nrowan"}),
    "save_steps": (5, {}, SELF_PLAY),
    "team_change": (5, {}, SELF_PLAY),
    "swap_steps": (5, {}, SELF_PLAY),
    "window": (10, {}, SELF_PLAY),
    "play_against_latest_model_ratio": (0, {}, SELF_PLAY),
    "erratic_opponents": (0, {}, SELF_PLAY),
    "script_opponents": (0.5, SELF_PLAY, SELF_PLAY | {"traits": Traits(script=True)}),
    "random_opening": (2, SELF_PLAY | PLAYER, SELF_PLAY),
    "initial_elo": (0, {}, SELF_PLAY),
    "elo_k_factor": (1, {}, SELF_PLAY),
    "rate_time_outs": (False, {}, SELF_PLAY),
    "curiosity.encoder": ("small", {}, IMAGES),
    "rnd.encoder": ("small", {}, IMAGES),
    "gail.encoder": ("small", CLONING, CLONING | IMAGES),
    "imitate.epochs": (2, SAC_CLONING, CLONING),
    "imitate.samples_per_update": (2, SAC_CLONING, CLONING),
}
UNCONDITIONAL = """
    game out steps seed threads preset checkpoint_every keep_checkpoints log_episodes test_every
    minutes choose_model
    target_score workers ray frames game_args environment_parameters algo max_steps summary_every
    init_from engine network optimizer learning_rate max_grad_norm gamma clip_rewards
    collect_episodes threaded batch_size epochs entropy_weight memory_size curiosity rnd gail
    imitate gae_lambda clip target_kl value_weight normalize_values shared_critic time_horizon
    train_every gradient_steps warmup n_step bootstrap_time_limits priority_exponent tau
    initial_temperature learn_temperature target_update_every loss double_q dueling
    normalize_rewards epsilon_end epsilon_steps k_start k_end self_play novelty
    pessimism actor_every restart_until critic_blocks atoms center_values advantage_learning
"""
"""These have an effect in any new run whose algorithm has them."""
REFUSED_WHERE_USED = {"test_game", "test_game_args", "entities", "goals"}


def complaints(layer, kind="gymnasium", spec=VECTOR, traits=None, images=False, behaviors=("a",)):
    def facts(names):
        return GameFacts(kind, traits or Traits(), [spec] * len(names), images)

    try:
        return " ".join(unused_settings([layer], resolve([layer]), Game(behaviors, False, facts)))
    except SparringError as error:
        assert "cannot apply" in str(error)
        return str(error)


def complaints_in(situation, name, value):
    facts = {key: situation[key] for key in situation.keys() & {"kind", "spec", "traits", "images"}}
    others = {key: situation[key] for key in situation.keys() - facts.keys()}
    return complaints(others | {name: value}, **facts)


def test_every_setting_is_accounted_for():
    fields = {name: Settings.model_fields[name] for name in keys_of(GROUPS)}
    listed = {*UNCONDITIONAL.split(), *REFUSED_WHERE_USED}
    assert {name for name, field in fields.items() if not rules_of(field).needs} == listed
    for outer, group in SECTIONS.items():
        fields |= {f"{outer}.{name}": field for name, field in group.model_fields.items()}
    assert {name for name, field in fields.items() if rules_of(field).needs} == CONDITIONAL.keys()


@pytest.mark.parametrize("name", CONDITIONAL)
def test_a_setting_is_named_only_where_it_has_no_effect(name):
    value, idle, useful = CONDITIONAL[name]
    said = complaints_in(idle, name, value)
    assert f"{name} has no effect" in said or f"{name} cannot apply" in said
    assert not complaints_in(useful, name, value)


@pytest.mark.parametrize("algo", ALGORITHMS)
def test_each_setting_of_other_algorithms_is_named(algo):
    examples = {"final_clip": 0.1, "final_entropy_weight": 0, "imitate": "script"}
    examples |= {"reward_bounds": [0, 1]}
    for name in keys_of(GROUPS) - keys_of([*RUN_GROUPS, *ALGORITHM_GROUPS[algo]]):
        default = Settings.model_fields[name].default
        value = examples.get(name, 1 if default is None else default)
        value = {"demos": "script"} if name == "gail" else value
        assert complaints({"algo": algo, name: value}) == f"{algo} does not use: {name}."


def test_a_choice_counts_only_for_the_behaviors_that_it_reaches():
    layer = {"epochs": 3, "gamma": 0.5, "behaviors": {"a": DQN | {"gamma": 0.6, "clip": 0.1}}}
    assert complaints(layer) == (
        "dqn does not use: behaviors.a.clip, epochs. "
        "gamma has no effect, because every behavior has its own value."
    )
    assert complaints(layer, behaviors=("a", "b")) == "dqn does not use: behaviors.a.clip."
    assert not complaints({"gamma": 0.5, "behaviors": {"a": {"gamma": 0.5}}})


def test_a_later_layers_sections_can_override_a_choice_everywhere():
    layers = [{"gamma": 0.5}, {"behaviors": {"a": {"gamma": 0.6}}}]
    assert unused_settings(layers, resolve(layers), Game(["a"], False, lambda _: None)) == [
        "gamma has no effect, because every behavior has its own value."
    ]


def test_nothing_is_said_of_values_that_the_user_did_not_choose():
    assert not complaints({"window": "auto", "save_steps": None})
    assert not complaints(Translated(window=3))
    assert not complaints(as_layer(resolve([{"algo": "sac", "imitate": "script"}])))


def test_a_reused_choice_gets_a_warning_where_a_new_one_is_refused():
    assert "cannot apply" in complaints({"encoder": "small"})
    assert "has no effect" in complaints(as_layer(resolve([{"encoder": "small"}])))


@pytest.mark.parametrize(
    ("name", "first", "later"),
    [
        ("preset", "zoo", "atari"),
        ("init_from", None, "absent"),
        ("initial_std", 0.5, 0.1),
        ("initial_temperature", 0.5, 0.1),
        ("initial_elo", 5, 6),
    ],
)
def test_a_resume_warns_of_what_only_a_new_run_reads(name, first, later, caplog):
    assert len(USED_ONLY_AT_THE_START) == 5
    algo = "sac" if name == "initial_temperature" else "ppo"
    settings = resolve([{"game": "Pendulum-v1", "algo": algo, name: first}])
    assert resolve([{name: first}], as_layer(settings)) == settings
    assert not caplog.messages
    assert resolve([{name: later}], as_layer(settings)) == settings
    assert f"{name} has no effect on a resume" in caplog.text


def test_a_resume_says_what_a_new_seed_changes(caplog):
    assert resolve([{"seed": 1}], as_layer(resolve([]))).seed == 1
    assert "seed only reseeds the game" in caplog.text


def test_a_real_run_warns_once_and_only_of_unused_settings(run, caplog):
    given = {"steps": 8, "max_step_horizon": 5, "window": 3, "gamma": 0.5}
    train("CartPole-v1", out=run, progress=False, **given)
    assert [message.split()[0] for message in caplog.messages] == ["max_step_horizon", "window"]
    caplog.clear()
    train(out=run, resume=True, steps=16, progress=False)
    assert not caplog.messages
    load(run).open_game(env_args=["-x"]).close()
    assert caplog.messages == [
        "env_args has no effect, because the game is not a built Unity player."
    ]


@pytest.mark.slow
def test_a_sweep_warns_once_for_all_its_runs(tmp_path, capfd):
    words = "--seeds 3,4 --seed 1 --steps 8 --episodes 1 --jobs 1 --time-scale 2 --gamma 0.1"
    command = ["sweep", CORRIDOR, "--out", str(tmp_path), "--grid", "gamma=0.5,0.6"]
    assert main([*command, *words.split()]) == 0
    said = capfd.readouterr().err
    for name in ("time_scale", "--seed", "The flag for gamma"):
        assert said.count(f"{name} has no effect") == 1
