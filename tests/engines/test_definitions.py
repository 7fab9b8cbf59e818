"""Both engines against values worked out in float64 from the definitions."""

import numpy as np
import pytest

from sparring.contract import Sensor, Spec
from sparring.engines.architecture import Architecture, Convolution
from support import reference_network as reference
from support.engine_cases import (
    ENGINES,
    NETWORKS,
    OPTIMISERS,
    assert_close,
    check_against_definitions,
    dense,
    expected_figures,
    make_engine,
    random_batch,
    update,
)

SENSORS = (
    Sensor((3,)),
    Sensor((2, 15, 13), image=True),
    Sensor((3, 11, 11)),
    Sensor((2, 2)),
    Sensor((1, 12, 12), image=True),
)
ENCODER = (Convolution(4, 3, padding=1, pool=2, residual_blocks=2), Convolution(3, 2, stride=2))
VISUAL = {
    "noisy convolutions": Architecture(
        Spec(SENSORS, (3, 2), frames=3),
        *("q", (9,), "relu", ENCODER),
        dueling=True,
        noisy_layers=1,
        noisy_convolutions=True,
    ),
    "visual policy": Architecture(Spec(SENSORS, (3,), 2), "policy", (8,), "swish", ENCODER),
    "image alone": Architecture(Spec(SENSORS[1:2], (4,)), "q", (), "relu", ENCODER),
    "flattened images": Architecture(Spec(SENSORS, (2,), frames=2), "q", (6,), "tanh"),
}
CASES = {
    f"{engine} {label}": (engine, network)
    for engine, networks in (("torch", NETWORKS | VISUAL), ("compiled", NETWORKS))
    for label, network in networks.items()
}
every_case = pytest.mark.parametrize(("name", "network"), CASES.values(), ids=CASES)
every_engine = pytest.mark.parametrize("name", ENGINES)


@every_case
def test_outputs_losses_and_gradients(name, network):
    check_against_definitions(name, network)


@pytest.mark.parametrize("case", [case for case in CASES if CASES[case][1].kind == "policy"])
def test_a_ratio_for_each_action(case):
    check_against_definitions(*CASES[case], each=True)


@every_engine
def test_squared_loss(name):
    network = NETWORKS["q noisy"]
    engine, batch = make_engine(name, network), random_batch(network, 23)
    expected = expected_figures(network, engine.parameters(), batch, huber=False)
    assert_close(update(engine, network, batch, huber=False), expected)


@every_engine
def test_the_noise_penalty_is_the_mean_size_of_the_last_sigmas(name):
    network = dense("q", (2,), "relu", (2,), noisy_layers=2)
    engine, batch = make_engine(name, network), random_batch(network, 3)
    sigmas = {
        "q.dense1.weight_sigma": np.array([[1, -2], [0, 4]], np.float32),
        "q.dense1.bias_sigma": np.array([-5, 6], np.float32),
    }
    engine.load_parameters(engine.parameters() | sigmas)
    weightless = batch._replace(advantages=np.zeros(3, np.float32))
    assert update(engine, network, weightless, noise_penalty=4.0)[0] == pytest.approx(4 * 18 / 6)
    for key, gradient in engine.gradients().items():
        assert_close(gradient, np.sign(sigmas.get(key, 0 * gradient)) * 4 / 6)


@every_engine
def test_the_cases_reach_both_sides_of_the_clip_range_and_of_hubers_threshold(name):
    policy, q = NETWORKS["hybrid"], NETWORKS["q"]
    assert 0.2 < update(make_engine(name, policy), policy, random_batch(policy, 23))[-1] < 0.8
    errors = update(make_engine(name, q), q, random_batch(q, 23))[1:]
    assert 0.2 < (abs(errors) > 1).mean() < 0.8


@every_engine
def test_an_enormous_ratio_is_capped_and_gives_no_gradient(name):
    network = NETWORKS["hybrid"]
    engine, batch = make_engine(name, network), random_batch(network, 1)
    batch = batch._replace(log_probs=batch.log_probs - 500, advantages=-np.ones(1, np.float32))
    figures = update(engine, network, batch, value_weight=0.0, entropy_weight=0.0)
    assert figures[1] == pytest.approx(np.exp(20))
    assert not any(gradient.any() for gradient in engine.gradients().values())


@every_engine
def test_a_masked_choice_has_no_say_however_large_its_logit(name):
    network = NETWORKS["210 choices"]
    batch = random_batch(network, 5)
    blocked = ~batch.masks.any(0)
    plain, tempted = make_engine(name, network), make_engine(name, network)
    parameters = tempted.parameters()
    parameters["actor.dense1.bias"][blocked] = 1e30
    tempted.load_parameters(parameters)
    assert update(tempted, network, batch).tolist() == update(plain, network, batch).tolist()
    assert not tempted.gradients()["actor.dense1.weight"][blocked].any()


@every_engine
@pytest.mark.parametrize("optimiser", OPTIMISERS.values(), ids=OPTIMISERS)
def test_clipping_and_optimiser_steps(name, optimiser):
    network = NETWORKS["hybrid"]
    engine = make_engine(name, network, optimiser)

    def flat(arrays):
        return np.concatenate([array.ravel() for array in arrays.values()]).astype(float)

    start, moved, first, second = flat(engine.parameters()), 0.0, 0.0, 0.0
    beta1, beta2 = optimiser.momentum, optimiser.variance_momentum
    for step in range(1, 5):
        batch = random_batch(network, 9, seed=step)
        update(engine, network, batch, learning_rate=0.01, max_grad_norm=0.3)
        gradient = flat(engine.gradients())
        assert np.linalg.norm(gradient) == pytest.approx(0.3, rel=1e-5)
        if optimiser.kind == "adam":
            first = beta1 * first + (1 - beta1) * gradient
            second = beta2 * second + (1 - beta2) * gradient**2
            deviation = np.sqrt(second / (1 - beta2**step)) + optimiser.epsilon
            moved -= 0.01 * first / (1 - beta1**step) / deviation
        else:
            first = beta1 * first + gradient
            moved -= 0.01 * first
        np.testing.assert_allclose(flat(engine.parameters()), start + moved, rtol=3e-7, atol=1e-7)


@pytest.mark.parametrize("activation", reference.ACTIVATIONS)
def test_compiled_activations_are_accurate_over_the_whole_range(activation):
    network = dense("q", (1,), activation, (1,), inputs=1)
    engine = make_engine("compiled", network)
    identity = {key: np.full(s, len(s) - 1.0) for key, s in network.parameter_shapes.items()}
    engine.load_parameters(identity)
    sizes = np.concatenate([np.geomspace(1e-30, 1e30, 999), np.linspace(0.001, 20, 9999)])
    x = np.concatenate([[0], sizes, -sizes]).astype(np.float32)[:, None]
    expected = reference.ACTIVATIONS[activation](x.astype(float))
    actual = engine.forward(x, np.empty((len(x), 0), np.uint8))
    # Far down its tail, Swish levels off at x * exp(-80) and not at 0.
    assert (abs(actual - expected) <= 2e-6 * abs(expected) + 1e-34 * abs(x)).all()
