import subprocess
import sys

USER_PROGRAM = """
import pickle, sys
sys.modules["distutils"] = None  # As on Python 3.12 and later.
import sparring_unity

heavy = {"google.protobuf", "grpc", "mlagents_envs", "numba", "numpy"} & set(sys.modules)
assert not heavy, heavy

from mlagents_envs.environment import UnityEnvironment
from mlagents_envs.side_channel.float_properties_channel import FloatPropertiesChannel
from mlagents_envs.communicator_objects.agent_info_pb2 import AgentInfoProto

assert UnityEnvironment._check_communication_compatibility("1.3.0", "1.5.0", "2.0")
assert not UnityEnvironment._check_communication_compatibility("2.0.0", "1.5.0", "2.0")
agent = AgentInfoProto(id=7, done=True)
assert agent.SerializeToString() == bytes([0x40, 1, 0x50, 7])
assert pickle.loads(pickle.dumps(agent)) == agent  # mlagents-envs passes them through a pipe.
"""


def test_a_cheap_import_makes_mlagents_envs_work():
    result = subprocess.run(
        [sys.executable, "-c", USER_PROGRAM], capture_output=True, encoding="utf-8"
    )
    assert result.returncode == 0, result.stderr
