"""Brightens byte images that hold small codes, which division by 255 would all but erase."""

from collections.abc import Iterable

import numpy as np

from sparring.contract import Bytes, NamedArrays, Spec

_LEAST_PICTURE = 64
"""A sensor that has shown this value is a picture, and is left alone for good."""


class PixelGain:
    """Multiplies each image by the whole number that takes its highest value seen nearest 255."""

    def __init__(self, spec: Spec) -> None:
        sizes = [sensor.size for sensor in spec.sensors if sensor.image]
        self._sensors = np.tile(np.repeat(np.arange(len(sizes)), sizes), spec.frames)
        """By column."""
        self.load_state({"highest": np.zeros(len(sizes), np.uint8)})

    def update(self, blocks: Iterable[Bytes]) -> None:
        """Reads no further than it must, which for pictures is one block, once."""
        unread = iter(blocks)
        while self._highest.min() < _LEAST_PICTURE and (block := next(unread, None)) is not None:
            highest = self._highest.copy()
            np.maximum.at(highest, self._sensors, block.max(0, initial=0))
            self.load_state({"highest": highest})

    def applied(self, pixels: Bytes) -> Bytes:
        if not self.brightens:
            return pixels
        return np.minimum(pixels, self._column_limits) * self._column_gains

    def state(self) -> NamedArrays:
        return {"highest": self._highest}

    def load_state(self, state: NamedArrays) -> None:
        self._highest = highest = state["highest"]
        self.gains: Bytes = 255 // np.where(
            (highest > 0) & (highest < _LEAST_PICTURE), highest, 255
        )
        """By image sensor."""
        self.limits: Bytes = 255 // self.gains
        """Higher values count as these."""
        self.brightens = bool((self.gains > 1).any())
        if self.brightens:
            self._column_gains: Bytes = self.gains[self._sensors]
            self._column_limits: Bytes = self.limits[self._sensors]
