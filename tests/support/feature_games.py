"""Games that only one feature can solve, and a way to play them with an exported model."""

import gymnasium
import numpy as np
from gymnasium import spaces
from pettingzoo import ParallelEnv

from sparring.export.plain import plain_model
from support.exports import session


class Cue(gymnasium.Env):
    """One of two cues is shown once. After some blank steps, naming it pays 1, and else -1."""

    observation_space = spaces.Box(0, 1, (3,))

    def __init__(self, delays=(2, 6), continuous=False, paid=True):
        self.delays, self.paid = delays, paid
        self.action_space = spaces.Box(-1, 1, (1,)) if continuous else spaces.Discrete(2)

    def reset(self, seed=None, options=None):
        super().reset(seed=seed)
        self.cue, self.left = self.np_random.integers(2), self.np_random.integers(*self.delays)
        return np.eye(3, dtype=np.float32)[self.cue], {}

    def expert(self):
        return self.cue if self.left == 0 else 0

    def step(self, action):
        self.left -= 1
        over = bool(self.left < 0)
        self.score = over * (1 if (np.sum(action) > 0) == self.cue else -1)
        return np.float32([0, 0, self.left == 0]), self.score * self.paid, over, False, {}


class Lineup(gymnasium.Env):
    """A list has `count` entities and then padding. Naming the marked one's side pays 1."""

    observation_space = spaces.Dict(others=spaces.Box(-1, 1, (8, 3)), own=spaces.Box(-1, 1, (1,)))
    action_space = spaces.Discrete(2)

    def __init__(self, count=(1, 4)):
        self.count = count

    def reset(self, seed=None, options=None):
        super().reset(seed=seed)
        rng, others = self.np_random, np.zeros((8, 3), np.float32)
        count = rng.integers(*self.count)
        others[:count, 0], others[:count, 1] = rng.choice([-1, 1], count), 1
        marked = rng.integers(count)
        others[marked, 1:], self.side = (0, 1), others[marked, 0] > 0
        self.seen = {"others": others, "own": np.float32([rng.uniform(-1, 1)])}
        return self.seen, {}

    def step(self, action):
        self.score = 1 if action == self.side else -1
        return self.seen, self.score, True, False, {}


class Lock(gymnasium.Env):
    """Only the right one of three digits opens the next wheel, and a wrong one closes them all."""

    action_space = spaces.Discrete(3)

    def __init__(self, wheels=14):
        self.code = np.random.default_rng(0).integers(3, size=wheels)
        self.observation_space = spaces.Box(0, 1, (wheels + 1,))

    def reset(self, seed=None, options=None):
        self.opened = self.steps = 0
        return self._look(), {}

    def step(self, action):
        self.opened = self.opened + 1 if action == self.code[self.opened] else 0
        self.steps += 1
        self.score = int(self.opened == len(self.code))
        return self._look(), self.score, bool(self.score), self.steps == 2 * len(self.code), {}

    def _look(self):
        return np.eye(len(self.code) + 1, dtype=np.float32)[self.opened]


class Homing(gymnasium.Env):
    """It gives no reward. Its expert steers a point to the origin, and `score` is how near."""

    observation_space = spaces.Box(-4, 4, (2,))

    def __init__(self, continuous=True):
        self.action_space = spaces.Box(-2, 2, (2,)) if continuous else spaces.Discrete(4)

    def reset(self, seed=None, options=None):
        super().reset(seed=seed)
        self.place, self.steps = self.np_random.uniform(-2, 2, 2), 0
        return np.float32(self.place), {}

    def expert(self):
        axis = abs(self.place).argmax()
        discrete = 2 * axis + (self.place[axis] > 0)
        return np.clip(-2 * self.place, -2, 2) if self.action_space.shape else discrete

    def step(self, action):
        move = action if self.action_space.shape else [[2, 0], [-2, 0], [0, 2], [0, -2]][action]
        self.place, self.steps = np.clip(self.place + 0.2 * np.array(move), -4, 4), self.steps + 1
        self.score = float(np.linalg.norm(self.place) < 0.7)
        return np.float32(self.place), 0.0, False, self.steps == 12, {}


class Sacrifice(ParallelEnv):
    """The first of a pair may leave at once, for -1. Its mate is then paid 3, three steps later."""

    metadata = {}  # noqa: RUF012

    def __init__(self, agents=("red_0", "red_1", "blue_0", "blue_1")):
        self.possible_agents = list(agents)

    def observation_space(self, agent):
        return spaces.Box(0, 1, (7,))

    def action_space(self, agent):
        return spaces.Discrete(2)

    def reset(self, seed=None, options=None):
        self.agents, self.time = list(self.possible_agents), 0
        return self._look(), {}

    def step(self, actions):
        leaving = [a for a in self.possible_agents[::2] if self.time == 0 and actions[a] == 1]
        self.time += 1
        rewards = {
            a: -(a in leaving) + 3 * (self.time == 4 and self._alone(a)) for a in self.agents
        }
        over = {a: a in leaving or self.time == 4 for a in self.agents}
        present, self.agents = self.agents, [a for a in self.agents if a not in leaving]
        seen, self.agents = self._look(present), [a for a in self.agents if not over[a]]
        return seen, rewards, over, dict.fromkeys(over, False), {}

    def _alone(self, agent):
        return self.possible_agents[self.possible_agents.index(agent) ^ 1] not in self.agents

    def _look(self, agents=None):
        return {
            a: np.float32(
                [self.possible_agents.index(a) % 2, self._alone(a), *np.eye(5)[self.time]]
            )
            for a in agents or self.agents
        }


def exported_score(policy, game, episodes=100):
    """The mean of the game's last `score` when onnxruntime plays the exported model."""
    model = policy.models[policy.behaviors[0]]
    runtime, size, scores = session(plain_model(model)), model.architecture.memory_size, []
    for seed in range(episodes):
        seen, over = game.reset(seed=1000 + seed)[0], False
        memory = {"recurrent_in": np.zeros((1, 1, size), np.float32)} if size else {}
        while not over:
            parts = seen.values() if isinstance(seen, dict) else [seen]
            feeds = {f"obs_{number}": part[None] for number, part in enumerate(parts)}
            actions, *after = runtime.run(None, feeds | memory)
            memory = dict(zip(memory, after, strict=True))
            seen, _, terminated, truncated, _ = game.step(actions[0])
            over = terminated or truncated
        scores.append(game.score)
    return np.mean(scores)
