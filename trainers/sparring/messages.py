"""Prints the package's log as plain lines."""

import logging
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from sparring.names import printable


def say(text: str, to_stderr: bool = False) -> None:
    """A run must not end at a closed pipe, or at a name that the stream's encoding lacks."""
    stream = sys.stderr if to_stderr else sys.stdout
    encoding = getattr(stream, "encoding", None) or "utf-8"
    line = printable(text).encode(encoding, "backslashreplace").decode(encoding)
    with suppress(OSError):
        print(line, file=stream, flush=True)


class _Printer(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        warning = record.levelno >= logging.WARNING
        say(("Warning: " if warning else "") + record.getMessage(), warning)


@contextmanager
def log_printed(whole_process: bool = False) -> Iterator[None]:
    logger = logging.getLogger("sparring")
    if whole_process:  # A game that gives the root logger a handler would repeat each line.
        logger.propagate = False
    if any(isinstance(handler, _Printer) for handler in logger.handlers):
        yield
        return
    printer, level = _Printer(), logger.level
    logger.addHandler(printer)
    logger.setLevel(logging.INFO)
    try:
        yield
    finally:
        logger.removeHandler(printer)
        logger.setLevel(level)
