"""Hosts games in child processes, which pays when a game is slow.

A child is a fresh interpreter that never imports the user's script, so the script needs no
`__main__` guard. The two talk over private pipes, whose closing ends the child however the parent
ends.
"""

import json
import os
import pickle
import queue
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Sequence
from contextlib import suppress
from typing import IO, Any

from sparring.contract import Environment
from sparring.envs.children import OWN_GROUP, kill_group, take_pipes
from sparring.envs.hosts import GameServer, HostLostError, Opener
from sparring.envs.merged import MergedEnvironment

SECONDS_TO_CLOSE = 5.0
_START = (
    "import json, sys; sys.path[:] = json.loads(sys.argv.pop()); "
    "from sparring.envs.workers import serve; serve()"
)


def open_in_workers(opener: Opener, shares: Sequence[int]) -> Environment:
    """Worker i runs `opener(shares[i])`."""
    return MergedEnvironment(_Worker, opener, shares)


class _Worker:
    def __init__(self) -> None:
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-c", _START, json.dumps([str(entry) for entry in sys.path])],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            **OWN_GROUP,
        )
        assert self._process.stdin is not None and self._process.stdout is not None
        self._calls, self._replies = self._process.stdin, self._process.stdout

    def send(self, method: str, *arguments: Any) -> None:
        with suppress(OSError):
            _write((method, *arguments), self._calls)

    def receive(self) -> Any:
        try:
            return pickle.load(self._replies)
        except (EOFError, OSError, pickle.UnpicklingError):
            self._wait()
            raise HostLostError(f"exit code {self._process.returncode}") from None

    def ask_to_stop(self) -> None:
        for pipe in (self._calls, self._replies):
            with suppress(OSError):
                pipe.close()

    def finish(self) -> None:
        self.ask_to_stop()
        self._wait()

    def _wait(self) -> None:
        if self._process.returncode is not None:
            return
        with suppress(subprocess.TimeoutExpired):
            self._process.wait(SECONDS_TO_CLOSE + 1)
        kill_group(self._process)
        self._process.wait()


def _write(message: Any, pipe: IO[bytes]) -> None:
    pipe.write(pickle.dumps(message, pickle.HIGHEST_PROTOCOL))
    pipe.flush()


def serve() -> None:
    """The child's whole life."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    calls, replies = map(os.fdopen, take_pipes(), ("rb", "wb"))
    inbox: queue.SimpleQueue[Any] = queue.SimpleQueue()
    threading.Thread(target=_listen, args=(calls, inbox), daemon=True).start()
    server = GameServer()
    try:
        with suppress(OSError), replies:
            for call in iter(inbox.get, None):
                _write(server.answer(*call), replies)
    finally:
        server.answer("close")


def _listen(calls: IO[bytes], inbox: "queue.SimpleQueue[Any]") -> None:
    """Runs beside the game, so that the parent's end is noticed even while the game hangs."""
    with suppress(EOFError, OSError, pickle.UnpicklingError):
        while True:
            inbox.put(pickle.load(calls))
    inbox.put(None)
    time.sleep(SECONDS_TO_CLOSE)
    os._exit(1)
