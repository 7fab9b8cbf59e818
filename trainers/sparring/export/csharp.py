"""The file that `Policy.Load` reads in C#. docs/policy-format.md gives its layout."""

import itertools
import zlib
from collections.abc import Callable
from typing import Any

import numpy as np

from sparring.contract import Floats, Observations
from sparring.errors import DivergedError, InputError, SparringError
from sparring.models.model import Model
from sparring.models.normaliser import CLIP

MAGIC = b"SPPOLICY"
FORMAT_VERSION = 1

_ACTIVATIONS: dict[str, Callable[[Any], Any]] = {
    "tanh": np.tanh,
    "relu": lambda x: np.maximum(x, 0),
    "swish": lambda x: x * (1 + np.tanh(x / 2)) / 2,
}
"""In the order in which the file numbers them."""


def csharp_policy(model: Model) -> bytes:
    """All that acting needs: no critic, no noise and no optimiser."""
    architecture, spec, parameters = model.architecture, model.spec, model.parameters()
    if architecture.images or model.module is not None:
        raise InputError(
            "The C# policy runs Sparring's dense networks, and this one reads images or is your "
            "own torch module. Export it as ONNX instead."
        )
    tower = architecture.towers["q" if architecture.kind == "q" else "actor"]
    layers = [
        (parameters[f"{each.name}.weight"], parameters[f"{each.name}.bias"]) for each in tower
    ]
    # A last output for the state's value, dueling or a critic's, changes no choice.
    weight, bias = layers[-1]
    layers[-1] = weight[: model.action_size], bias[: model.action_size]

    normaliser = model.normaliser
    numbers = [normaliser.shift, normaliser.scale, np.array([CLIP])] if normaliser else []
    numbers += [*itertools.chain(*layers), parameters.get("log_std", np.empty(0))]
    if not all(np.isfinite(array).all() for array in numbers):
        raise DivergedError
    _check_against(model, layers)

    counts = [
        FORMAT_VERSION,
        architecture.kind == "q",
        list(_ACTIVATIONS).index(architecture.activation),
        normaliser is not None,
        spec.vector_size,
        spec.continuous,
        len(spec.branches),
        len(architecture.hidden),
        *spec.branches,
        *architecture.hidden,
    ]
    content = MAGIC + np.array(counts, "<u4").tobytes()
    content += b"".join(array.astype("<f4").tobytes() for array in (*numbers, spec.action_map))
    return content + zlib.crc32(content).to_bytes(4, "little")


def _check_against(model: Model, layers: list[tuple[Floats, Floats]]) -> None:
    """The layers alone must give the model's outputs, but for a constant in each branch."""
    spec, seen = model.spec, Observations.blank(model.spec, 16)
    seen.vectors[:] = np.random.default_rng(0).standard_normal(seen.vectors.shape)
    expected = model.engine.forward(seen.vectors, seen.pixels)
    found = seen.vectors.astype(np.float64)
    for weight, bias in layers[:-1]:
        found = _ACTIVATIONS[model.architecture.activation](found @ weight.T + bias)
    gaps = found @ layers[-1][0].T + layers[-1][1] - expected[:, : model.action_size]
    for start, end in itertools.pairwise(spec.continuous + spec.branch_edges):
        gaps[:, start:end] -= gaps[:, start:end].mean(1, keepdims=True)
    if not np.abs(gaps).max() <= 1e-2 * (1 + np.abs(expected).max()):
        raise SparringError("The C# policy would not act as the model does, so none was written.")
