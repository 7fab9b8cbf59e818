"""What `sparring doctor` checks for C#."""

import os
import sysconfig

from sparring.runs.plugins import Finding
from sparring_bridge.toolchain import GET_DOTNET, GET_MONO, find_dotnet, find_mono


def diagnose() -> list[Finding]:
    return [_dotnet(), _mono(), _embedding()]


def _dotnet() -> Finding:
    if dotnet := find_dotnet():
        return Finding(".NET", f"SDK {dotnet.version} in {dotnet.root}")
    return Finding(".NET", "not found; C# needs it, or Mono", GET_DOTNET)


def _mono() -> Finding:
    if mono := find_mono():
        return Finding("Mono", str(mono.executable))
    return Finding("Mono", "not found; with .NET it is not needed", GET_MONO)


def _embedding() -> Finding:
    shared = any(map(sysconfig.get_config_var, ("Py_ENABLE_SHARED", "PYTHONFRAMEWORK")))
    if shared or os.name == "nt":
        return Finding("Embedding", "this Python has a shared library")
    remedy = "If PythonHost.Embedded() finds none, use PythonHost.ChildProcess()."
    return Finding("Embedding", "this Python was built without a shared library", remedy)
