"""`mlagents-learn` 1.1.0, mended only so far as to load beside today's libraries.

Nothing here is on its training path. It is also held to one thread, and to loopback.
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

    torch.set_num_threads(1)
    main()
