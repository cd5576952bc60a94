"""Copies to a device, and sums of floats that come out the same every time on any device."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import numpy as np
import torch
from torch import Tensor


def upload(arrays: Sequence[np.ndarray], device: torch.device) -> list[Tensor]:
    """Arrays of whole numbers as int64 on a device. The host waits for each copy, so it is one."""
    flat = torch.from_numpy(np.concatenate([array.ravel() for array in arrays], dtype=np.int64))
    parts = flat.to(device).split([array.size for array in arrays])
    return [part.view(array.shape) for part, array in zip(parts, arrays, strict=True)]


def add_rows(totals: Tensor, index: Tensor, rows: Tensor) -> Tensor:
    """Add each of `rows` (n, …) to the row of `totals` that `index` (n,) names. Returns `totals`.

    Floats give another sum in another order. `index_add_` has a fixed order only on a CPU, and
    `index_put_`, which sorts the index, only on a GPU: see `torch.use_deterministic_algorithms`.
    """
    if totals.device.type == "cpu":
        return totals.index_add_(0, index, rows)
    return totals.index_put_((index,), rows, accumulate=True)


@contextmanager
def on_one_thread() -> Iterator[int]:
    """Keep each of torch's operations on one thread. Yields how many threads it had before.

    A product of matrices rounds differently when several threads share it.
    """
    n_threads = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        yield n_threads
    finally:
        torch.set_num_threads(n_threads)
