"""A user's own torch module, and what the torch engine leaves alone."""

import numpy as np
import pytest
import torch
from torch import nn

from sparring.contract import Sensor, Spec
from sparring.engines.architecture import Architecture
from sparring.engines.selection import build_engine, choose_engine
from sparring.errors import InputError
from support.engine_cases import (
    ADAM,
    NETWORKS,
    assert_close,
    dense,
    make_engine,
    random_batch,
    update,
)

Q = dense("q", (), "relu", (3,))
POLICY = dense("policy", (), "relu", (3,), 2)


class Function(nn.Module):
    def __init__(self, function, **parts):
        super().__init__()
        self.function = function
        for name, part in parts.items():
            self.add_module(name, part)

    def forward(self, states):
        return self.function(self, states)


def engine_for(network, module):
    engine = build_engine(network, choose_engine(network, custom_module=True), module=module)
    engine.set_optimiser(ADAM)
    return engine


@pytest.mark.parametrize("value_shape", [(-1,), (-1, 1)])
def test_a_module_trains_as_the_same_built_in_network_does(value_shape):
    def rename(arrays):
        return {key.replace(".dense0", ""): value for key, value in arrays.items()}

    module = Function(
        lambda self, x: (self.actor(x), self.critic(x).reshape(value_shape)),
        actor=nn.Linear(5, 5),
        critic=nn.Linear(5, 1),
    )
    engine, built_in = engine_for(POLICY, module), make_engine("torch", POLICY)
    engine.load_parameters(rename(built_in.parameters()))
    batch = random_batch(POLICY, 9)
    assert_close(update(engine, POLICY, batch), update(built_in, POLICY, batch))
    assert_close(engine.parameters(), rename(built_in.parameters()))
    assert_close(engine.optimiser_state(), rename(built_in.optimiser_state()))


def test_a_module_keeps_its_weights_and_sees_stacked_images_as_scaled_channels():
    network = Architecture(Spec((Sensor((2, 3, 4), image=True),), (3,), frames=2), "q", (), "relu")
    module = nn.Sequential(nn.Conv2d(4, 3, (3, 4)), nn.Flatten())
    vectors, pixels = random_batch(network, 5)[:2]
    expected = module(torch.from_numpy(pixels).reshape(5, 4, 3, 4) / 255).detach().numpy()
    assert_close(engine_for(network, module).forward(vectors, pixels), expected)


def test_buffers_are_saved_and_change_only_in_updates():
    def build():
        return engine_for(Q, nn.Sequential(nn.Linear(5, 3), nn.BatchNorm1d(3)))

    engine, resumed, batch = build(), build(), random_batch(Q, 8)
    engine.forward(*batch[:2])
    assert engine.parameters()["1.num_batches_tracked"] == 0
    update(engine, Q, batch)
    assert engine.parameters()["1.num_batches_tracked"] == 1
    resumed.load_parameters(engine.parameters())
    resumed.load_optimiser_state(engine.optimiser_state())
    for each in (engine, resumed):
        assert np.isfinite(update(each, Q, random_batch(Q, 1))).all()
    np.testing.assert_array_equal(resumed.forward(*batch[:2]), engine.forward(*batch[:2]))


def test_frozen_unused_and_shared_parameters():
    head = nn.Linear(5, 3)
    module = Function(
        lambda self, x: self.head(self.frozen(x.relu_())),
        frozen=nn.Linear(5, 5).requires_grad_(False),
        head=head,
        alias=head,
        unused=nn.Linear(1, 1),
    )
    engine, batch = engine_for(Q, module), random_batch(Q, 8)
    before = engine.parameters()
    with torch.no_grad():
        update(engine, Q, batch, max_grad_norm=0.5)
    moved = {key: abs(value - before[key]).max() for key, value in engine.parameters().items()}
    assert {key.split(".")[0] for key in moved if moved[key]} == {"head", "alias"}
    assert moved["head.weight"] == pytest.approx(1e-3, rel=0.01)
    assert (batch.vectors < 0).any()


@pytest.mark.parametrize(
    ("network", "module", "message"),
    [
        (Q, nn.Linear(5, 4), r"Q values of shape \(2, 3\). It returned \(2, 4\)"),
        (Q, Function(lambda self, x: None), "It returned a NoneType"),
        (Q, nn.Linear(6, 3), r"failed on a float tensor of shape \(2, 5\)"),
        (Q, nn.Linear, "must be a torch.nn.Module"),
        (POLICY, nn.Linear(5, 6), "must return a pair"),
        (POLICY, Function(lambda self, x: (x, x)), r"It returned \[\(2, 5\), \(2, 5\)\]"),
        (Architecture(Spec((Sensor((1,)),) * 2, (2,)), "q", (), "relu"), nn.Tanh(), "one sensor"),
    ],
)
def test_a_module_that_does_not_fit_is_refused_at_once(network, module, message):
    with pytest.raises(InputError, match=message):
        engine_for(network, module)


def test_a_module_with_nothing_to_train_can_play_but_not_learn():
    module = nn.Linear(5, 3).requires_grad_(False)
    engine = build_engine(Q, choose_engine(Q, custom_module=True), module=module)
    assert engine.forward(*random_batch(Q, 2)[:2]).shape == (2, 3)
    with pytest.raises(InputError, match="no parameters"):
        engine.set_optimiser(ADAM)


def test_torchs_global_seed_and_threads_are_left_alone():
    network, module = NETWORKS["q noisy"], nn.Linear(5, 3)
    seed, threads = torch.get_rng_state(), torch.get_num_threads()
    update(make_engine("torch", network), network, random_batch(network, 3))
    engine_for(Q, module)
    assert torch.equal(torch.get_rng_state(), seed)
    assert torch.get_num_threads() == threads


def test_a_huge_batch_reaches_the_module_in_pieces():
    network, sizes = dense("q", (), "relu", (3,), inputs=5000), []
    module = Function(lambda self, x: sizes.append(len(x)) or x[:, :3])
    engine = build_engine(network, choose_engine(network, custom_module=True), module=module)
    vectors, pixels = random_batch(network, 2000)[:2]
    np.testing.assert_array_equal(engine.forward(vectors, pixels), vectors[:, :3])
    assert max(sizes) < 1000
