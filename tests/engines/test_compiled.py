"""What only machine code can get wrong."""

import json
import os
import platform
import shutil
import subprocess
import sys
import tracemalloc
from pathlib import Path

import numpy as np
import pytest

import sparring
from sparring.engines.compiled.target import IS_ARM, IS_X86, LANES
from sparring.engines.seam import Optimiser
from sparring.errors import InputError
from support.engine_cases import (
    NETWORKS,
    POLICY_OBJECTIVE,
    dense,
    make_engine,
    random_batch,
    update,
)

TESTS = Path(__file__).parents[1]


def run_python(code, *paths, **environment):
    environment["PYTHONPATH"] = os.pathsep.join(map(str, (*paths, TESTS)))
    printed = subprocess.check_output([sys.executable, "-c", code], env=os.environ | environment)
    return json.loads(printed)


@pytest.mark.parametrize("activation", ["tanh", "relu", "swish"])
@pytest.mark.parametrize("hidden", [(), (1,), (20, 20)])
@pytest.mark.parametrize("bad", [np.nan, np.inf, -np.inf])
def test_whatever_is_not_finite_comes_out_as_nan(activation, hidden, bad):
    network = dense("q", hidden, activation, (3,))
    engine, batch = make_engine("compiled", network), random_batch(network, 4)
    vectors = batch.vectors.copy()
    vectors[2, 1] = bad
    outputs = engine.forward(vectors, batch.pixels)
    assert np.isnan(outputs[2]).all()
    assert np.isfinite(outputs[[0, 1, 3]]).all()

    sound = engine.parameters()
    for key in sound:
        spoilt = sound[key].copy()
        spoilt.flat[0] = bad
        engine.load_parameters(sound | {key: spoilt})
        assert np.isnan(engine.forward(*batch[:2])[:, 0]).all(), key


def test_a_rows_outputs_do_not_depend_on_its_neighbours():
    network = NETWORKS["branches"]
    engine = make_engine("compiled", network)
    vectors, pixels = random_batch(network, 139)[:2]
    alone = [engine.forward(row[None], pixels[:1])[0] for row in vectors]
    np.testing.assert_array_equal(engine.forward(vectors, pixels), alone)


def test_a_huge_batch_needs_no_memory_but_its_outputs():
    network = NETWORKS["q"]
    engine = make_engine("compiled", network)
    vectors, pixels = random_batch(network, 100_000)[:2]
    engine.forward(vectors[:1], pixels[:1])
    tracemalloc.start()
    outputs = engine.forward(vectors, pixels)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert outputs.nbytes <= peak < outputs.nbytes + 100_000
    np.testing.assert_array_equal(outputs[-1:], engine.forward(vectors[-1:], pixels[-1:]))


@pytest.mark.skipif(not (IS_X86 or IS_ARM), reason=f"no flush mode on {platform.machine()}")
@pytest.mark.parametrize("label", ["q", "discrete"])
def test_idle_moments_reach_zero_and_the_callers_denormals_survive(label):
    network, tiny = NETWORKS[label], np.finfo(np.float32).tiny
    engine, batch = make_engine("compiled", network), random_batch(network, 2)
    state = engine.optimiser_state()
    for key in state.keys() - {"steps"}:
        state[key].fill(tiny)
    engine.load_optimiser_state(state)
    changes = {"value_weight": 0.0, "entropy_weight": 0.0} if network.kind == "policy" else {}
    update(engine, network, batch._replace(advantages=np.zeros(2, np.float32)), **changes)
    engine.forward(*batch[:2])
    assert not any(
        v.tobytes().strip(b"\0") for k, v in engine.optimiser_state().items() if "." in k
    )
    assert (tiny / np.float32(4)).tobytes() == np.int32(1 << 21).tobytes()


def test_adam_without_epsilon_keeps_the_padding_clean():
    network = NETWORKS["q odd widths"]
    engine = make_engine("compiled", network, Optimiser("adam", 0.9, 0.999, 0.0))
    batch = random_batch(network, 8)
    update(engine, network, batch)
    assert np.isfinite(engine.forward(*batch[:2])).all()


@pytest.mark.parametrize("label", ["q", "discrete"])
def test_arrays_that_do_not_fit_are_refused_before_anything_changes(label):
    network = NETWORKS[label]
    engine, batch = make_engine("compiled", network), random_batch(network, 4)
    for field in ("vectors", "actions"):
        with pytest.raises(InputError, match="shape"):
            update(engine, network, batch._replace(**{field: np.zeros((4, 9), np.float32)}))
    with pytest.raises(InputError, match="shape"):
        update(engine, network, batch._replace(value_targets=batch.value_targets[:3]))
    with pytest.raises(InputError, match="shape"):
        engine.forward(batch.vectors[:, :3], batch.pixels)
    for choice in (-1, 2, np.nan):
        with pytest.raises(InputError, match="choices"):
            update(engine, network, batch._replace(actions=np.full((4, 1), choice, np.float32)))
    assert engine.optimiser_state()["steps"] == [0]


@pytest.mark.parametrize(("index", "batch_size"), [(-1, 2), (4, 2), (0, 0)])
def test_minibatches_stay_inside_the_batch(index, batch_size):
    network = NETWORKS["discrete"]
    engine, batch = make_engine("compiled", network), random_batch(network, 4)
    with pytest.raises(InputError, match="4 rows"):
        engine.update_policy(batch, np.array([[0, index]]), batch_size, POLICY_OBJECTIVE)


ON_OTHER_REGISTERS = """
import sys
from sparring.engines.compiled.target import LANES
from support.engine_cases import NETWORKS, check_against_definitions

for network in NETWORKS.values():
    check_against_definitions("compiled", network)
assert "torch" not in sys.modules
print(LANES)
"""


@pytest.mark.skipif(not IS_X86, reason="names x86 processors")
@pytest.mark.parametrize(("processor", "lanes"), [("haswell", 8), ("generic", 4)])
def test_narrower_registers_give_the_same_answers(processor, lanes):
    if lanes >= LANES:
        pytest.skip("this processor's own registers are no wider")
    assert run_python(ON_OTHER_REGISTERS, NUMBA_CPU_NAME=processor, NUMBA_CPU_FEATURES="") == lanes


FIRST_CALL = """
import json, logging, logging.handlers
from support.engine_cases import NETWORKS, make_engine, random_batch

log = logging.handlers.BufferingHandler(99)
logging.getLogger("sparring").addHandler(log)
logging.getLogger("sparring").setLevel("DEBUG")
network = NETWORKS["q"]
outputs = make_engine("compiled", network).forward(*random_batch(network, 1)[:2])
print(json.dumps([[record.getMessage() for record in log.buffer], outputs.tolist()]))
"""


def test_the_cache_is_used_until_any_source_file_changes(tmp_path):
    package = tmp_path / "café games" / "sparring"
    shutil.copytree(
        Path(sparring.__file__).parent, package, ignore=shutil.ignore_patterns("__pycache__")
    )
    notices, outputs = run_python(FIRST_CALL, package.parent)
    assert notices == ["Compiling forward for this processor. This happens once."]
    assert run_python(FIRST_CALL, package.parent) == [[], outputs]

    callee = package / "engines" / "compiled" / "activations.py"
    source = callee.read_text(encoding="utf-8")
    callee.write_text(source.replace("if_less(0.0, x, x, 0.0)", "x"), encoding="utf-8")
    new_notices, new_outputs = run_python(FIRST_CALL, package.parent)
    assert new_notices == notices
    assert new_outputs != outputs
