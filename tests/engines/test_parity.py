"""The compiled engine against the torch engine, a step at a time."""

import numpy as np
import pytest

from support.engine_cases import (
    ENGINES,
    NETWORKS,
    OPTIMISERS,
    POLICY_OBJECTIVE,
    assert_close,
    make_engine,
    noise_for,
    random_batch,
    update,
)

every_network = pytest.mark.parametrize("network", NETWORKS.values(), ids=NETWORKS)


@every_network
@pytest.mark.parametrize("rows", [0, 1, 11, 203])
def test_outputs_losses_and_gradients_agree(network, rows):
    oracle, engine = (make_engine(name, network) for name in ENGINES)
    batch = random_batch(network, rows)
    for noisy in (False, True):
        assert_close(engine.forward(*batch[:2], noisy), oracle.forward(*batch[:2], noisy))
    assert_close(update(engine, network, batch), update(oracle, network, batch))
    assert_close(engine.gradients(), oracle.gradients(), 1e-4)


@every_network
@pytest.mark.parametrize("optimiser", OPTIMISERS.values(), ids=OPTIMISERS)
@pytest.mark.parametrize("max_grad_norm", [0.0, 0.05, 1e3])
def test_steps_agree_and_state_moves_between_engines(network, optimiser, max_grad_norm):
    oracle, engine = engines = [make_engine(name, network, optimiser) for name in ENGINES]
    for step in range(3):
        batch = random_batch(network, 37, seed=step)
        before = oracle.parameters()
        changes = {"huber": step == 1} if network.kind == "q" else {}
        for each in engines:
            each.set_noise(noise_for(network, step))
            update(each, network, batch, max_grad_norm=max_grad_norm, **changes)
        assert_close(engine.gradients(), oracle.gradients(), 1e-4)
        assert_close(engine.optimiser_state(), oracle.optimiser_state(), 1e-4)
        assert_close(engine.log_std(), oracle.log_std())
        actual, expected = engine.parameters(), oracle.parameters()
        for name, start in before.items():
            # Judged against the size of the step, down to the last bits of the parameter.
            limit = 0.01 * abs(expected[name] - start).max() + 2 * np.spacing(abs(start).max())
            assert abs(actual[name] - expected[name]).max() <= limit, name
        source, receiver = engines[step % 2], engines[1 - step % 2]
        receiver.load_parameters(source.parameters())
        receiver.load_optimiser_state(source.optimiser_state())


@pytest.mark.parametrize("batch_size", [1, 16, 100, 1000])
def test_epochs_of_minibatches_agree(batch_size):
    network, rows = NETWORKS["hybrid shared"], 101 if batch_size > 1 else 9
    batch, rng = random_batch(network, rows + 20), np.random.default_rng(0)
    orders = np.stack([rng.permutation(rows + 20)[:rows] for _ in range(3)])
    oracle, engine = (make_engine(name, network, OPTIMISERS["momentum"]) for name in ENGINES)
    arguments = batch, orders, batch_size, POLICY_OBJECTIVE._replace(max_grad_norm=0.5)
    assert_close(engine.update_policy(*arguments), oracle.update_policy(*arguments))
    assert_close(engine.parameters(), oracle.parameters())
    assert engine.optimiser_state()["steps"] == [3 * max(1, rows // batch_size)]
