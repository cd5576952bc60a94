"""Held-out cells or items: predicting them from the others, and judging the predictions."""

from itertools import combinations

import numpy as np
import torch
from torch import Tensor

from syntope_core.arrays import Floats, Int64s, ranges_of
from syntope_core.embeddings.interactions import completion
from syntope_core.embeddings.interactions.components import components, reconstruct, truncated
from syntope_core.embeddings.interactions.plan import HeldOutErrors, Holdout
from syntope_core.embeddings.interactions.replicates import Replicates
from syntope_core.tensors import add_rows

_DISTANCES_AT_ONCE = 1 << 20


def choose_cells(
    observed: Tensor, group: Int64s, n_cells: int, max_order: int, seed: int
) -> Int64s:
    """The positions of about `n_cells` observed cells, at random, that the others determine.

    Cells with the same number in `group` [cells] are held out together or not at all. The choice
    never depends on the vectors.
    """
    shape = tuple(observed.shape)
    turn = np.random.default_rng([seed, 2]).permutation(len(group))[group]
    cells = np.flatnonzero(observed.cpu().numpy())
    cells = cells[np.argsort(turn[cells], kind="stable")]
    last_first = cells[::-1]
    values = np.unravel_index(last_first, shape)
    for subset in combinations(range(len(shape)), max_order):
        # One cell stays for each combination of values that has a parameter.
        margins = np.ravel_multi_index([values[i] for i in subset], [shape[i] for i in subset])
        cells = cells[
            ~np.isin(turn[cells], turn[last_first[np.unique(margins, return_index=True)[1]]])
        ]
    chosen = cells[np.isin(turn[cells], turn[cells[:n_cells]])]
    while len(chosen):
        lost = completion.undetermined(without(observed, chosen), max_order).flatten().cpu().numpy()
        undetermined = chosen[lost[chosen]]
        if not len(undetermined):
            break
        returned = undetermined[: max(len(undetermined) // 4, 1)]
        chosen = chosen[~np.isin(turn[chosen], turn[returned])]
    return np.sort(chosen)


def without(observed: Tensor, positions: Int64s) -> Tensor:
    """(n1, …, nk): the observed cells, less those at some positions."""
    rest = observed.flatten().clone()
    rest[positions] = False
    return rest.view_as(observed)


def predict(rows: Tensor, holdout: Holdout) -> tuple[Tensor, Tensor, HeldOutErrors]:
    """The vectors (cells, d), the predictions of those that are held out, and their errors."""
    replicates = Replicates(rows, holdout.layout)
    w, observed = replicates.mean(), replicates.observed
    cells, held_out = w.flatten(0, -2), holdout.positions
    own = cells[held_out]
    if holdout.of_items:
        predicted, baseline = _from_other_items(rows, own, holdout)
    else:
        fitted = without(observed, held_out)
        fit = completion.completed(torch.where(fitted[..., None], w, 0), fitted, holdout.order)
        predicted = fit.flatten(0, -2)[held_out]
        baseline = _of_nuisance(fit, holdout).flatten(0, -2)[held_out]
        baseline = baseline + (own - baseline).mean(0)
    squares = (
        (own - predicted).square().sum(1),
        (own - baseline).square().sum(),
        (cells - cells[holdout.twin]).square().sum(1),
        w[observed].var(0).sum(),
    )
    return cells, predicted, HeldOutErrors(*(each.cpu().numpy() for each in squares))


def _from_other_items(rows: Tensor, own: Tensor, holdout: Holdout) -> tuple[Tensor, Tensor]:
    """Predictions of the held-out items' `own` vectors, and the baseline of their R².

    A prediction is the other items' components, plus the item's offset from them in its other
    cells. Those in the cell's own group are left out of that.
    """
    held_out = holdout.positions
    others = np.flatnonzero(~np.isin(holdout.layout.positions(), held_out))
    fitted = Replicates(rows[others], holdout.rows.select(others))
    fit = completion.completed(fitted.mean(), fitted.observed, holdout.order)
    twins = np.unique(holdout.group[held_out], return_inverse=True)[1]
    places = np.stack([*np.divmod(held_out, holdout.rows.grid.size), twins])
    item, cell, group = torch.from_numpy(places).to(rows.device)

    def sums_over_others(values: Tensor) -> Tensor:
        of_item, of_twins = (
            add_rows(values.new_zeros(int(index.max()) + 1, values.shape[1]), index, values)[index]
            for index in (item, group)
        )
        return of_item - of_twins

    def with_offsets(grid: Tensor) -> Tensor:
        shared = grid.flatten(0, -2)[cell]
        return shared + sums_over_others(own - shared) / sums_over_others(own.new_ones(len(own), 1))

    return with_offsets(truncated(fit, holdout.order)), with_offsets(_of_nuisance(fit, holdout))


def _of_nuisance(fit: Tensor, holdout: Holdout) -> Tensor:
    """The mean of a grid, plus its components that are of the nuisance factors alone."""
    parts = components(fit, holdout.order)
    return reconstruct(parts, [s for s in parts if s and {*s} <= {*holdout.nuisance}], fit)


def search(
    predicted: Tensor, cells: Tensor, bounds: Floats, own: Int64s
) -> tuple[Int64s, Int64s, Floats]:
    """Compare each prediction (P, d) with some cells (C, d), apart from its `own` [P], if any.

    Returns how many lie within the prediction's squared distance in `bounds` [P], which is the
    nearest, and its squared distance.
    """
    centre = cells.mean(0)  # far from the origin, the distances would lose their precision
    cells, predicted = cells - centre, predicted - centre
    norms, numbers = cells.square().sum(1), torch.arange(len(cells), device=cells.device)
    found = []
    for some in ranges_of(len(predicted), max(_DISTANCES_AT_ONCE // len(cells), 1)):
        part = predicted[some.start : some.stop]
        squares = torch.addmm(norms, part, cells.T, alpha=-2).add_(part.square().sum(1)[:, None])
        is_own = torch.tensor(own[some], device=cells.device)[:, None] == numbers
        squares.masked_fill_(is_own, torch.inf)
        least, nearest = squares.min(1)
        found.append(((squares <= part.new_tensor(bounds[some, None])).sum(1), nearest, least))
    n_within, nearest_cells, least_squares = (
        torch.cat(column).cpu().numpy() for column in zip(*found, strict=True)
    )
    return n_within, nearest_cells, least_squares
