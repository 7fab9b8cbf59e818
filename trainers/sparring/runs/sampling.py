"""How a trained policy draws its actions, when it is not to take the best."""

import logging
from collections.abc import Callable
from functools import partial

import numpy as np

from sparring.errors import InputError
from sparring.graph.values import Variable
from sparring.models.actor import Actor
from sparring.models.dql_model import DQLModel
from sparring.models.memory import Memories
from sparring.models.model import Model
from sparring.settings.declarations import Settings

_log = logging.getLogger("sparring")


class Sampling:
    """Q values are no distribution, so DQN is epsilon-greedy, with its schedule's last epsilon."""

    def __init__(
        self, settings: Callable[[], Settings], seed: int | None, or_greedy: bool = False
    ) -> None:
        self._settings, self._or_greedy = settings, or_greedy
        self._rng = np.random.default_rng(seed)

    def actor(self, behavior: str, model: Model, memories: Memories | None = None) -> Actor:
        if not isinstance(model, DQLModel):
            return Actor(model, self._rng, memories=memories)
        own = self._settings().of(behavior)
        if own.algo != "dqn" or not own.epsilon_end:
            problem = (
                f"'{behavior}' has Q values, and no chance of a random action in its settings, so "
                "there is nothing to sample."
            )
            if not self._or_greedy:
                raise InputError(f"{problem} Let it play deterministically.")
            _log.warning("%s It plays its best actions.", problem)
            return Actor(model, memories=memories)
        policy = partial(model.policy, epsilon=Variable(own.epsilon_end))
        return Actor(model, self._rng, policy=policy, memories=memories)
