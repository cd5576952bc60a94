"""Each cell's error, from the scatter of its replicates."""

from typing import NamedTuple

import numpy as np

from syntope_core.arrays import Floats, Int64s

_ENOUGH_CELLS = 30  # whose mean variance stands for that of the cells with one row


class Noise(NamedTuple):
    of_means: Floats  # (cells,): the expected squared error of each cell's mean
    of_a_row: float  # that of a single row in a rare cell
    relative_error: float  # the standard error of that, over itself


def measured(counts: Int64s, scatter: Floats) -> Noise:
    """Each cell has its own variance. One with a single row has that of the next rarest cells.

    Rare cells may well be noisier than common ones, so the others have no part in that.
    """
    own = scatter / np.maximum(counts - 1, 1)
    repeated = np.sort(counts[counts > 1])
    if not own.any():
        return Noise(np.zeros(len(counts)), 0, 0)
    rarest = own[(counts > 1) & (counts <= repeated[:_ENOUGH_CELLS][-1])]
    usual = float(rarest.mean())
    spread = float(rarest.std(ddof=1) / (usual or 1)) if len(rarest) > 1 else 1
    return Noise(np.where(counts > 1, own, usual) / counts, usual, spread / len(rarest) ** 0.5)


def weights(counts: Int64s, misfit: float = 0.25) -> Floats:
    """(cells,): the precision of each mean, against that of a single row.

    `misfit` is the variance of the terms outside the fit, over that of a row. If it is 0, the
    weights are the counts. Otherwise they level off, since no number of rows averages it out. The
    default, for where the vectors must not matter, is about that of a language model's tokens.
    """
    return counts * (1 + misfit) / (1 + counts * misfit)
