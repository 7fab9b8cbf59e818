"""The one way in which this package compiles a function."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba

Function = TypeVar("Function", bound=Callable[..., Any])


def jit(function: Function) -> Function:
    """Compile on first call and cache on disk. NaN and infinity keep their IEEE meaning.

    The cache notices changes to the function's own file only, so keep its callees there.
    """
    return cast(Function, numba.njit(cache=True, nogil=True, error_model="numpy")(function))
