"""Writes `.demo` files as Unity's Demonstration Recorder does."""

import numpy as np
from google.protobuf.internal.encoder import _VarintBytes

import sparring_unity  # noqa: F401  (it makes mlagents_envs importable)

# isort: split
from mlagents_envs.communicator_objects.agent_info_action_pair_pb2 import AgentInfoActionPairProto
from mlagents_envs.communicator_objects.brain_parameters_pb2 import BrainParametersProto
from mlagents_envs.communicator_objects.demonstration_meta_pb2 import DemonstrationMetaProto


def delimited(data):
    return _VarintBytes(len(data)) + data


def record(observation, action, continuous, done=False, interrupted=False):
    """An observation is an array for each sensor."""
    sensors = [
        {"shape": np.shape(each), "float_data": {"data": np.ravel(each).tolist()}}
        for each in observation
    ]
    return AgentInfoActionPairProto(
        agent_info={"observations": sensors, "done": done, "max_step_reached": interrupted},
        action_info={
            "continuous_actions": action[:continuous],
            "discrete_actions": list(map(int, action[continuous:])),
        },
    )


def write_demo(path, episodes, continuous=0, branches=(), interrupted=False):
    """An episode is its observations and its actions, of which it has one fewer."""
    records = []
    for observations, actions in episodes:
        before = [[0] * (continuous + len(branches)), *np.reshape(actions, (len(actions), -1))]
        for step, (seen, action) in enumerate(zip(observations, before, strict=True)):
            done = step == len(actions)
            records.append(record(seen, list(action), continuous, done, done and interrupted))
    sizes = {"num_continuous_actions": continuous, "discrete_branch_sizes": branches}
    return write_records(path, BrainParametersProto(action_spec=sizes).SerializeToString(), records)


def write_records(path, brain, records):
    header = DemonstrationMetaProto(api_version=1, number_steps=len(records)).SerializeToString()
    messages = [brain, *(each.SerializeToString() for each in records)]
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(
        delimited(header).ljust(33, b"\0") + b"".join(map(delimited, messages)) + header
    )
    return path


def record_expert(path, game, episodes):
    """From a Gymnasium game that has `expert()`."""
    played = []
    for seed in range(episodes):
        observations, actions, over = [[game.reset(seed=10_000 + seed)[0]]], [], False
        while not over:
            actions.append(game.expert())
            seen, _, terminated, truncated, _ = game.step(actions[-1])
            observations.append([seen])
            over = terminated or truncated
        played.append((observations, actions))
    space = game.action_space
    sizes = {"continuous": space.shape[0]} if space.shape else {"branches": [space.n]}
    return write_demo(path, played, interrupted=truncated, **sizes)
