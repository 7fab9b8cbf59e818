"""REINFORCE (Williams 1992): PPO's machinery with whole-episode returns and no critic."""

import math

import numpy as np

from sparring.contract import Ints
from sparring.experience.recorder import EPISODE, STEP
from sparring.experience.returns import discount_reward
from sparring.models.learners import LearnerDefs
from sparring.models.ppo_model import PPOModel
from sparring.ppo import TrainerPPOSimple


class TrainerReinforce(TrainerPPOSimple):
    """With no clip, the gradient of PPO's ratio is that of the weighted log-probability.

    An episode that is still open waits for a later update, where the ratio corrects for the
    weights having moved. With no critic, a time limit ends a return like any other ending.
    """

    _SAVED = (*TrainerPPOSimple._SAVED, "_cleared")

    def __init__(self, model: PPOModel, learner: LearnerDefs, buffer_size: int) -> None:
        super().__init__(
            model, learner, buffer_size=buffer_size, value_loss_weight=0.0, clip_epsilon=math.inf
        )
        self._cleared = 0
        """Episodes that ended before this row are spent, though some of their rows may remain."""

    def clear_data(self) -> None:
        self._cleared = self.buffer.added
        open_episodes = self._recorder.ledger[:, EPISODE]
        self.buffer.first = int(open_episodes[open_episodes >= 0].min(initial=self.buffer.added))

    def _estimate(self) -> Ints:
        buffer, columns = self.buffer, self.buffer.columns
        new = buffer.places(self._cleared)
        last_rows = columns["Trace"][new[(columns["GameEnd"] | columns["TimeLimit"])[new, 0]]]
        last_rows = last_rows[np.argsort(last_rows[:, EPISODE])]
        places = buffer.places()
        places = places[np.isin(columns["Trace"][places, EPISODE], last_rows[:, EPISODE])]

        trace, lengths = columns["Trace"][places], last_rows[:, STEP] + 1
        cells = np.searchsorted(last_rows[:, EPISODE], trace[:, EPISODE]), trace[:, STEP]
        rewards = np.zeros((len(lengths), lengths.max(initial=0)), np.float32)
        rewards[cells] = columns["Reward"][places, 0]
        returns = discount_reward(rewards, lengths, self.reward_discount_factor)[cells]
        columns["Advantage"][places, 0] = columns["TargetValue"][places, 0] = returns
        if len(places):
            self._update_normalisers(buffer.places(self._estimated))
            self._estimated = buffer.added
        return places
