"""Random draws of a grid, such as shuffles and bootstrap samples, many at a time.

Coordinates are decomposed independently. So D draws of a grid (n1, …, nk, d) lie side by side as
one grid (n1, …, nk, D·d), which takes no more operations than a single draw.
"""

from collections.abc import Iterator, Sequence

import numpy as np
import torch
from torch import Tensor

from syntope_core.arrays import Int64s

# In one batch of draws. A CPU is fastest on what stays in its cache, and a GPU on few operations.
_NUMBERS_ON_A_CPU = 1 << 17
_NUMBERS_ON_A_GPU = 1 << 23


def batch_sizes(n_draws: int, one_draw: Tensor) -> Iterator[int]:
    """How many draws to make at a time, if each is as large as `one_draw` and on its device."""
    numbers = _NUMBERS_ON_A_CPU if one_draw.device.type == "cpu" else _NUMBERS_ON_A_GPU
    at_once = max(numbers // one_draw.numel(), 1)
    return (min(at_once, n_draws - done) for done in range(0, n_draws, at_once))


def side_by_side(rows: Tensor, draws: Sequence[Int64s]) -> Tensor:
    """(…, D·d): for each of D arrays of indices (…), those of the `rows` (n, d)."""
    return rows[torch.from_numpy(np.stack(draws, -1)).to(rows.device)].flatten(-2)
