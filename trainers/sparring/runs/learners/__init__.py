"""One behaviour's trainer, with the settings' rules for when and how it updates."""

from sparring.engines.architecture import Architecture
from sparring.runs.learners.base import Learner
from sparring.runs.learners.off_policy import QLearner
from sparring.runs.learners.on_policy import PolicyLearner

__all__ = ["Learner", "learner_class"]


def learner_class(architecture: Architecture) -> type[Learner]:
    return QLearner if architecture.kind == "q" else PolicyLearner
