"""`restart_until`: short first episodes, for a body that would otherwise stay down."""

import gymnasium
import numpy as np
import pytest
from gymnasium.spaces import Box
from gymnasium.wrappers import TimeLimit

from sparring import train
from sparring.algorithms.settings import GameShape
from sparring.settings.resolving import resolve_for

IDLE = {"algo": "sac", "hidden_size": 8, "warmup": 10_000, "choose_model": False, "progress": False}


class Body(gymnasium.Env):
    """Adds each episode's length to `lengths` as it goes."""

    observation_space = action_space = Box(-1, 1, (3,))

    def __init__(self, lengths):
        self._lengths = lengths

    def reset(self, *, seed=None, options=None):
        self._lengths.append(0)
        return np.zeros(3, np.float32), {}

    def step(self, action):
        self._lengths[-1] += 1
        return np.zeros(3, np.float32), float(action[0]), False, False, {}


def played(lengths, **settings):
    train(lambda: TimeLimit(Body(lengths), 400), **IDLE, **settings)
    return [length for length in lengths if length]


def test_episodes_are_short_only_until_that_step(tmp_path):
    assert played([], out=tmp_path, steps=1300, restart_until=500) == [150, 150, 150, 400, 400, 50]


def test_each_copy_gets_a_whole_short_episode(tmp_path):
    copies = []

    def make():
        copies.append([])
        return TimeLimit(Body(copies[-1]), 400)

    train(make, out=tmp_path, steps=1000, restart_until=700, num_envs=2, **IDLE)
    assert [each[-3:] for each in copies if sum(each) >= 500] == [[150, 150, 200]] * 2


def test_a_resume_goes_on_restarting(tmp_path):
    played([], out=tmp_path, steps=200, restart_until=500)
    assert played([], out=tmp_path, steps=900, resume=True)[:3] == [100, 150, 400]


@pytest.mark.parametrize(
    ("changes", "choices", "until"),
    [
        ({}, {"steps": 100_000}, 15_000),
        ({}, {"steps": 20_000}, 5000),
        ({}, {"steps": 1_000_000}, 45_000),
        ({}, {"self_play": True}, 0),
        ({"horizon": 200}, {}, 0),
        ({"survives": False}, {}, 0),
        ({"sparse": True}, {}, 0),
        ({"continuous": 2}, {}, 0),
    ],
)
def test_only_a_body_in_long_episodes_restarts_by_default(changes, choices, until):
    shape = GameShape(continuous=6, inputs=17, horizon=1000, survives=True)._replace(**changes)
    assert resolve_for({"agent": shape}, [{"algo": "sac"} | choices]).restart_until == until
