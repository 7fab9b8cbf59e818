"""Start .NET or Mono inside this process, once, and load the C# that hosts games."""

import atexit
import ctypes
import faulthandler
import importlib
import os
import signal
import sys
import threading
import warnings
from functools import cache
from typing import Any

from sparring.envs.exits import collect_once_at_exit
from sparring.envs.watchdog import STOP_SIGNALS, game_ends_process
from sparring.errors import InputError
from sparring_bridge.build import LIBRARY_SOURCES, SOURCES, build_assembly, runtime_config
from sparring_bridge.cache import cached, fingerprint
from sparring_bridge.memory_caps import explain_caps, variables_to_fit
from sparring_bridge.toolchain import (
    GET_DOTNET,
    GET_MONO,
    MissingRuntimeError,
    Runtime,
    default_runtime,
    named_runtime,
    require_dotnet,
    require_mono,
)

_TITLES = {"dotnet": ".NET", "mono": "Mono"}
_ON_EXIT = ctypes.CFUNCTYPE(None, ctypes.c_int)(
    lambda status: game_ends_process(f"Environment.Exit({status})", status)
)


def choose_runtime(option: str = "auto") -> Runtime:
    """The runtime that was asked for, else the one that is running, else the best one here."""
    asked, running = named_runtime(option), _running()
    if asked and running and asked != running:
        raise InputError(
            f"This process already runs {_TITLES[running]}, and cannot also run {_TITLES[asked]}. "
            "Use a new process."
        )
    chosen = asked or running or default_runtime()
    if chosen == "mono":
        require_mono()
    else:
        require_dotnet()
    return chosen


@cache
def load_game_host(runtime: Runtime) -> Any:
    """The namespace Sparring.GameHost, on a runtime from `choose_runtime`."""
    sources = [*(SOURCES / "GameHost").glob("*.cs"), *(LIBRARY_SOURCES / "Games").glob("*.cs")]
    assembly = build_assembly("Sparring.GameHost", sources, runtime=runtime)

    handlers = {number: signal.getsignal(number) for number in STOP_SIGNALS}
    if _running() is None:
        faulthandler.disable()  # It would take a null reference for a crash.
        _start(runtime)
    importlib.import_module("clr").AddReference(str(assembly))
    host = importlib.import_module("Sparring.GameHost")
    host.Terminal.SendOutputToStandardError()
    host.Terminal.ListenForExit()
    host.Terminal.OnExit(ctypes.cast(_ON_EXIT, ctypes.c_void_p).value)
    atexit.register(host.Terminal.OnExit, 0)  # The runtime may outlive Python.

    # The runtime and its console put in handlers of their own, behind Python's back.
    if threading.current_thread() is threading.main_thread():
        for number, handler in handlers.items():
            if handler is not None:
                signal.signal(number, handler)
    return host


def _running() -> Runtime | None:
    if "System" not in sys.modules and "clr" not in sys.modules:
        return None
    system = importlib.import_module("System")
    return "dotnet" if system.Type.GetType("Mono.Runtime") is None else "mono"


def _start(runtime: Runtime) -> None:
    import clr_loader
    import pythonnet

    variables = variables_to_fit()
    os.environ.update(variables)
    try:
        if runtime == "mono":
            with warnings.catch_warnings():
                # It warns of any Mono before 6.12, but the tests pass on Debian's 6.8.
                warnings.filterwarnings("ignore", "Hosting Mono versions")
                loader = clr_loader.get_mono(debug=True, set_signal_chaining=True)
        else:
            name, text = "host.runtimeconfig.json", runtime_config()
            folder = cached(
                fingerprint([name, text], []), lambda new: (new / name).write_text(text, "utf-8")
            )
            root = require_dotnet().root
            loader = clr_loader.get_coreclr(runtime_config=folder / name, dotnet_root=root)
        pythonnet.load(loader)
    except (OSError, RuntimeError, clr_loader.util.clr_error.ClrError) as error:
        if "CoreClrInitFailure" in str(error):  # It was found and loaded, so it is installed.
            cause = "It is installed, but may be short of memory."
        else:
            remedy = GET_MONO if runtime == "mono" else GET_DOTNET
            cause = f"It must be built for the same processor as this Python. {remedy}"
        raise MissingRuntimeError(
            f"{_TITLES[runtime]} did not start: {error}. {explain_caps() or cause}"
        ) from error
    finally:
        for variable in variables:
            del os.environ[variable]
    # pythonnet ends with some 80 full collections, which take many seconds once torch is loaded.
    collect_once_at_exit()
