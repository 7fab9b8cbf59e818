"""Shares jobs among workers, wherever they are."""

import logging
import queue
import threading
from collections import deque
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Protocol

from sparring.runs.interrupts import Interrupts
from sparring.sweeps.jobs import Job, Outcome

ATTEMPTS = 3
_SECONDS_BEFORE_REST = 1.0

_log = logging.getLogger("sparring")


class Worker(Protocol):
    def run(self, job: Job) -> Outcome:
        """Waits for the job. A worker that was lost starts again for its next one."""

    def stop(self) -> None:
        """From another thread: save the job in hand, and take no more."""

    def rest(self) -> None:
        """No job is waiting, though one may come later."""

    def close(self) -> None: ...


def share_out(
    jobs: Sequence[Job], workers: Sequence[Worker], interrupts: Interrupts
) -> Iterator[tuple[Job, Outcome]]:
    """Every job's outcome, as it comes. After an interrupt the rest are `stopped`."""
    waiting = deque(jobs)
    outcomes: queue.SimpleQueue[tuple[Job, Outcome]] = queue.SimpleQueue()

    all_over = threading.Event()

    def work(worker: Worker) -> None:
        with suppress(IndexError):
            while job := waiting.popleft():
                outcomes.put((job, _attempt(job, worker)))
        if not all_over.wait(_SECONDS_BEFORE_REST):
            worker.rest()

    threads = [threading.Thread(target=work, args=[w], daemon=True) for w in workers[: len(jobs)]]
    for thread in threads:
        thread.start()
    left, stopping = len(jobs), False
    while left:
        if interrupts.signal and not stopping:
            stopping = True
            _log.info("Saving the runs in progress.")
            for worker in workers:
                worker.stop()
        with suppress(queue.Empty):
            yield outcomes.get(timeout=0.05)
            left -= 1
    all_over.set()
    for thread in threads:
        thread.join()


def _attempt(job: Job, worker: Worker) -> Outcome:
    for attempts_left in reversed(range(ATTEMPTS)):
        try:
            outcome = worker.run(job)
        except Exception as error:  # A full disk, say, must cost this run alone.
            return Outcome("failed", f"{type(error).__name__}: {error}")
        if outcome.kind != "lost" or not attempts_left:
            break
        _log.warning("%s lost its worker, and will be tried again. %s", job.name, outcome.message)
    return outcome
