"""How many threads torch gets during a run. Outside one, that is the caller's business."""

import torch

from sparring.cores import allowance, most_threads

_WORK_PER_THREAD = 30_000_000
"""Multiply-adds in a batch's forward pass. Torch's threads meet after every operation, so with
less, one that has to wait for a core costs more than the others gain."""


def fit_threads(work: int) -> None:
    """The number is the whole process's, and dear to change, so the largest network decides."""
    if (run := allowance.get()) is None:
        return
    if not run.torch_limit:
        before = torch.get_num_threads()
        run.torch_limit = run.chosen or min(before, most_threads())
        run.at_end.callback(torch.set_num_threads, before)
        torch.set_num_threads(1)
    if (wanted := min(run.torch_limit, work // _WORK_PER_THREAD)) > torch.get_num_threads():
        torch.set_num_threads(wanted)
