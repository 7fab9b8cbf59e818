"""SAC's unit of reward, categorical critics, pace and defaults."""

import gymnasium
import numpy as np
import pytest
from gymnasium.spaces import Box
from gymnasium.wrappers import TimeLimit

from sparring import train
from sparring.algorithms.sac import SAC
from sparring.algorithms.settings import GameShape
from sparring.errors import InputError
from sparring.experience.buffer import DataBuffer
from sparring.experience.return_bound import ReturnBound
from sparring.settings.config_file import read_config
from sparring.settings.resolving import resolve_for
from support.algorithm_cases import make_algorithm, random_rows, update
from support.engine_cases import ENGINES, NETWORKS


def largest_return(*rows, gamma=0.5):
    """Measures rows of (reward, ending, step, previous row), two at a time."""
    kinds = {"Reward": (np.float32, 1), "Trace": (np.int64, 3)}
    buffer = DataBuffer.of(2, kinds | {"GameEnd": (np.bool_, 1), "TimeLimit": (np.bool_, 1)})
    bound = ReturnBound(buffer)
    for start in range(0, len(rows), 2):
        for reward, ending, *trace in rows[start : start + 2]:
            flags = {"GameEnd": ending == "end", "TimeLimit": ending == "limit"}
            buffer.add_data(Reward=reward, Trace=[0, *trace], **flags)
        bound.measure(buffer.places(start), gamma)
    return bound.largest


def test_returns_follow_each_episode_through_interleaved_rows():
    rows = (-4, "", 0, -1), (1, "", 0, -1), (-4, "", 1, 0), (2, "end", 1, 1), (-4, "end", 2, 2)
    assert largest_return(*rows) == 4 + 2 + 1


def test_a_reward_that_only_cancels_earlier_ones_still_counts():
    assert largest_return((-6, "", 0, -1), (8, "end", 1, 0)) == 8


def test_a_truncated_return_is_extended_as_its_value_is():
    rows = (1, "", 0, -1), (1, "limit", 1, 0)
    assert largest_return(*rows, gamma=0.9) == pytest.approx(1 / (1 - 0.9))
    assert np.isfinite(largest_return(*rows, gamma=1.0))


@pytest.mark.parametrize("engine", ENGINES)
def test_the_actor_skips_updates_and_its_metrics_are_means_of_its_own_steps(engine):
    network = NETWORKS["soft discrete"]
    algorithm, rows = make_algorithm(engine, network), random_rows(network, 9)
    metrics = [update(algorithm, rows, actor_every=3, learning_rate=0, tau=0) for _ in range(4)]
    assert ["entropy" in each for each in metrics] == [True, False, False, True]
    for _ in range(8):
        algorithm.run(algorithm.tasks().learn, 1)
    assert algorithm.take_metrics() == pytest.approx(metrics[0])
    assert [algorithm.optimizers[name].steps.item() for name in ("critics", "actor")] == [12, 4]


class Aim(gymnasium.Env):
    """Pays `scale` for an action of half the observation, and less for a miss."""

    observation_space = action_space = Box(-1, 1, (1,))

    def __init__(self, scale=1.0):
        self.scale = scale

    def reset(self, seed=None, options=None):
        super().reset(seed=seed)
        self.seen = self.np_random.uniform(-1, 1, 1).astype(np.float32)
        return self.seen, {}

    def step(self, action):
        return self.seen, self.scale * (1 - abs(action - self.seen / 2).item()), True, False, {}


def test_the_scale_of_rewards_changes_only_the_values(tmp_path):
    options = {"algo": "sac", "steps": 1500, "progress": False}
    small, large = (
        train(Aim, game_args={"scale": scale}, out=tmp_path / name, **options)
        for name, scale in (("small", 2.0**-10), ("large", 2.0**10))
    )
    seen = np.float32([[-0.8], [0.0], [0.6]])
    assert (small.act(seen) == large.act(seen)).all()
    assert large.act(seen) == pytest.approx(seen / 2, abs=0.15)
    assert large.value(seen) == pytest.approx(2**10, rel=0.15)


def derived(steps=100_000, **choices):
    shape = GameShape(continuous=3)
    return resolve_for({"agent": shape}, [{"algo": "sac", "steps": steps, **choices}])


def test_a_longer_run_updates_less_often_but_more_in_all():
    lengths = [10**5, 10**6, 10**7, 10**8, 10**9]
    paces = [SAC.defaults(GameShape(steps=steps), False)["train_every"] for steps in lengths]
    assert paces == [1, 3, 10, 32, 32]


@pytest.mark.parametrize(
    ("changes", "steps", "rows"),
    [
        ({}, 20_000, 25_000),
        ({}, 400_000, 100_000),
        ({}, 10**8, 1_000_000),
        ({"sparse": True}, 400_000, 1_000_000),
        ({"survives": False}, 400_000, 1_000_000),
        ({"continuous": 1}, 400_000, 1_000_000),
    ],
)
def test_only_a_body_with_no_rare_outcomes_forgets_its_old_play(changes, steps, rows):
    shape = GameShape(continuous=6, inputs=17, survives=True)._replace(**changes)
    assert resolve_for({"agent": shape}, [{"algo": "sac", "steps": steps}]).buffer_size == rows


def test_defaults_yield_to_the_users_choices():
    assert derived().atoms and not derived(curiosity=0.1).atoms
    assert not derived(learn_temperature=False).normalize_rewards
    assert derived(hidden_size=32).critic_blocks and not derived(num_layers=3).critic_blocks
    assert derived(hidden_size=[8, 4], critic_blocks=2).critic_blocks == 2
    with pytest.raises(InputError, match="atoms must be 0"):
        derived(curiosity=0.1, atoms=51)
    with pytest.raises(InputError, match="atoms must be 0, or 11 or more"):
        derived(atoms=1)


@pytest.mark.parametrize(("ends_early", "pessimism"), [(False, 0), (True, 1)])
def test_critics_are_pessimistic_only_if_episodes_end_early(ends_early, pessimism, tmp_path):
    class Walk(Aim):
        def step(self, action):
            return self.seen, action.item(), ends_early and action.item() > 0.8, False, {}

    options = {"steps": 10_000, "warmup": 10_000, "choose_model": False, "progress": False}
    train(lambda: TimeLimit(Walk(), 20), algo="sac", out=tmp_path, **options)
    assert read_config(tmp_path / "config.yaml")["pessimism"] == pessimism
