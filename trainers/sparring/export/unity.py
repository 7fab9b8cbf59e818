"""The ONNX model that an ML-Agents agent's Behavior Parameters accept."""

import numpy as np

from sparring.contract import NamedArrays, Observations, Spec
from sparring.errors import InputError
from sparring.export.graph import Graph, element_type
from sparring.export.policy_graph import PolicyGraph, by_sensor
from sparring.export.self_check import SelfCheck, probes
from sparring.models.model import Model

_MODEL_API_VERSION = 3


def unity_model(model: Model) -> bytes:
    """Unity neither normalises, masks nor clips, so the graph does."""
    spec = model.spec
    _require_fit(spec)
    graph = Graph()
    sensors = [graph.input(f"obs_{i}", sensor.shape) for i, sensor in enumerate(spec.sensors)]
    policy = PolicyGraph(graph, model, sensors)
    graph.constant_output("version_number", [_MODEL_API_VERSION])
    graph.constant_output("memory_size", [0])
    if spec.continuous:
        shape = [spec.continuous]
        graph.output("continuous_actions", policy.in_game_units(policy.drawn_values()), shape)
        graph.constant_output("continuous_action_output_shape", shape)
        graph.output("deterministic_continuous_actions", policy.in_game_units(policy.means), shape)
    if spec.branches:
        shape = [len(spec.branches)]
        branches = policy.branch_scores(graph.input("action_masks", [spec.mask_size]))
        best = policy.best_choices(branches)
        if model.architecture.kind == "policy":
            how = {"dtype": element_type(np.int64), "sample_size": 1}
            drawn = graph.join([graph.apply("Multinomial", each, **how) for each in branches])
        else:
            # Sentis 2.1 merges two outputs that are Identities of one value, and then fails.
            drawn = best = graph.rename_last("deterministic_discrete_actions")
        graph.output("discrete_actions", drawn, shape, np.int64)
        graph.constant_output("discrete_action_output_shape", [spec.branches])
        graph.output("deterministic_discrete_actions", best, shape, np.int64)
    data = graph.to_bytes({})

    seen = probes(model)
    check = SelfCheck(model, seen, data, _feeds(spec, seen))
    for prefix in ("", "deterministic_"):
        if spec.continuous:
            check.values(check[f"{prefix}continuous_actions"], drawn=not prefix)
        if spec.branches:
            check.choices(check[f"{prefix}discrete_actions"], policy.scores)
    return data


def _require_fit(spec: Spec) -> None:
    if spec.frames > 1:
        raise InputError(
            f"This policy sees {spec.frames} stacked frames, and Unity gives a model only one. "
            "Stack in Unity instead (Stacked Vectors, or a sensor's Observation Stacks) and "
            "train again, or export with --format onnx."
        )
    for index, sensor in enumerate(spec.sensors):
        if not 1 <= len(sensor.shape) <= 3:
            raise InputError(
                f"Sensor {index} has the shape {sensor.shape}, and Unity's have one to three "
                "dimensions. Export with --format onnx."
            )


def _feeds(spec: Spec, seen: Observations) -> NamedArrays:
    feeds = {f"obs_{index}": values for index, values in by_sensor(spec, seen.vectors).items()}
    rest = seen.pixels
    for index, sensor in enumerate(spec.sensors):
        if sensor.image:
            image, rest = np.split(rest, [sensor.size], axis=1)
            feeds[f"obs_{index}"] = (
                (image / 255).astype(np.float32).reshape(len(image), *sensor.shape)
            )
    return feeds | {"action_masks": seen.masks.astype(np.float32)}
