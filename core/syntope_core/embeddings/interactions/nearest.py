"""The real cells that lie nearest to some predictions."""

import numpy as np
import torch

from syntope_core.arrays import Int64s, ranges_of, squared
from syntope_core.embeddings.cells.vectors import NUMBERS_AT_ONCE, Matrix

_DISTANCES_AT_ONCE = 1 << 20
# Two squared distances tie if they differ by this share, and two vectors are the same if theirs is
# its square times the grid's variance. That covers a model's rounding.
_TIE = 1e-4


def nearest_and_ranks(
    predicted: Matrix, own: Int64s, cells: Matrix, twin: Int64s, device: str
) -> tuple[Int64s, Int64s]:
    """The one of the `cells` that is nearest to each prediction, and the rank of its `own`, from 1.

    A cell counts as its `twin`, the first with its text, if they have the same vector too. Any
    other tie counts against the true cell, so that vectors which cannot tell texts apart get no
    credit.
    """
    centre = cells.mean(0, np.float64)  # far from the origin, distances would lose their precision
    blocks = ranges_of(len(cells), max(NUMBERS_AT_ONCE // cells.shape[1], 1))
    rounding = _TIE**2 * sum(squared(cells[some] - centre).sum() for some in blocks) / len(cells)
    to_twin = np.concatenate([squared(cells[some] - cells[twin[some]]) for some in blocks])
    stands_for = np.where(to_twin <= rounding, twin, np.arange(len(cells)))
    bounds = (1 + _TIE) * squared(predicted - cells[own]) + rounding

    queries = torch.from_numpy(predicted - centre).to(device)
    ranks, nearest, least = np.ones_like(own), own.copy(), np.full(len(own), np.inf)
    for block in blocks:
        rivals = block.start + np.flatnonzero(stands_for[block] == block)
        if not len(rivals):
            continue
        rows = torch.from_numpy(cells[rivals] - centre).to(device)
        norms = rows.square().sum(1)
        for some in ranges_of(len(own), max(_DISTANCES_AT_ONCE // len(rows), 1)):
            part = queries[some.start : some.stop]
            squares = torch.addmm(norms, part, rows.T, alpha=-2).add_(part.square().sum(1)[:, None])
            is_own = torch.from_numpy(stands_for[own[some], None] == rivals).to(device)
            squares.masked_fill_(is_own, torch.inf)
            ranks[some] += (squares <= part.new_tensor(bounds[some, None])).sum(1).cpu().numpy()
            best, which = (each.cpu().numpy() for each in squares.min(1))
            nearest[some] = np.where(best < least[some], rivals[which], nearest[some])
            least[some] = np.minimum(least[some], best)
    return np.where(ranks == 1, own, nearest), ranks
