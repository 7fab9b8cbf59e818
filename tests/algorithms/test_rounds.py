"""A tick is two compiled calls, and a round of off-policy updates is one."""

import numpy as np
import pytest

from sparring import LearnerDefs, train
from sparring.native import mailbox, tasks
from support.run_games import Corridor
from support.trainers import Script, dql, play, q_model, sac, sac_model, same_weights


@pytest.fixture
def calls(monkeypatch):
    """The names of the entry points, as they are called."""
    names = []
    for module, name in (
        (tasks, "_runner"),
        (mailbox, "requests_entry"),
        (mailbox, "outcomes_entry"),
    ):
        entry = getattr(module, name)
        monkeypatch.setattr(module, name, lambda e=entry, n=name: names.append(n) or e())
    return names


@pytest.mark.parametrize("algo", ["dqn", "nrowan", "sac"])
def test_a_run_makes_two_calls_a_tick_and_one_a_round(algo, calls, tmp_path):
    pace = {"warmup": 10, "train_every": 5, "gradient_steps": 10, "reward_scale": -1}
    train(Corridor, algo=algo, steps=100, out=tmp_path, progress=False, **pace)
    counts = dict(zip(*np.unique(calls, return_counts=True), strict=True))
    assert counts == {"requests_entry": 100, "outcomes_entry": 100, "_runner": 18}


@pytest.mark.parametrize(
    "make",
    [
        lambda: dql(q_model(normalize=True), LearnerDefs.adam(), target_model_update_interval=7),
        lambda: sac(sac_model(normalize=True), LearnerDefs.adam(), priority_exponent=0.5),
    ],
    ids=["dqn", "sac"],
)
def test_a_round_gives_what_its_steps_would_one_by_one(make):
    at_once, singly, losses = make(), make(), []
    for trainer in (at_once, singly):
        play(trainer, Script(), 9)
    metrics = at_once.algorithm.update(at_once._options(), 8, steps=230)
    for _ in range(230):
        singly.train_random_batch(8)
        losses.append(singly.last_loss)
    assert same_weights(at_once.model, singly.model)
    assert metrics["loss"] == pytest.approx(np.mean(losses))
