"""`sparring doctor`"""

import argparse
import os
import platform
import socket
import subprocess
import sys
import sysconfig
from importlib.metadata import version
from typing import NamedTuple

from sparring.runs.messages import say
from sparring_bridge.toolchain import GET_DOTNET, GET_MONO, find_dotnet, find_mono
from sparring_unity.options import EDITOR_PORT


class _Finding(NamedTuple):
    subject: str
    state: str
    remedy: str = ""
    essential: bool = False


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "The exit code is 1 only if training cannot work at all."


def run(arguments: argparse.Namespace) -> int:
    broken = False
    for examine in (_python, _numba, _torch, _dotnet, _mono, _embedding, _editor_port):
        finding = examine()
        say(f"{'note' if finding.remedy else 'ok':<6}{finding.subject:<13}{finding.state}")
        if finding.remedy:
            say(f"{'':<19}{finding.remedy}")
            broken |= finding.essential
    return int(broken)


def _python() -> _Finding:
    state = f"{platform.python_version()} at {sys.executable}, with Sparring {version('sparring')}"
    return _Finding("Python", state)


def _probe(subject: str, code: str, essential: bool) -> _Finding:
    """In a process of its own, because a broken native library can crash whoever loads it."""
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, errors="replace")
    if done.returncode == 0:
        return _Finding(subject, done.stdout.strip())
    reason = (done.stderr.strip().splitlines() or [f"exit code {done.returncode}"])[-1]
    remedy = f"Run: python -m pip install --force-reinstall {subject}"
    return _Finding(subject, f"does not load: {reason}", remedy, essential)


def _numba() -> _Finding:
    code = "import numba; numba.njit(lambda: 1)(); print(numba.__version__, 'compiles')"
    return _probe("numba", code, essential=True)


def _torch() -> _Finding:
    code = (
        "import torch; print(torch.__version__, 'on', 'cuda' if torch.cuda.is_available() "
        "else 'mps' if torch.backends.mps.is_available() else 'the CPU only')"
    )
    return _probe("torch", code, essential=False)


def _dotnet() -> _Finding:
    if dotnet := find_dotnet():
        return _Finding(".NET", f"SDK {dotnet.version} in {dotnet.root}")
    return _Finding(".NET", "not found; C# needs it, or Mono", GET_DOTNET)


def _mono() -> _Finding:
    if mono := find_mono():
        return _Finding("Mono", str(mono.executable))
    return _Finding("Mono", "not found; with .NET it is not needed", GET_MONO)


def _embedding() -> _Finding:
    shared = any(map(sysconfig.get_config_var, ("Py_ENABLE_SHARED", "PYTHONFRAMEWORK")))
    if shared or os.name == "nt":
        return _Finding("Embedding", "this Python has a shared library")
    remedy = "If PythonHost.Embedded() finds none, use PythonHost.ChildProcess()."
    return _Finding("Embedding", "this Python was built without a shared library", remedy)


def _editor_port() -> _Finding:
    try:
        socket.create_server(("127.0.0.1", EDITOR_PORT)).close()
    except OSError:
        return _Finding(
            "Editor port",
            f"{EDITOR_PORT} is in use",
            "Close the trainer that holds it, or change Editor Port in Unity's Project Settings > "
            "ML-Agents and pass the same number as --base-port.",
        )
    return _Finding("Editor port", f"{EDITOR_PORT} is free")
