"""Writes tests/fixtures/mlagents: checkpoints of ML-Agents' own networks, and what those compute.

Run it with a Python that has mlagents 1.1.0, such as the benchmarks' peer:

    export PYTHONPATH=benchmarks
    benchmarks/.peers/mlagents/bin/python tests/support/mlagents_checkpoints.py
"""

import json
from pathlib import Path

FOLDER = Path(__file__).parents[1] / "fixtures" / "mlagents"
CASES = {
    "ppo": {
        "sensors": [[[3, 20, 20], "image"], [[2], "goal"], [[1, 20, 21], "goal"], [[3], "vector"]],
        "settings": {"num_layers": 1, "memory_size": 6, "encoder": "simple", "normalize": True},
    },
    "poca": {
        "sensors": [[[4, 3], "entities"], [[1, 2, 3], "image"], [[3], "vector"]],
        "settings": {"num_layers": 2, "encoder": "fully_connected", "normalize": True},
    },
    "sac": {"sensors": [[[3], "vector"], [[2], "vector"]], "settings": {"num_layers": 3}},
    "resnet": {
        "sensors": [[[1, 15, 17], "image"]],
        "settings": {"num_layers": 2, "encoder": "resnet"},
    },
}
HIDDEN, CONTINUOUS, BRANCHES, ROWS = 5, 2, (3, 2), 4


def write(name, sensors, settings):
    import torch
    from mlagents.trainers import settings as their
    from mlagents.trainers.sac.optimizer_torch import TorchSACOptimizer
    from mlagents.trainers.torch_entities import networks
    from mlagents_envs import base_env

    import contest.sides.with_mlagents  # noqa: F401

    flags, kinds = base_env.DimensionProperty, base_env.ObservationType
    properties = {1: [1], 2: [4, 1], 3: [1, 2, 2]}
    specs = [
        base_env.ObservationSpec(
            tuple(shape), tuple(map(flags, properties[len(shape)])), kinds(kind == "goal"), ""
        )
        for shape, kind in sensors
    ]
    size, actions = settings.get("memory_size", 0), base_env.ActionSpec(CONTINUOUS, BRANCHES)
    network = their.NetworkSettings(
        settings.get("normalize", False),
        HIDDEN,
        settings["num_layers"],
        their.EncoderType(settings.get("encoder", "simple")),
        their.NetworkSettings.MemorySettings(1, size) if size else None,
    )
    torch.manual_seed(0)
    soft = name == "sac"
    modules = {"Policy": networks.SimpleActor(specs, network, actions, soft, soft)}
    if soft:
        twins = TorchSACOptimizer.PolicyValueNetwork(["extrinsic"], specs, network, actions)
        modules["Optimizer:q_network"] = twins
    elif name == "ppo":
        modules["Optimizer:critic"] = networks.ValueNetwork(["extrinsic"], specs, network)
    seen = [torch.randint(256, (ROWS, *shape)) / 255 for shape, _ in sensors]
    for values, (_, kind) in zip(seen, sensors, strict=True):
        if kind == "entities":
            values *= torch.arange(4)[:, None] < torch.arange(ROWS)[:, None, None]
    memory = torch.randn(1, ROWS, size) if size else None
    with torch.no_grad():
        for module in modules.values():
            for each in module.parameters():
                each += 0.05 * torch.randn_like(each) * each.requires_grad
            for each in module.modules():
                if hasattr(each, "running_mean"):
                    each.update(torch.arange(9.0 * len(each.running_mean)).reshape(9, -1).sin())
        actor = modules["Policy"]
        encoding, after = actor.network_body(seen, memories=memory)
        heads = (
            actor.action_model._continuous_distribution,
            actor.action_model._discrete_distribution,
        )
        outputs = [each(encoding) for each in (heads[0].mu, *heads[1].branches)]
        found = {"actor": torch.cat(outputs, 1), "deviations": heads[0](encoding).std}
        if size:
            found |= {"memory": memory[0], "memory_after": after[0]}
        if soft:
            found["critic2"] = twins(seen, torch.full((ROWS, CONTINUOUS), 0.5))[1]["extrinsic"]
        elif name == "ppo":
            found["critic"] = modules["Optimizer:critic"](seen, memories=memory)[0]["extrinsic"][
                :, None
            ]
    torch.save({key: each.state_dict() for key, each in modules.items()}, FOLDER / f"{name}.pt")
    bytes_ = [(255 * each).round().int().flatten(1).tolist() for each in seen]
    return {"seen": bytes_} | {key: each.tolist() for key, each in found.items()}


if __name__ == "__main__":
    FOLDER.mkdir(exist_ok=True)
    expected = {name: write(name, **case) for name, case in CASES.items()}
    (FOLDER / "expected.json").write_text(json.dumps(expected, separators=",:"), encoding="utf-8")
