"""What `Engine` promises besides its arithmetic."""

import copy

import numpy as np
import pytest

from sparring.engines.selection import build_engine, choose_engine
from sparring.errors import CallOrderError
from support.engine_cases import (
    ADAM,
    ENGINES,
    NETWORKS,
    OPTIMISERS,
    make_engine,
    noise_for,
    random_batch,
    update,
)

pytestmark = pytest.mark.parametrize("name", ENGINES)
both_kinds = pytest.mark.parametrize("label", ["q noisy", "q all noisy dueling", "hybrid"])


def everything(engine):
    arrays = engine.parameters() | engine.optimiser_state()
    return {key: (value.dtype, value.tobytes()) for key, value in arrays.items()}


@both_kinds
@pytest.mark.parametrize("optimiser", OPTIMISERS.values(), ids=OPTIMISERS)
def test_a_rebuilt_engine_continues_bit_for_bit(name, label, optimiser):
    network = NETWORKS[label]
    straight, resumed = (make_engine(name, network, optimiser) for _ in range(2))
    for step, rows in enumerate((150, 3, 70, 1)):
        batch = random_batch(network, rows, seed=step)
        figures = [update(each, network, batch, max_grad_norm=0.5) for each in (straight, resumed)]
        assert figures[0].tobytes() == figures[1].tobytes()
        assert everything(resumed) == everything(straight)
        parameters, state = resumed.parameters(), resumed.optimiser_state()
        resumed = make_engine(name, network, optimiser)
        resumed.load_parameters(parameters)
        resumed.load_optimiser_state(state)


@pytest.mark.parametrize(
    ("kind", "moments"), [("sgd", []), ("momentum", ["first"]), ("adam", ["first", "second"])]
)
def test_setting_an_optimiser_starts_afresh(name, kind, moments):
    network = NETWORKS["hybrid"]
    engine = make_engine(name, network)
    update(engine, network, random_batch(network, 4))
    engine.set_optimiser(OPTIMISERS[kind])
    state = engine.optimiser_state()
    shapes = network.parameter_shapes.items()
    expected = {"steps": (1,)} | {f"{m}.{key}": shape for m in moments for key, shape in shapes}
    assert {key: value.shape for key, value in state.items()} == expected
    assert state["steps"].dtype == np.int64
    assert not any(value.any() for value in state.values())


@both_kinds
def test_arrays_are_neither_kept_nor_changed(name, label):
    network = NETWORKS[label]
    engine, twin = make_engine(name, network), make_engine(name, network)
    batch, noise = random_batch(network, 6), noise_for(network)
    parameters, state = engine.parameters(), engine.optimiser_state()
    engine.load_parameters(parameters)
    engine.load_optimiser_state(state)
    engine.set_noise(noise)
    given = [*batch, noise, *parameters.values(), *state.values()]
    originals = copy.deepcopy(given)
    for each in (engine, twin):
        update(each, network, batch)
    assert all(map(np.array_equal, given, originals))

    returned = [engine.forward(*batch[:2]), engine.log_std()]
    for arrays in (engine.parameters(), engine.optimiser_state(), engine.gradients()):
        returned += arrays.values()
    for array in given + returned:
        assert array.flags.c_contiguous
        array.fill(1)
    for each in (engine, twin):
        update(each, network, random_batch(network, 6))
    assert everything(engine) == everything(twin)


def test_read_only_and_strided_states_give_the_same_outputs(name):
    network = NETWORKS["discrete"]
    engine = make_engine(name, network)
    vectors, pixels = random_batch(network, 6)[:2]
    expected, strided = engine.forward(vectors, pixels), np.asfortranarray(vectors)
    vectors.flags.writeable = False
    for states in (vectors, strided):
        np.testing.assert_array_equal(engine.forward(states, pixels), expected)


def test_noisy_outputs_follow_every_change(name):
    network = NETWORKS["q noisy"]
    engine, batch = make_engine(name, network), random_batch(network, 3)
    first, noise = engine.parameters(), noise_for(network, seed=9)
    for change in (
        lambda: engine.set_noise(noise),
        lambda: update(engine, network, batch),
        lambda: engine.load_parameters(first),
    ):
        before = engine.forward(*batch[:2], True)
        change()
        fresh = make_engine(name, network)
        fresh.load_parameters(engine.parameters())
        fresh.set_noise(noise)
        after = engine.forward(*batch[:2], True)
        np.testing.assert_array_equal(after, fresh.forward(*batch[:2], True))
        assert not np.array_equal(after, before)


def test_noise_starts_as_zeros_and_updates_need_an_optimiser(name):
    network = NETWORKS["q noisy"]
    engine, batch = build_engine(network, choose_engine(network, name)), random_batch(network, 3)
    engine.load_parameters(network.initial_parameters(np.random.default_rng(0)))
    np.testing.assert_array_equal(engine.forward(*batch[:2], True), engine.forward(*batch[:2]))
    with pytest.raises(CallOrderError, match="no optimiser"):
        update(engine, network, batch)


@both_kinds
def test_an_empty_batch_changes_nothing(name, label):
    network = NETWORKS[label]
    engine = make_engine(name, network)
    before = everything(engine)
    assert not update(engine, network, random_batch(network, 0)).any()
    assert everything(engine) == before


@both_kinds
@pytest.mark.parametrize("field", ["vectors", "value_targets", "advantages"])
def test_nan_reaches_the_loss_and_a_reload_recovers(name, label, field):
    network = NETWORKS[label]
    engine, twin = make_engine(name, network), make_engine(name, network)
    batch = random_batch(network, 5)
    getattr(batch, field)[2] = np.nan
    assert np.isnan(update(engine, network, batch, max_grad_norm=0.5)[0])
    assert all(np.isnan(value).all() for value in engine.parameters().values())

    engine.load_parameters(twin.parameters())
    engine.set_optimiser(ADAM)
    for each in (engine, twin):
        update(each, network, random_batch(network, 5), max_grad_norm=0.5)
    assert everything(engine) == everything(twin)


@both_kinds
def test_a_deep_copy_is_a_whole_and_separate_engine(name, label):
    network = NETWORKS[label]
    engine, batch = make_engine(name, network), random_batch(network, 5)
    update(engine, network, batch)
    twin, before = copy.deepcopy(engine), everything(engine)
    update(twin, network, batch)
    assert everything(engine) == before
    update(engine, network, batch)
    assert everything(twin) == everything(engine)


def test_an_idle_units_moments_end_as_zeros_and_not_as_denormals(name):
    network = NETWORKS["q linear"]
    engine, batch = make_engine(name, network), random_batch(network, 1)
    state = engine.optimiser_state()
    state["first.q.dense0.bias"].fill(1e-33)
    engine.load_optimiser_state(state)
    for _ in range(150):
        update(engine, network, batch._replace(advantages=np.zeros(1, np.float32)))
    assert not engine.optimiser_state()["first.q.dense0.bias"].any()
