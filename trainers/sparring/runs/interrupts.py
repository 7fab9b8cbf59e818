"""Turns Ctrl-C and SIGTERM into a stop at a moment when the training state is whole."""

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from types import FrameType

_SIGNALS = [
    getattr(signal, n) for n in ("SIGINT", "SIGTERM", "SIGHUP", "SIGBREAK") if hasattr(signal, n)
]
_INSISTENT = 3


class Interrupts:
    def __init__(self) -> None:
        self.signal: int | None = None
        self.at_once = False
        """Set while waiting for a game, which may take for ever and leaves the trainers alone."""
        self._count = 0

    @contextmanager
    def caught(self) -> Iterator[None]:
        """The previous handlers come back afterwards. A signal that was ignored stays ignored."""
        on_main_thread = threading.current_thread() is threading.main_thread()
        previous = {number: signal.getsignal(number) for number in _SIGNALS if on_main_thread}
        # A shell ignores SIGINT for background jobs, yet whoever sends it there means it.
        previous = {
            number: handler
            for number, handler in previous.items()
            if handler is not None and (handler != signal.SIG_IGN or number == signal.SIGINT)
        }
        for number in previous:
            signal.signal(number, self._receive)
        try:
            yield
        finally:
            for number, handler in previous.items():
                signal.signal(number, handler)

    def pass_on(self) -> None:
        """Do what the signal would have done, now that the run is saved."""
        if self.signal in (None, signal.SIGINT):
            raise KeyboardInterrupt
        raise SystemExit(128 + (self.signal or 0))

    def _receive(self, number: int, frame: FrameType | None) -> None:
        self.signal = number
        self._count += 1
        if self.at_once:
            self.at_once = False
            raise KeyboardInterrupt
        if self._count >= _INSISTENT and number == signal.SIGINT:
            raise SystemExit(128 + number)
