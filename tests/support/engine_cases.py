"""Networks and batches on which the engines are compared."""

import numpy as np

from sparring.contract import Sensor, Spec
from sparring.engines.architecture import Architecture
from sparring.engines.seam import Optimiser, PolicyBatch, PolicyObjective, QObjective
from sparring.engines.selection import build_engine, choose_engine
from support import reference_network as reference

ENGINES = ("torch", "compiled")
ADAM = Optimiser("adam", 0.9, 0.999, 1e-5)
OPTIMISERS = {"adam": ADAM, "sgd": Optimiser("sgd"), "momentum": Optimiser("momentum_sgd", 0.8)}
Q_OBJECTIVE = QObjective(learning_rate=1e-3, max_grad_norm=0.0, huber=True, noise_penalty=0.7)
POLICY_OBJECTIVE = PolicyObjective(
    learning_rate=1e-3, max_grad_norm=0.0, clip=0.2, value_weight=0.6, entropy_weight=0.05
)


def dense(kind, hidden, activation, branches=(), continuous=0, inputs=5, **options):
    spec = Spec((Sensor((inputs,)),), branches, continuous)
    return Architecture(spec, kind, hidden, activation, **options)


NETWORKS = {
    "q": dense("q", (128, 128), "relu", (2,), inputs=4),
    "q linear": dense("q", (), "relu", (3,), inputs=1),
    "q odd widths": dense("q", (1, 7, 83), "tanh", (17,), inputs=33),
    "q dueling branches": dense("q", (40,), "swish", (3, 1, 12), dueling=True),
    "q noisy": dense("q", (32, 70), "relu", (3,), noisy_layers=2),
    "q all noisy dueling": dense("q", (19,), "tanh", (2, 4), noisy_layers=2, dueling=True),
    "q linear noisy": dense("q", (), "tanh", (4,), noisy_layers=1),
    "discrete": dense("policy", (64, 64), "tanh", (2,), inputs=4),
    "branches": dense("policy", (20, 9, 65, 3), "relu", (3, 1, 5)),
    "210 choices": dense("policy", (24,), "tanh", (210,)),
    "continuous": dense("policy", (128, 128), "swish", continuous=3),
    "hybrid": dense("policy", (33,), "swish", (4, 2), 17),
    "hybrid shared": dense("policy", (48, 31), "tanh", (3,), 2, shared_critic=True),
    "linear policy": dense("policy", (), "tanh", (3,), 1),
    "linear shared": dense("policy", (), "relu", (15,), shared_critic=True),
}


def normal(rng, *shape):
    return rng.standard_normal(shape, np.float32)


def random_parameters(architecture, rng):
    """Unlike the initial ones, none is zero, and sigmas have both signs."""
    return {
        name: normal(rng, *shape) / np.float32(np.sqrt(np.prod(shape[1:]) if shape[1:] else 9))
        for name, shape in architecture.parameter_shapes.items()
    }


def make_engine(name, architecture, optimiser=ADAM, device="cpu"):
    """The same weights and noise on every call."""
    rng = np.random.default_rng(1)
    engine = build_engine(architecture, choose_engine(architecture, name, device))
    engine.load_parameters(random_parameters(architecture, rng))
    engine.set_noise(noise_for(architecture))
    engine.set_optimiser(optimiser)
    return engine


def noise_for(architecture, seed=2):
    return normal(np.random.default_rng(seed), architecture.noise_size) / 2


def random_batch(architecture, rows, seed=3, each=False):
    """Each branch allows at most three choices. Ratios fall on both sides of the clip range."""
    rng, spec = np.random.default_rng(seed), architecture.spec
    vectors = normal(rng, rows, spec.vector_size)
    pixels = rng.integers(0, 256, (rows, spec.pixel_size), np.uint8)
    actions = normal(rng, rows, spec.action_size)
    masks = np.zeros((rows, spec.mask_size), np.bool_)
    for branch, size in enumerate(spec.branches):
        allowed = rng.integers(0, size, (rows, 3))
        masks[np.arange(rows)[:, None], spec.branch_edges[branch] + allowed] = True
        actions[:, spec.continuous + branch] = allowed[:, 0]
    log_probs = normal(rng, rows, *[spec.action_size] * each) / 3
    if architecture.kind == "policy":
        parameters = random_parameters(architecture, np.random.default_rng(1))
        outputs = reference.outputs(architecture, parameters, vectors, pixels)
        log_std = parameters.get("log_std", np.zeros(0))
        log_probs += reference.log_probs_and_entropies(
            spec, outputs, log_std, masks, actions, each
        )[0]
    targets, advantages = 2 * normal(rng, rows), normal(rng, rows)
    return PolicyBatch(vectors, pixels, masks, actions, log_probs, targets, advantages)


def update(engine, architecture, batch, **changes):
    """One step on the whole batch. Gives all the figures that the engine reports, loss first."""
    if architecture.kind == "policy":
        rows = len(batch.vectors)
        objective = POLICY_OBJECTIVE._replace(**changes)
        return np.array(engine.update_policy(batch, np.arange(rows)[None], max(rows, 1), objective))
    loss, errors = engine.update_q(
        batch.vectors,
        batch.pixels,
        batch.actions,
        batch.value_targets,
        np.abs(batch.advantages),
        Q_OBJECTIVE._replace(**changes),
    )
    return np.array([loss, *errors])


def assert_close(actual, expected, tolerance=2e-5, label=""):
    """Float32 sums err in proportion to their largest terms, so the scale is the whole array's."""
    if isinstance(expected, dict):
        assert list(actual) == list(expected)
        for name in expected:
            assert actual[name].dtype == expected[name].dtype
            assert_close(actual[name], expected[name], tolerance, name)
        return
    assert np.shape(actual) == np.shape(expected)
    scale = np.abs(expected).max(initial=0)
    np.testing.assert_allclose(
        actual, expected, rtol=0, atol=tolerance * scale + 1e-8, equal_nan=False, err_msg=label
    )


def expected_figures(network, parameters, batch, **changes):
    """What `update` should give."""
    if network.kind == "q":
        objective = Q_OBJECTIVE._replace(**changes)
        return reference.q_figures(network, parameters, batch, objective, noise_for(network))
    return reference.policy_figures(network, parameters, batch, POLICY_OBJECTIVE)


def check_against_definitions(name, network, each=False):
    """Outputs, losses, and each parameter's gradient along a random direction."""
    engine, batch = (
        make_engine(name, network),
        random_batch(network, 4 if network.images else 75, each=each),
    )
    parameters, states = engine.parameters(), batch[:2]
    assert {key: value.shape for key, value in parameters.items()} == network.parameter_shapes
    for noisy, noise in ((True, noise_for(network)), (False, None)):
        expected = reference.outputs(network, parameters, *states, noise)
        assert_close(engine.forward(*states, noisy), expected)
    assert engine.forward(*(part[:0] for part in states)).shape == (0, network.output_size)

    assert_close(update(engine, network, batch), expected_figures(network, parameters, batch))
    rng = np.random.default_rng(0)
    for key, gradient in engine.gradients().items():
        direction = rng.standard_normal(gradient.shape)
        ahead, behind = (
            expected_figures(network, parameters | {key: parameters[key] + step * direction}, batch)
            for step in (1e-8, -1e-8)
        )
        limit = 1e-3 * np.linalg.norm(gradient) + 1e-6
        assert abs((gradient * direction).sum() - (ahead[0] - behind[0]) / 2e-8) < limit, key
