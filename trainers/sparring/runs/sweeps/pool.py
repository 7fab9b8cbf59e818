"""Shares jobs among workers, wherever they are."""

import logging
import queue
import threading
from collections import deque
from collections.abc import Iterator, Sequence
from typing import Protocol

from sparring.runs.interrupts import Interrupts
from sparring.runs.sweeps.jobs import Job, Outcome

ATTEMPTS = 3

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

    def work(worker: Worker) -> None:
        while True:
            try:
                job = waiting.popleft()
            except IndexError:
                return worker.rest()
            outcomes.put((job, _attempt(job, worker)))

    threads = [threading.Thread(target=work, args=[each], daemon=True) for each in workers]
    for thread in threads[: len(jobs)]:
        thread.start()
    stopping = False
    while any(thread.is_alive() for thread in threads) or not outcomes.empty():
        if interrupts.signal and not stopping:
            stopping = True
            _log.info("Saving the runs in progress.")
            for worker in workers:
                worker.stop()
        try:
            yield outcomes.get(timeout=0.05)
        except queue.Empty:
            continue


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
