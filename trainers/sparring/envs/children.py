"""What every child process of ours needs, and what its parent does."""

import os
import signal
import subprocess
import sys
from contextlib import suppress
from typing import Any

OWN_GROUP: dict[str, Any] = {
    "start_new_session": True,
    "creationflags": getattr(subprocess, "CREATE_NEW_PROCESS_GROUP", 0),
}
"""For `Popen`. Ctrl-C then reaches the parent alone, which can save first."""


def kill_group(child: "subprocess.Popen[bytes]") -> None:
    """With the child go any players that it started."""
    if sys.platform != "win32":
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(child.pid, signal.SIGKILL)
    child.kill()


def take_pipes() -> tuple[int, int]:
    """In the child: standard input and output, kept from a game that reads or prints."""
    pipes = os.dup(0), os.dup(1)
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    return pipes
