"""How this package's functions become machine code, and how that code is cached."""

import functools
import hashlib
import logging
from collections.abc import Callable
from pathlib import Path
from typing import Any, cast

import numba
from numba.core import event
from numba.extending import intrinsic, register_jitable

from sparring.engines import seam
from sparring.engines.compiled import target
from sparring.jit import Function

# Kernels allocate nothing, so they need no reference counts.
_OPTIONS = {"error_model": "numpy", "_nrt": False, "no_cfunc_wrapper": True}


def routine(function: Function) -> Function:
    """A function that kernels call, and Python does not."""
    return cast(Function, register_jitable(**_OPTIONS)(function))


def primitive(result: Any, *parameters: Any) -> Callable[[Callable[..., Any]], Callable[..., Any]]:
    """A routine of the given numba types, whose body emits LLVM: `emit(builder, *values)`."""

    def decorate(emit: Callable[..., Any]) -> Callable[..., Any]:
        def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            value = emit(builder, *values)
            return context.get_dummy_value() if value is None else value

        @functools.wraps(emit)
        def define(*_: Any) -> Any:
            return result(*parameters), generate

        return cast(Callable[..., Any], intrinsic(define))

    return decorate


class Kernel:
    """An entry point from Python. It is compiled, or read from disk, when first used."""

    def __init__(self, function: Callable[..., Any], parameters: tuple[Any, ...]) -> None:
        self._function = function
        self._parameters = parameters
        # Numba names cache files after the function, and would miss a change to another file.
        function.__qualname__ += f"_{_fingerprint()}"

    @functools.cached_property
    def run(self) -> Callable[..., Any]:
        compile_now = numba.njit([self._parameters], cache=True, nogil=True, **_OPTIONS)
        with event.install_listener("numba:compile", _Announcer(self._function)):
            return cast(Callable[..., Any], compile_now(self._function))


def kernel(*parameters: Any) -> Callable[[Callable[..., Any]], Kernel]:
    return lambda function: Kernel(function, parameters)


class _Announcer(event.Listener):  # type: ignore[misc]
    def __init__(self, function: Callable[..., Any]) -> None:
        self._function = function

    def on_start(self, compilation: Any) -> None:
        if compilation.data["dispatcher"].py_func is self._function:
            logging.getLogger("sparring").debug(
                "Compiling %s for this processor. This happens once.", self._function.__name__
            )

    def on_end(self, compilation: Any) -> None:
        pass


@functools.cache
def _fingerprint() -> str:
    """Of everything that shapes the machine code."""
    digest = hashlib.sha256(target.DESCRIPTION.encode())
    for source in (*sorted(Path(__file__).parent.glob("*.py")), Path(seam.__file__)):
        digest.update(source.read_bytes())
    return digest.hexdigest()[:12]
