import subprocess
import sys

import pytest
import torch

from sparring.contract import Sensor, Spec
from sparring.engines.architecture import Architecture, Convolution
from sparring.engines.selection import EngineChoice, build_engine, choose_engine
from sparring.errors import InputError
from support.engine_cases import NETWORKS, assert_close, dense, make_engine, random_batch, update

SMALL = NETWORKS["discrete"]
IMAGE = Architecture(Spec((Sensor((1, 8, 8), image=True),), (2,)), "q", (8,), "relu")
GRID = Architecture(Spec((Sensor((1, 8, 8)),), (2,)), "q", (8,), "relu", (Convolution(2, 3),))


@pytest.mark.parametrize(
    ("width", "batch_size", "expected"),
    [(64, 4096, "compiled"), (512, 64, "compiled"), (512, 2048, "torch"), (1024, 32, "torch")],
)
def test_auto_gives_large_networks_to_torch(width, batch_size, expected):
    network = dense("policy", (width, width), "tanh", (2,))
    assert choose_engine(network, batch_size=batch_size).name == expected
    for name in ("torch", "compiled"):
        assert choose_engine(network, name, batch_size=batch_size).name == name


@pytest.mark.parametrize(
    ("network", "custom_module", "cause"),
    [(IMAGE, False, "images"), (GRID, False, "convolutions"), (SMALL, True, "own torch module")],
)
def test_what_only_torch_can_do(network, custom_module, cause):
    choice = choose_engine(network, custom_module=custom_module)
    assert choice.name == "torch"
    assert cause in choice.reason
    with pytest.raises(InputError, match=cause):
        choose_engine(network, "compiled", custom_module=custom_module)
    with pytest.raises(InputError, match=cause):
        module = torch.nn.Tanh() if custom_module else None
        build_engine(network, EngineChoice("compiled", "cpu", ""), module=module)


@pytest.mark.parametrize(
    ("engine", "device", "message"),
    [
        ("compield", "cpu", "Did you mean 'compiled'"),
        ("compiled", "cuda", "cannot run on the device 'cuda'"),
        ("auto", "cdua", "Did you mean 'cuda'"),
        ("auto", "GPU", "Did you mean 'cuda'"),
        ("torch", "cuda:99", "not available.*Available: cpu"),
    ],
)
def test_a_wrong_name_is_explained(engine, device, message):
    with pytest.raises(InputError, match=message):
        choose_engine(SMALL, engine, device)


def test_without_numbas_compiler_auto_gives_torch(monkeypatch):
    monkeypatch.setenv("NUMBA_DISABLE_JIT", "1")
    assert choose_engine(SMALL).name == "torch"


def test_choosing_loads_neither_torch_nor_numba():
    code = """
import sys
from sparring.contract import Sensor, Spec
from sparring.engines.architecture import Architecture
from sparring.engines.selection import choose_engine

choose_engine(Architecture(Spec((Sensor((4,)),), (2,)), "q", (8,), "relu"), "torch", " CPU")
print(*{"torch", "numba"} & set(sys.modules))
"""
    assert subprocess.check_output([sys.executable, "-c", code]).strip() == b""


@pytest.mark.skipif(not torch.accelerator.is_available(), reason="needs a GPU")
@pytest.mark.parametrize("network", [GRID, NETWORKS["q noisy"], NETWORKS["hybrid"]])
def test_a_gpu_agrees_with_the_cpu(network):
    device = torch.accelerator.current_accelerator().type
    cpu, gpu = (make_engine("torch", network, device=each) for each in ("cpu", device))
    for seed in range(2):
        batch = random_batch(network, 9, seed)
        # CUDA convolutions round their factors to 10 bits by default.
        assert_close(update(gpu, network, batch), update(cpu, network, batch), 1e-2)
