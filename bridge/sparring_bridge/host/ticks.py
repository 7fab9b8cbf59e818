"""The rows of STEP and RECORD messages, as blocks of the contract, at the cost of one copy.

After the kind and the handle comes a byte for each actor, not 0 if it has a row. Then come the
rows' states and masks for STEP; or their states, rewards, masks, terminated and truncated flags.
"""

import math
import struct
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sparring.contract import Observations, Outcomes, Requests, Spec
from sparring.envs.final_masks import fill_final_masks
from sparring_bridge.host.messages import MessageError, require_size

HEADER = struct.Struct("<BI")
_WRONG_LENGTH = "The message's length does not fit its actors."


class Ticks:
    """Views are laid out anew only when other actors are in play than in the last message."""

    def __init__(self, spec: Spec, actors: int) -> None:
        self._spec = spec
        self._rows_start = HEADER.size + actors
        size = actors * (4 * spec.vector_size + spec.mask_size + 6)
        require_size(self._rows_start + size)
        self._memory = np.zeros(size, np.uint8).data
        self._present = slice(HEADER.size, self._rows_start)
        self._lay_out(b"\1" * actors)

    def requests(self, message: memoryview) -> Requests:
        if message[self._present] != self._in_play:
            self._lay_out(message[self._present].tobytes())
        try:
            self._request_memory[:] = message[self._rows_start :]
        except ValueError:
            raise MessageError(_WRONG_LENGTH) from None
        self._last_masks[:] = self._mask_memory  # The outcomes are written over them.
        return self._requests

    def outcomes(self, message: memoryview) -> Outcomes:
        if message[self._present] != self._in_play:
            raise MessageError("The outcomes are not those of the actors that acted.")
        try:
            self._outcome_memory[:] = message[self._rows_start :]
        except ValueError:
            raise MessageError(_WRONG_LENGTH) from None
        outcomes = self._outcomes
        if self._spec.branches and 1 in self._truncated_memory.tobytes():
            masks = outcomes.observations.masks
            last_masks = np.frombuffer(self._last_masks, np.bool_).reshape(masks.shape)
            fill_final_masks(masks, last_masks, outcomes.truncated, self._spec.branch_edges)
        return outcomes

    def _lay_out(self, present: bytes) -> None:
        slots = np.flatnonzero(np.frombuffer(present, np.uint8))
        if not len(slots) or HEADER.size + len(present) != self._rows_start:
            raise MessageError("The message does not say which actors are in play.")
        spec, rows, used = self._spec, len(slots), 0

        def column(dtype: type, *width: int) -> NDArray[Any]:
            nonlocal used
            start, used = used, used + rows * math.prod(width) * np.dtype(dtype).itemsize
            return np.frombuffer(self._memory[start:used], dtype).reshape(rows, *width)

        states, pixels = column(np.float32, spec.vector_size), column(np.uint8, 0)
        after_states = used
        masks = column(np.bool_, spec.mask_size)
        self._requests = Requests(slots, Observations(states, pixels, masks))
        self._request_memory = self._memory[:used]
        self._mask_memory = self._memory[after_states:used]
        self._last_masks = memoryview(bytearray(self._mask_memory))

        used = after_states
        rewards, masks = column(np.float32), column(np.bool_, spec.mask_size)
        seen = Observations(states, pixels, masks)
        self._outcomes = Outcomes(slots, rewards, seen, column(np.bool_), column(np.bool_))
        self._outcome_memory = self._memory[:used]
        self._truncated_memory = self._memory[used - rows : used]
        self._in_play = memoryview(present)
