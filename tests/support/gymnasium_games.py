"""Gymnasium games that keep their own log, for the conformance suite."""

import gymnasium
import numpy as np
from gymnasium import spaces

from support.conformance import TERMINATED, TRUNCATED, Episode


class Diary(gymnasium.Env):
    """Random observations in one reused buffer. It ends at random, or else at a time limit.

    It tells its `mask` by "info", in the "observation", by a "method", or not at all.
    """

    metadata = {"render_modes": ["rgb_array"]}  # noqa: RUF012

    def __init__(self, log=None, mask=None, render_mode=None):
        self.log = [] if log is None else log
        self.mask = mask
        self.render_mode = render_mode
        self.closed = False
        self.action_space = spaces.Discrete(4, start=-1)
        self.observation_space = spaces.Box(-np.inf, np.inf, (3,))
        if mask == "observation":
            self.observation_space = spaces.Dict(
                state=self.observation_space, action_mask=spaces.MultiBinary(4)
            )
        if mask == "method":
            self.action_masks = lambda: self._allowed
        self._state = np.zeros(3, np.float32)
        self._allowed = np.ones(4, np.int8)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self._episode = Episode(masks=[])
        self.log.append(self._episode)
        return self._observe()

    def step(self, action):
        episode = self._episode
        assert episode.ending is None and self.action_space.contains(action)
        episode.actions.append(int(action))
        episode.masks.append(self._allowed.copy())
        episode.rewards.append(int(action) + self.np_random.random())
        terminated, truncated = self.np_random.random() < 0.2, len(episode.actions) == 5
        episode.ending = TERMINATED if terminated else TRUNCATED if truncated else None
        observation, info = self._observe()
        return observation, episode.rewards[-1], terminated, truncated, info

    def _observe(self):
        self._state[:] = self.np_random.normal(size=3)
        self._episode.observations.append(self._state.copy())
        if self.mask:
            self._allowed = self.np_random.permutation(np.array([1, 1, 0, 0], np.int8))
        if self.mask == "observation":
            return {"state": self._state, "action_mask": self._allowed}, {}
        return self._state, {"action_mask": self._allowed} if self.mask == "info" else {}

    def render(self):
        return np.full((2, 5, 3), 7, np.uint8)

    def close(self):
        self.closed = True


class Brittle(Diary):
    def step(self, action):
        raise KeyError("lost")


class Echo(gymnasium.Env):
    """Shows samples of any observation space, and keeps the actions that it is sent."""

    def __init__(self, observation_space=None, action_space=None):
        self.observation_space = (
            spaces.Box(0, 1) if observation_space is None else observation_space
        )
        self.action_space = spaces.Discrete(2) if action_space is None else action_space
        self.shown, self.received = [], []

    def reset(self, *, seed=None, options=None):
        self.observation_space.seed(seed)
        self.shown.append(self.observation_space.sample())
        return self.shown[-1], {}

    def step(self, action):
        self.received.append(action)
        self.shown.append(self.observation_space.sample())
        return self.shown[-1], 0.0, False, False, {}
