"""PettingZoo games in which agents die, vanish and join, each keeping its own log."""

import numpy as np
from gymnasium import spaces
from pettingzoo import AECEnv, ParallelEnv

from support.conformance import CANCELLED, TERMINATED, TRUNCATED, Episode

TEAMS = {"wolf": 0, "sheep": 1}


class Meadow:
    """The rules and the log that both games share. Wolves have 2 choices and sheep 3."""

    metadata = {}  # noqa: RUF012

    def __init__(self, log=None, declared=True):
        self.log = [] if log is None else log
        if declared:
            self.possible_agents = ["wolf_0", "sheep_0", "sheep_1", "sheep_2"]
        self.declared = declared
        self.random = np.random.default_rng(0)
        self.lambs = 1
        self._buffer = np.zeros(2, np.float32)

    def observation_space(self, agent):
        return spaces.Box(0, 1, (2,))

    def action_space(self, agent):
        return spaces.Discrete(2 if agent.startswith("wolf") else 3)

    def begin(self, seed):
        if seed is not None:
            self.random = np.random.default_rng(seed)
        self.agents = ["wolf_0", "sheep_0", "sheep_1"]
        self.episodes, self.turns = {}, 0

    def lamb(self):
        """The name of one who joins. Undeclared names never come again."""
        self.lambs += 1
        return "sheep_2" if self.declared else f"sheep_{self.lambs}"

    def look(self, agent):
        """A new observation, which goes into the log."""
        kind = agent.partition("_")[0]
        episode = self.episodes.setdefault(agent, Episode(behavior=kind, team=TEAMS[kind]))
        if not episode.observations:
            self.log.append(episode)
        episode.observations.append(self.random.random(2, np.float32))
        return episode.observations[-1]

    def fate(self):
        if self.turns >= 7:
            return TRUNCATED
        return [TERMINATED, CANCELLED, None][self.random.choice(3, p=[0.15, 0.1, 0.75])]


class ParallelMeadow(Meadow, ParallelEnv):
    def reset(self, seed=None, options=None):
        self.begin(seed)
        return {agent: self.look(agent) for agent in self.agents}, {}

    def step(self, actions):
        assert set(actions) == set(self.agents)
        self.turns += 1
        observations, rewards, fates = {}, {}, {}
        for agent in list(self.agents):
            episode = self.episodes[agent]
            episode.actions.append(actions[agent])
            episode.ending = fates[agent] = self.fate()
            if episode.ending:
                self.agents.remove(agent)
            if episode.ending != CANCELLED:
                observations[agent], rewards[agent] = self.look(agent), self.random.random()
                episode.rewards.append(rewards[agent])
        if self.turns == 2 and self.agents:
            self.agents.append(lamb := self.lamb())
            observations[lamb], rewards[lamb] = self.look(lamb), 99.0
        terminations = {agent: fates.get(agent) == TERMINATED for agent in observations}
        truncations = {agent: fates.get(agent) == TRUNCATED for agent in observations}
        return observations, rewards, terminations, truncations, {}


class TurnBasedMeadow(Meadow, AECEnv):
    """Anyone may be next, even the last to move, and each move pays every agent."""

    def reset(self, seed=None, options=None):
        self.begin(seed)
        self.rewards, self._cumulative_rewards, self.infos = {}, {}, {}
        self.terminations, self.truncations = {}, {}
        for agent in self.agents:
            self._admit(agent)
        self.agent_selection = self.agents[0]

    def _admit(self, agent):
        self.rewards[agent] = self._cumulative_rewards[agent] = 0.0
        self.terminations[agent] = self.truncations[agent] = False
        self.infos[agent] = {}

    def observe(self, agent):
        self._buffer[:] = self.look(agent)
        return self._buffer

    def step(self, action):
        mover = self.agent_selection
        if self.terminations[mover] or self.truncations[mover]:
            self._was_dead_step(action)
            return
        self.turns += 1
        self.episodes[mover].actions.append(action)
        self.episodes[mover].rewards.append(0.0)
        self._cumulative_rewards[mover] = 0.0
        for agent in list(self.agents):
            self.rewards[agent] = self.random.random()
            fate = self.fate()
            if agent in self.episodes:
                self.episodes[agent].rewards[-1] += self.rewards[agent]
                self.episodes[agent].ending = fate
            self.terminations[agent] = fate == TERMINATED
            self.truncations[agent] = fate == TRUNCATED
            if fate == CANCELLED:
                self.agents.remove(agent)
                if agent in self.episodes:
                    self.episodes[agent].rewards.pop()
        self._accumulate_rewards()
        if self.turns == 2:
            self.agents.append(lamb := self.lamb())
            self._admit(lamb)
        if self.agents:
            self._skip_agent_selection = None
            self.agent_selection = self.agents[self.random.integers(len(self.agents))]
            living = [a for a in self.agents if not (self.terminations[a] or self.truncations[a])]
            if living:
                self.agent_selection = living[self.random.integers(len(living))]
            self._deads_step_first()
