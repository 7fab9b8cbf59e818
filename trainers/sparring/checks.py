"""Checks on the numbers that users and games hand in."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from sparring.errors import InputError


def require_numbers(name: str, values: Any, fault: type[InputError] = InputError) -> NDArray[Any]:
    """`values` as an array of their own numeric type."""
    try:
        array = np.asarray(values)
    except ValueError:
        raise fault(f"{name} has rows of different lengths.") from None
    if array.dtype.kind not in "biuf":
        raise fault(f"{name} must be numbers, not {values!r:.60}.")
    return array
