"""Hosts games as actors on a Ray cluster."""

import logging
import signal
import threading
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from typing import Any

from sparring.contract import Environment
from sparring.envs.faults import missing_module
from sparring.envs.hosts import GameServer, HostLostError, Opener
from sparring.envs.merged import MergedEnvironment
from sparring.envs.workers import SECONDS_TO_CLOSE
from sparring.errors import InputError

_users = 0
"""How many are using the connection that `ray_connection` made."""


def open_on_ray(opener: Opener, shares: Sequence[int], address: str) -> Environment:
    """Actor i runs `opener(shares[i])`. Every node needs Sparring and the game."""
    connection = ExitStack()
    ray = connection.enter_context(ray_connection(address))
    return MergedEnvironment(lambda: _Actor(ray), opener, shares, connection)


@contextmanager
def ray_connection(address: str) -> Iterator[Any]:
    """The `ray` module, connected to a running cluster. A connection made by others stays."""
    global _users
    try:
        import ray
    except ModuleNotFoundError:
        raise missing_module("ray") from None
    if ray.is_initialized() and not _users:
        yield ray
        return
    if not _users:
        _connect(ray, address)
    _users += 1
    try:
        yield ray
    finally:
        _users -= 1
        if not _users:
            ray.shutdown()


def _connect(ray: Any, address: str) -> None:
    remedy = "Start one with `ray start --head`, and give its HOST:PORT or 'auto'."
    if address in ("", "local"):  # Ray would start a cluster that listens on every interface.
        raise InputError(f"Ray needs the address of a running cluster. {remedy}")
    on_termination = signal.getsignal(signal.SIGTERM)
    try:
        ray.init(address=address, logging_level=logging.ERROR, log_to_driver=False)
    except (ConnectionError, ValueError) as error:
        raise InputError(f"No Ray cluster answers at '{address}'. {remedy}") from error
    finally:
        # Ray's own handler exits at once, before a run could save.
        if threading.current_thread() is threading.main_thread() and on_termination is not None:
            signal.signal(signal.SIGTERM, on_termination)


class _Actor:
    def __init__(self, ray: Any) -> None:
        self._ray = ray
        # It reserves no CPU: on a full cluster, an actor that did would wait for ever.
        remote_server = ray.remote(num_cpus=0, scheduling_strategy="SPREAD")(GameServer)
        self._server = remote_server.remote()
        self._reply: Any = None

    def send(self, method: str, *arguments: Any) -> None:
        self._reply = self._server.answer.remote(method, *arguments)

    def receive(self) -> Any:
        try:
            return self._ray.get(self._reply)
        except self._ray.exceptions.RayError as error:
            self._ray.kill(self._server)  # One that is only out of reach must not come back.
            raise HostLostError(" ".join(str(error).split())[-300:]) from error

    def ask_to_stop(self) -> None:
        self.send("close")

    def finish(self) -> None:
        self._ray.wait([self._reply], timeout=SECONDS_TO_CLOSE)
        self._ray.kill(self._server)
