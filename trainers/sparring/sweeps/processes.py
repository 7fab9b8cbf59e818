"""A child process that performs one job after another, so that start-up is paid once.

Jobs and outcomes cross private pipes as lines of JSON. When the child's input closes, however the
parent ended, it takes that as Ctrl-C: it saves its run and leaves.
"""

import _thread
import gc
import json
import os
import queue
import signal
import subprocess
import sys
import threading
import time
from contextlib import suppress
from dataclasses import asdict
from typing import IO

from sparring.envs.children import OWN_GROUP, kill_group, take_pipes
from sparring.sweeps.jobs import Job, Outcome, perform

SECONDS_TO_SAVE = 30.0
_START = f"import sys; sys.path[:] = sys.argv[1:]; import {__name__} as child; child.serve()"
_LIBRARIES = ("OMP", "MKL", "OPENBLAS", "NUMBA")
_ONE_THREAD = {"VECLIB_MAXIMUM_THREADS": "1"} | {f"{name}_NUM_THREADS": "1" for name in _LIBRARIES}


class ProcessWorker:
    def __init__(self, directory: str | None = None) -> None:
        self._directory = directory
        self._child: subprocess.Popen[bytes] | None = None
        self._runtime = ""
        self._stopped = False
        self._lock = threading.Lock()

    def run(self, job: Job) -> Outcome:
        if job.settings["runtime"] != self._runtime:  # A process can load only one.
            self.close()
            self._runtime = job.settings["runtime"]
        with self._lock:
            if self._stopped:
                return Outcome("stopped")
            child = self._child = self._child or self._start()
            assert child.stdin is not None and child.stdout is not None
            with suppress(OSError):
                child.stdin.write(json.dumps(asdict(job)).encode() + b"\n")
                child.stdin.flush()
        if (reply := child.stdout.readline()).endswith(b"\n"):
            return Outcome(*json.loads(reply))
        self.close()
        if self._stopped:
            return Outcome("stopped")
        return Outcome("lost", f"Its process ended with exit code {child.returncode}.")

    def stop(self) -> None:
        with self._lock:
            self._stopped = True
            _hang_up(self._child)

    def rest(self) -> None:
        """An idle child costs nothing."""

    def close(self) -> None:
        with self._lock:
            child, self._child = self._child, None
        if child:
            _hang_up(child)
            with suppress(subprocess.TimeoutExpired):
                child.wait(0 if self._stopped else SECONDS_TO_SAVE)
            kill_group(child)
            with child:
                pass

    def _start(self) -> "subprocess.Popen[bytes]":
        return subprocess.Popen(
            [sys.executable, "-P", "-c", _START, *map(str, sys.path)],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            cwd=self._directory,
            env=os.environ | _ONE_THREAD,
            **OWN_GROUP,
        )


def _hang_up(child: "subprocess.Popen[bytes] | None") -> None:
    if child and child.stdin:
        with suppress(OSError):
            child.stdin.close()


def serve() -> None:
    signal.signal(signal.SIGINT, signal.default_int_handler)
    if sys.platform != "win32":  # Ray's threads block signals, and their children inherit that.
        signal.pthread_sigmask(signal.SIG_SETMASK, [])
    jobs, outcomes = take_pipes()
    inbox: queue.SimpleQueue[bytes] = queue.SimpleQueue()
    with suppress(KeyboardInterrupt):  # The one way out.
        threading.Thread(target=_listen, args=(os.fdopen(jobs, "rb"), inbox), daemon=True).start()
        while True:
            with suppress(queue.Empty, BrokenPipeError):
                # Windows cannot interrupt a wait that has no timeout.
                outcome = perform(Job(**json.loads(inbox.get(timeout=0.5))))
                os.write(outcomes, json.dumps(outcome).encode() + b"\n")
                gc.collect()  # Two replays may not fit in memory.


def _listen(jobs: IO[bytes], inbox: "queue.SimpleQueue[bytes]") -> None:
    for line in jobs:
        inbox.put(line)
    if sys.platform == "win32":
        _thread.interrupt_main()
    else:  # A real signal also wakes a game that is waiting.
        signal.pthread_kill(threading.main_thread().ident or 0, signal.SIGINT)
    time.sleep(SECONDS_TO_SAVE)
    os._exit(1)
