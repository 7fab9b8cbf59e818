"""Prints the package's log as plain lines."""

import logging
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from sparring.runs.names import printable


def say(text: str, to_stderr: bool = False) -> None:
    """A closed terminal or pipe must not end a run."""
    with suppress(OSError):
        print(printable(text), file=sys.stderr if to_stderr else sys.stdout, flush=True)


class _Printer(logging.Handler):
    def __init__(self, all_to_stderr: bool) -> None:
        super().__init__()
        self._all_to_stderr = all_to_stderr

    def emit(self, record: logging.LogRecord) -> None:
        warning = record.levelno >= logging.WARNING
        say(("Warning: " if warning else "") + record.getMessage(), warning or self._all_to_stderr)


@contextmanager
def log_printed(all_to_stderr: bool = False) -> Iterator[None]:
    logger = logging.getLogger("sparring")
    if any(isinstance(handler, _Printer) for handler in logger.handlers):
        yield
        return
    printer, level = _Printer(all_to_stderr), logger.level
    logger.addHandler(printer)
    logger.setLevel(logging.INFO)
    try:
        yield
    finally:
        logger.removeHandler(printer)
        logger.setLevel(level)
