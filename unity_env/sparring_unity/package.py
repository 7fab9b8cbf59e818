"""What differs between the versions of com.unity.ml-agents, which all speak one protocol."""

import re
from dataclasses import dataclass
from functools import cached_property


@dataclass(frozen=True)
class Package:
    version: str
    """As Unity gives it, such as "3.0.0-exp.1". Empty if it is not known."""

    @cached_property
    def _numbers(self) -> tuple[int, ...]:
        """A preview counts as its release. An unknown version is less than any other."""
        match = re.match(r"([0-9]{1,9})\.([0-9]{1,9})\.([0-9]{1,9})", self.version)
        return tuple(map(int, match.groups())) if match else ()

    @property
    def is_known(self) -> bool:
        return bool(self._numbers)

    @property
    def declares_channels_first(self) -> bool:
        return self._numbers >= (3, 0, 0)

    @property
    def interleaves_channels(self) -> bool:
        """Whether floats declared as (C, H, W) are sent as (H, W, C). A model gets (C, H, W)."""
        return (3, 0, 0) <= self._numbers <= (4, 0, 0)

    @property
    def refuses_our_models(self) -> bool:
        return self.is_known and self._numbers < (2, 0, 0)
