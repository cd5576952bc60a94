"""Held-out cells: choosing them, predicting them from the others, and judging the predictions."""

from collections.abc import Iterable
from itertools import combinations

import numpy as np
import torch
from torch import Tensor

from syntope_core.arrays import Floats, Int64s
from syntope_core.embeddings.cells.grid import Subset
from syntope_core.embeddings.interactions import completion

# Two squared distances that differ by less than this share are a tie. It covers a model's rounding.
_TIE = 1e-4


def choose_cells(observed: Tensor, n_cells: int, max_order: int, seed: int) -> Int64s:
    """The positions of up to `n_cells` observed cells, at random, that the others determine.

    The choice depends on which cells are observed, and never on their vectors.
    """
    shape = tuple(observed.shape)
    cells = np.random.default_rng([seed, 2]).permutation(np.flatnonzero(observed.cpu().numpy()))
    values = np.unravel_index(cells, shape)
    must_stay = np.zeros(len(cells), bool)  # one for each combination that has a parameter
    for subset in combinations(range(len(shape)), max_order):
        margins = np.ravel_multi_index([values[i] for i in subset], [shape[i] for i in subset])
        must_stay[np.unique(margins, return_index=True)[1]] = True
    chosen = cells[~must_stay][::-1][:n_cells].copy()
    while len(chosen):
        lost = completion.undetermined(without(observed, chosen), max_order).flatten().cpu().numpy()
        if not lost[chosen].any():
            break
        undetermined = np.flatnonzero(lost[chosen])
        chosen = np.delete(chosen, undetermined[: max(len(undetermined) // 4, 1)])
    return np.sort(chosen)


def without(observed: Tensor, positions: Int64s) -> Tensor:
    """(n1, …, nk): the observed cells, less those at some positions."""
    rest = observed.flatten().clone()
    rest[torch.from_numpy(positions).to(rest.device)] = False
    return rest.view_as(observed)


def predict(
    w: Tensor, observed: Tensor, held_out: Int64s, max_order: int, nuisance: Subset
) -> tuple[Tensor, Floats]:
    """(held-out cells, d): the predictions, and the two sums of squares whose ratio is 1 − R².

    The second is about the held-out cells' own mean, once any nuisance factors' are taken off.
    """
    fitted = without(observed, held_out)
    rows = torch.from_numpy(held_out).to(w.device)
    known = torch.where(fitted[..., None], w, 0)
    predicted = completion.completed(known, fitted, max_order).flatten(0, -2)[rows]
    others = [axis for axis in range(observed.dim()) if axis not in nuisance]
    means = (
        known.sum(others, keepdim=True) / fitted.sum(others, keepdim=True).clamp(min=1)[..., None]
    )
    true = w.flatten(0, -2)[rows]
    unexplained = (w - means).flatten(0, -2)[rows]
    squares = [
        (true - predicted).square().sum(),
        (unexplained - unexplained.mean(0)).square().sum(),
    ]
    return predicted, torch.stack(squares).cpu().numpy()


def retrieve(
    slabs: Iterable[tuple[Tensor, Tensor]], true: Int64s, like_cell: Int64s
) -> tuple[Int64s, Int64s]:
    """The cell that is nearest to each prediction, and the true cell's rank, from 1.

    slabs      some coordinates of the predictions (P, ·) and of all cells (C, ·), slab by slab
    true       [P]: the position of each prediction's cell
    like_cell  [C]: the first cell with the same text, or -1 for a missing cell

    Cells with one text count once. A tie counts against the true cell, so vectors that cannot tell
    texts apart get no credit.
    """
    distances: Tensor = sum(  # type: ignore[assignment]
        torch.cdist(predicted - cells.mean(0), cells - cells.mean(0)).square()
        for predicted, cells in slabs
    )
    squares = distances.cpu().numpy()
    rows = np.arange(len(true))
    to_true = squares[rows, true]
    slack = _TIE * to_true + 1e-12 * squares.max(axis=1)
    squares[:, like_cell != np.arange(len(like_cell))] = np.inf
    squares[rows, like_cell[true]] = np.inf
    ranks = 1 + (squares <= (to_true + slack)[:, None]).sum(axis=1)
    return np.where(ranks == 1, true, squares.argmin(axis=1)), ranks
