"""A model rebuilt from its saved state alone."""

from typing import Any

from sparring.engines.architecture import Architecture
from sparring.models.dql_model import DQLModel
from sparring.models.model import Model
from sparring.models.networks import Network
from sparring.models.ppo_model import PPOModel
from sparring.storage import State


def model_from_state(state: State, engine: str = "auto", device: str = "cpu") -> Model:
    network = Network(Architecture.from_dict(state["architecture"]))
    normalisers = state["normalisers"]
    options: dict[str, Any] = {"engine": engine, "device": device, "seed": 0, "batch_size": 1}
    options["normalize"] = "observations" in normalisers
    model = (
        DQLModel(network, **options)
        if network.architecture.kind == "q"
        else PPOModel(network, normalize_values="values" in normalisers, **options)
    )
    model.load_state(state)
    return model
