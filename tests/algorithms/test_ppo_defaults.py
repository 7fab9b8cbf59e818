import numpy as np
import pytest

from sparring import train
from sparring.algorithms.ppo import MIN_RATE_SHARE, PPO, RATE_CUT
from sparring.algorithms.settings import GameShape
from sparring.settings.resolving import as_layer, resolve_for
from support.run_games import Corridor, rows

BALANCE = GameShape(horizon=500, episode_length=20, choices=2, actors=1)
SWIM = GameShape(horizon=1000, episode_length=1000, continuous=2, actors=1)


def derived(shape, saved=None, **choices):
    return resolve_for({"agent": shape}, [{"game": "any"} | choices], saved and as_layer(saved))


@pytest.mark.parametrize("steps", [10**4, 10**5, 10**6, 10**7, 10**8])
@pytest.mark.parametrize("actors", [1, 2, 60, 4000])
@pytest.mark.parametrize("compiled", [False, True])
def test_any_length_and_crowd_gets_enough_updates_and_whole_episodes(steps, actors, compiled):
    settings = derived(BALANCE._replace(actors=actors, compiled=compiled), steps=steps)
    assert steps // settings.buffer_size >= 19
    assert 4 <= settings.buffer_size // settings.batch_size <= 64
    if settings.num_envs > 1:
        assert settings.buffer_size // (settings.num_envs * actors) >= 32
        assert steps // (settings.num_envs * actors) >= 20 * BALANCE.episode_length


@pytest.mark.parametrize(("steps", "rollout"), [(10**4, 512), (40_000, 1000), (10**5, 2048)])
def test_images_get_a_longer_rollout_in_batches_of_the_usual_size(steps, rollout):
    settings = derived(BALANCE._replace(images=True), steps=steps)
    assert (settings.buffer_size, settings.batch_size) == (rollout, 128)


def test_the_discount_sees_a_whole_episode_unless_the_player_can_fall():
    assert derived(SWIM, steps=10**6).gamma == 0.999
    assert derived(SWIM._replace(horizon=200, episode_length=200), steps=10**6).gamma == 0.995
    assert derived(SWIM._replace(episode_length=20), steps=10**6).gamma == 0.995
    assert derived(GameShape()).gamma == 0.99


@pytest.mark.parametrize(
    ("steps", "gamma"), [(10_000, 0.992), (50_000, 0.996), (200_000, 0.999), (10**7, 0.999)]
)
def test_a_short_run_looks_less_far_ahead_only_with_continuous_actions(steps, gamma):
    assert derived(SWIM, steps=steps).gamma == gamma
    assert derived(SWIM._replace(continuous=0, choices=3), steps=steps).gamma == 0.999


def test_the_shortest_horizon_is_25_decisions():
    assert derived(GameShape(continuous=2), steps=10_000).gamma == 0.96


def test_choices_hold_exactly_as_they_are_written():
    choices = {"learning_rate": 1e-4, "gae_lambda": 0.9, "entropy_weight": 0.1}
    choices |= {"noise_correlation": 0.3, "hidden_size": 32, "activation": "tanh"}
    companions = [f"final_{key}" for key in list(choices)[:4]] + ["target_kl", "critic_size"]
    default, chosen = derived(SWIM), derived(SWIM, **choices)
    for key in companions:
        assert getattr(default, key) is not None and getattr(chosen, key) is None, key
    assert default.layer_norm and default.adapt_learning_rate
    assert not chosen.layer_norm and not chosen.adapt_learning_rate
    assert derived(SWIM, **choices, final_gae_lambda=0.5).final_gae_lambda == 0.5


def test_a_resume_obeys_a_new_learning_rate_and_keeps_the_rest():
    before = derived(SWIM, steps=10**5)
    after = derived(SWIM, before, steps=10**7, learning_rate=1e-4, buffer_size=4096)
    old, new = dict(before), dict(after)
    assert {key for key in old if old[key] != new[key]} == {
        *("steps", "learning_rate", "buffer_size", "chosen"),
        *("final_learning_rate", "target_kl", "adapt_learning_rate", "rollout_per_actor"),
    }


def test_the_critic_is_wider_than_the_actor(run):
    shapes = train(Corridor, steps=1, out=run, progress=False).models["agent"].parameters()
    assert shapes["actor.dense1.weight"].shape == (64, 64)
    assert shapes["critic.dense1.weight"].shape == (128, 128)


def test_lambda_falls_in_a_line(quick, monkeypatch):
    used, original = [], PPO.compute_advantages

    def noting(algorithm):
        used.append(algorithm.settings.gae_lambda)
        return original(algorithm)

    monkeypatch.setattr(PPO, "compute_advantages", noting)
    quick(gae_lambda=0.9, final_gae_lambda=0.5)
    assert used == pytest.approx([0.8, 0.7, 0.6, 0.5])


def test_the_rate_falls_while_updates_end_early_and_recovers_across_a_resume(quick, run):
    adapting = {"learning_rate": 0.01, "adapt_learning_rate": True, "summary_every": 100}
    quick(steps=300, target_kl=1e-12, **adapting)
    quick(resume=True, steps=1600, target_kl=1e9)
    shares = [float(row["learning_rate"]) / 0.01 for row in rows(run)]
    expected = [RATE_CUT, RATE_CUT**2, *np.minimum(1, RATE_CUT**3 * 1.1 ** np.arange(14))]
    assert shares == pytest.approx(expected, rel=1e-4)
    assert min(shares) > MIN_RATE_SHARE and shares[-1] == 1


def test_the_optimizer_steps_at_the_adapted_rate(quick, tmp_path):
    """With plain SGD and updates that end at once, the second update scales with the rate."""
    one_step = {"optimizer": "sgd", "learning_rate": 0.1, "target_kl": 1e-12, "epochs": 9}
    one_step |= {"batch_size": 100}

    def weights(name, **settings):
        policy = quick(out=tmp_path / name, **one_step, **settings)
        return policy.models["agent"].parameters()["critic.dense2.bias"]

    first = weights("first", steps=100)
    plain = weights("plain", steps=200) - first
    adapted = weights("adapted", steps=200, adapt_learning_rate=True) - first
    assert adapted / plain == pytest.approx(RATE_CUT, abs=0.05)
