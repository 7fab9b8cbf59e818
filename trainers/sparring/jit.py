"""The one way in which this package compiles a function."""

import sys
from collections.abc import Callable
from contextlib import suppress
from importlib import import_module
from typing import Any, TypeVar, cast

import numba

Function = TypeVar("Function", bound=Callable[..., Any])


def _skip_blas_probe() -> None:
    """Numba imports `scipy.linalg` just to see if it is there, which costs each process 0.3 s.

    The answer only picks the loop inside `np.convolve` and `np.correlate`. Compiled code that
    calls BLAS still imports it.
    """
    if "scipy.linalg" not in sys.modules:
        sys.modules["scipy.linalg"] = None  # type: ignore[assignment]
        try:
            with suppress(ImportError):  # Another numba may keep its probe elsewhere.
                import_module("numba.np.arraymath")
        finally:
            del sys.modules["scipy.linalg"]


_skip_blas_probe()


def jit(function: Function) -> Function:
    """Compile on first call and cache on disk. NaN and infinity keep their IEEE meaning.

    The cache notices changes to the function's own file only, so keep its callees there.
    """
    return cast(Function, numba.njit(cache=True, nogil=True, error_model="numpy")(function))
