"""`mlagents-learn` 1.1.0, mended only so far as to load beside today's libraries.

Nothing here changes what it computes. It is also held to one thread, and to loopback.
"""

import json
import sys
from functools import partial
from importlib import metadata, util
from types import SimpleNamespace

import grpc
import numpy as np
import torch

from contest import ROOT


def load_old_protobuf_files():
    spec = util.spec_from_file_location("compat", ROOT / "unity_env/sparring_unity/compat.py")
    sys.modules["compat"] = compat = util.module_from_spec(spec)
    spec.loader.exec_module(compat)
    compat.install()


def loopback_server(make_server, *arguments, **keywords):
    server = make_server(*arguments, **keywords)
    bind = server.add_insecure_port
    server.add_insecure_port = lambda address: bind(f"127.0.0.1:{address.rpartition(':')[2]}")
    return server


def with_scalar_bootstrap(lambda_return, value_next, **others):
    """NumPy no longer takes an array of one number for that number."""
    return lambda_return(value_next=np.squeeze(value_next), **others)


# At import, so that these also hold in the worker process that it starts.
load_old_protobuf_files()
grpc.server = partial(loopback_server, grpc.server)
np.float = float  # noqa: NPY001
json.JSONEncoder.default = lambda self, scalar: scalar.item()
torch.onnx.export = partial(torch.onnx.export, dynamo=False)
sys.modules["pkg_resources"] = SimpleNamespace(
    get_distribution=metadata.distribution, DistributionNotFound=metadata.PackageNotFoundError
)

if __name__ == "__main__":
    from mlagents.trainers.learn import main
    from mlagents.trainers.poca import trainer as poca

    poca.lambda_return = partial(with_scalar_bootstrap, poca.lambda_return)
    torch.set_num_threads(1)
    main()
