import pytest

from sparring import train
from sparring.settings.config_file import read_config
from sparring.settings.declarations import ALGORITHM_GROUPS
from sparring.settings.presets import preset_settings
from sparring.settings.resolving import as_layer, resolve

ZOO_BUDGETS = {
    ("CartPole-v1", "ppo"): 100_000,
    ("Acrobot-v1", "ppo"): 1_000_000,
    ("MountainCar-v0", "ppo"): 1_000_000,
    ("Pendulum-v1", "ppo"): 100_000,
    ("LunarLander-v3", "ppo"): 1_000_000,
    ("CartPole-v1", "dqn"): 50_000,
    ("Acrobot-v1", "dqn"): 100_000,
    ("MountainCar-v0", "dqn"): 120_000,
    ("LunarLander-v3", "dqn"): 100_000,
}
PAPER_GAMES = ("CartPole-v0", "MountainCar-v0", "Acrobot-v1", "ALE/Pong-v5")
USES = [
    *(("zoo", game, algo) for game, algo in ZOO_BUDGETS),
    *(("nrowan-paper", g, algo) for g in PAPER_GAMES for algo in ("dqn", "noisy-dqn", "nrowan")),
    ("atari", "ALE/Pong-v5", "dqn"),
    ("minatar", "minatar.gym:BaseEnv", "dqn"),
]
# Each of these is off, or changes no result, unless it is asked for.
NEEDLESS = {"algo", "engine", "device", "encoder", "reward_scale", "clip_rewards", "schedule_steps"}
NEEDLESS |= {"collect_episodes", "max_steps", "summary_every", "init_from", "priority_correction"}


@pytest.mark.parametrize(("preset", "game", "algo"), USES)
def test_a_preset_relies_on_no_default(preset, game, algo):
    groups = ALGORITHM_GROUPS[algo]
    own = [group for group in groups if "self_play" not in group.model_fields]
    used = {key for group in own for key in group.model_fields} | {"steps", "num_envs"}
    assert used - NEEDLESS <= preset_settings(preset, game, algo, required=True).keys()
    settings = as_layer(resolve([{"preset": preset, "game": game, "algo": algo}]))
    assert (settings["preset"], settings["algo"]) == (preset, algo)


def test_the_zoo_preset_keeps_to_the_zoos_budgets():
    for (game, algo), steps in ZOO_BUDGETS.items():
        assert resolve([{"preset": "zoo", "game": game, "algo": algo}]).steps == steps


def test_the_atari_preset_trains_and_the_run_names_it(tmp_path):
    pytest.importorskip("ale_py")
    short = {"steps": 24, "warmup": 16, "buffer_size": 100, "test_every": None}
    policy = train("ALE/Pong-v5", preset="atari", out=tmp_path, progress=False, **short)
    (model,) = policy.models.values()
    assert (model.spec.frames, model.spec.pixel_size) == (4, 4 * 84 * 84)
    assert read_config(tmp_path / "config.yaml")["preset"] == "atari"
    assert (tmp_path / "episodes.csv").exists()
