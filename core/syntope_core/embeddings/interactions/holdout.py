"""Held-out cells or items: predicting them from the others, and judging the predictions."""

from itertools import combinations

import numpy as np
import torch
from torch import Tensor

from syntope_core.arrays import Floats, Int64s, ranges_of
from syntope_core.embeddings.cells.grid import Layout, Subset
from syntope_core.embeddings.interactions import completion
from syntope_core.embeddings.interactions.components import components, reconstruct, truncated
from syntope_core.embeddings.interactions.plan import HeldOutErrors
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
    rest[torch.from_numpy(positions).to(rest.device)] = False
    return rest.view_as(observed)


def predict_cells(
    w: Tensor, observed: Tensor, held_out: Int64s, max_order: int, nuisance: Subset
) -> tuple[Tensor, Tensor]:
    """(held-out cells, d) twice: predictions from the other cells, and the baseline of their R²."""
    fitted = without(observed, held_out)
    rows = torch.from_numpy(held_out).to(w.device)
    fit = completion.completed(torch.where(fitted[..., None], w, 0), fitted, max_order)
    baseline = _of_nuisance(fit, max_order, nuisance).flatten(0, -2)[rows]
    return fit.flatten(0, -2)[rows], baseline + (w.flatten(0, -2)[rows] - baseline).mean(0)


def predict_items(
    rows: Tensor, layout: Layout, held_out: Int64s, group: Int64s, max_order: int, nuisance: Subset
) -> tuple[Tensor, Tensor]:
    """As `predict_cells`, for all the cells of some items, on the grid of `layout.by_item()`.

    A prediction is the other items' components, plus the item's offset from them in its other
    cells. Those with the cell's own number in `group` are left out of that.
    """
    by_item = layout.by_item()
    others = np.flatnonzero(~np.isin(by_item.positions(), held_out))
    fitted = Replicates(rows[torch.from_numpy(others).to(rows.device)], layout.select(others))
    fit = completion.completed(fitted.mean(), fitted.observed, max_order)
    item, cell = torch.from_numpy(np.stack(np.divmod(held_out, layout.grid.size))).to(rows.device)
    own = Replicates(rows, by_item).mean().flatten(1, -2)[item, cell]
    twins = torch.from_numpy(np.unique(group[held_out], return_inverse=True)[1]).to(rows.device)

    def sums_over_others(values: Tensor) -> Tensor:
        of_item, of_twins = (
            add_rows(values.new_zeros(int(index.max()) + 1, values.shape[1]), index, values)[index]
            for index in (item, twins)
        )
        return of_item - of_twins

    def with_offsets(grid: Tensor) -> Tensor:
        shared = grid.flatten(0, -2)[cell]
        return shared + sums_over_others(own - shared) / sums_over_others(own.new_ones(len(own), 1))

    baseline = _of_nuisance(fit, max_order, nuisance)
    return with_offsets(truncated(fit, max_order)), with_offsets(baseline)


def _of_nuisance(fit: Tensor, max_order: int, nuisance: Subset) -> Tensor:
    """The mean of a grid, plus its components that are of the nuisance factors alone."""
    parts = components(fit, max_order)
    return reconstruct(parts, [s for s in parts if s and {*s} <= {*nuisance}], fit)


def errors(
    w: Tensor, observed: Tensor, held_out: Int64s, twin: Int64s, predicted: Tensor, baseline: Tensor
) -> HeldOutErrors:
    """How far the held-out cells of w are from their predictions, and from the baseline."""
    cells = w.flatten(0, -2)
    own = cells[torch.from_numpy(held_out).to(w.device)]
    squares = (
        (own - predicted).square().sum(1),
        (own - baseline).square().sum(),
        (cells - cells[torch.from_numpy(twin).to(w.device)]).square().sum(1),
        w[observed].var(0).sum(),
    )
    return HeldOutErrors(*(each.cpu().numpy() for each in squares))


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
