"""Unity starts again as another version of the game."""

import socket
import threading

import grpc
import pytest

import sparring_unity  # noqa: F401  (it makes mlagents_envs importable)
from sparring import SparringError, load, train

# isort: split
from mlagents_envs.communicator_objects.unity_message_pb2 import UnityMessageProto

FIRST = {"branches": [5], "continuous": 0, "shape": [4]}
STEPS = 10


def play(port, versions, received):
    """The Editor's part: each version in turn, with no goodbye. Notes each one's actions."""
    options = [("grpc.enable_http_proxy", 0), ("grpc.initial_reconnect_backoff_ms", 100)]
    with grpc.insecure_channel(f"127.0.0.1:{port}", options) as channel:
        exchange = channel.unary_unary("/communicator_objects.UnityToExternalProto/Exchange")

        def call(**output):
            sent = UnityMessageProto(header={"status": 200}, unity_output=output)
            answer = exchange(sent.SerializeToString(), wait_for_ready=True, timeout=60)
            return UnityMessageProto.FromString(answer)

        for version, actions in zip(versions, received, strict=True):
            greeting = {"communication_version": "1.5.0", "package_version": "3.0.0"}
            call(rl_initialization_output=greeting)
            call()
            sizes = {
                "num_continuous_actions": version["continuous"],
                "discrete_branch_sizes": version["branches"],
            }
            news = {"brain_parameters": [{"brain_name": "Ball?team=0", "action_spec": sizes}]}
            sensor = {"shape": version["shape"], "float_data": {"data": [0] * 4}}
            agents = {"agentInfos": {"Ball?team=0": {"value": [{"observations": [sensor]}]}}}
            for step in range(STEPS):
                answer = call(rl_output=agents, rl_initialization_output=None if step else news)
                if answer.header.status != 200:
                    return
                actions += answer.unity_input.rl_input.agent_actions["Ball?team=0"].value


def train_through_a_restart(second, out, received):
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    editor = threading.Thread(target=play, args=(port, [FIRST, second], received), daemon=True)
    editor.start()
    try:
        return train("unity", base_port=port, out=out, steps=STEPS + 3, progress=False)
    finally:
        editor.join()


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"branches": [2]}, r"branches \[2\], where it had .*branches \[5\]"),
        ({"continuous": 1}, "1 continuous actions .*, where it had .*0 continuous"),
        ({"shape": [2, 2]}, r"\(2, 2\).*, where it had .*\(4,\)"),
    ],
)
def test_other_actions_or_sensors_are_refused_by_name(change, words, tmp_path):
    before, after = received = [], []
    with pytest.raises(SparringError, match=f"restarted with another .*'Ball'.*{words}"):
        train_through_a_restart(FIRST | change, tmp_path, received)
    decisions = STEPS - 1  # The first request is answered by the reset that starts training.
    assert (len(before), after) == (decisions, [])
    assert load(tmp_path).steps >= decisions - 1


def test_the_same_version_goes_on(tmp_path):
    _, after = received = [], []
    assert train_through_a_restart(FIRST, tmp_path, received).steps == STEPS + 3
    assert after
