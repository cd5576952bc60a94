"""Items that lack some cells. This needs no torch.

A plain mean over a cell's own items would count their differences as the factors' effects. So each
row is fitted as its cell's vector plus an offset for its item, by least squares. Cells are then
compared within items wherever a chain of items links them, and else between groups of items.
"""

from collections.abc import Iterator

import numpy as np

from syntope_core.arrays import Floats, Int64s
from syntope_core.embeddings.cells.grid import Layout, group_means
from syntope_core.errors import InputError, excerpt

_MOST_CELLS = 1024  # each item costs the cube of its cells
# The weight of an item's offset, against 1 for the differences within it. It is so small that it
# decides only what those leave open.
_WEIGHT_OF_OFFSETS = 1e-7
_FULL_LEVERAGE = 1 - 1e-5  # of an item that the fit has to pass through
_REMEDY = (
    "keep the complete items, or let decompose take them as a factor, with --nuisance and "
    "--missing fit"
)


def are_incomplete(layout: Layout) -> bool:
    """Whether the rows are a sample of items, some of which lack a cell that others have."""
    if not layout.items or not layout.replicated:
        return False
    counts = layout.items_in_cells()
    return bool(counts[counts > 0].min() < len(layout.items.names))


def cell_means(rows: Floats, layout: Layout) -> Floats:
    """(cells, d): the same as `Replicates.mean`, without torch."""
    if are_incomplete(layout):
        return ItemFit(layout).means(rows)
    if layout.items and layout.replicated:  # an item with more rows counts no more
        pairs, rows = _by_item_and_cell(rows, layout)
        return group_means(rows, pairs % layout.grid.size, layout.grid.size)
    return group_means(rows, layout.positions(), layout.grid.size)


def sampling_freedom(layout: Layout) -> float:
    """The degrees of freedom that the replicates' noise is measured with.

    Incomplete items count by their part in the noise, as in Satterthwaite's formula. They are
    refused if some of it cannot be measured.
    """
    if are_incomplete(layout):
        parts = np.array([each.var(axis=0).sum() for each in ItemFit(layout).influences()])
        return max(float(parts.sum() ** 2 / np.square(parts).sum()) - 1, 1)
    if items := layout.groups():
        return len(items.names) - 1
    return layout.rows - int(np.count_nonzero(layout.counts()))


class ItemFit:
    """The least squares fit of cells and offsets, for one layout of items."""

    def __init__(self, layout: Layout) -> None:
        self._layout = layout
        self._observed = np.flatnonzero(layout.counts())
        if len(self._observed) > _MOST_CELLS:
            raise InputError(
                f"some items lack cells, and the limit is then {_MOST_CELLS:,} cells; {_REMEDY}"
            )
        by_item = layout.by_item()
        has_cell = by_item.counts().reshape(-1, layout.grid.size)[:, self._observed] > 0
        self._names = by_item.grid.levels[0]
        self._cells_of_item: list[Int64s] = list(map(np.flatnonzero, has_cell))
        information = np.zeros((len(self._observed), len(self._observed)))
        for cells in self._cells_of_item:
            information[np.ix_(cells, cells)] += _weights(len(cells), power=1)
        self._inverse = np.linalg.inv(information)

    def means(self, rows: Floats) -> Floats:
        """(cells, d): each cell's vector for the average item, which is 0 in a missing cell."""
        sums = np.zeros((len(self._observed), rows.shape[1]))
        centre = rows.mean(axis=0)  # far from the origin, the solution would lose its precision
        for cells, own in zip(self._cells_of_item, self._of_items(rows), strict=True):
            sums[cells] += _weights(len(cells), power=1) @ (own - centre)
        means = np.zeros((self._layout.grid.size, rows.shape[1]))
        means[self._observed] = self._inverse @ sums + centre
        return means

    def errors(self, rows: Floats) -> Floats:
        """(cells, items, d): each item's part in the error of `means`."""
        means = self.means(rows)[self._observed]
        errors = np.zeros((self._layout.grid.size, len(self._names), rows.shape[1]))
        each = zip(self._cells_of_item, self._of_items(rows), self.influences(), strict=True)
        for item, (cells, own, influence) in enumerate(each):
            residuals = _weights(len(cells), power=0.5) @ (own - means[cells])
            errors[self._observed, item] = influence @ residuals
        return errors

    def influences(self) -> Iterator[Floats]:
        """(observed cells, its cells) for each item: from its weighted residuals to its error.

        The fit passes too close to each item, which the factor (1 − leverage)^−½ makes up for. That
        is the CR2 estimator of Bell and McCaffrey.
        """
        for name, cells in zip(self._names, self._cells_of_item, strict=True):
            root = _weights(len(cells), power=0.5)
            pull = self._inverse[:, cells] @ root
            leverages, directions = np.linalg.eigh(root @ pull[cells])
            if leverages[-1] > _FULL_LEVERAGE:
                cell = self._observed[cells[np.abs(directions[:, -1]).argmax()]]
                raise InputError(
                    f"only the item {excerpt(name)} compares {self._layout.grid.describe(cell)} "
                    f"with the other cells, so its noise is unknown; add items, or {_REMEDY}"
                )
            yield pull @ (directions / np.sqrt(1 - leverages)) @ directions.T

    def _of_items(self, rows: Floats) -> list[Floats]:
        """(its cells, d) for each item: the mean of its rows in each."""
        ends = np.cumsum([len(cells) for cells in self._cells_of_item])
        return np.split(_by_item_and_cell(rows, self._layout)[1], ends[:-1])


def _by_item_and_cell(rows: Floats, layout: Layout) -> tuple[Int64s, Floats]:
    """The positions on the grid of `layout.by_item()` that have rows, and the mean of each."""
    positions, of_row = np.unique(layout.by_item().positions(), return_inverse=True)
    return positions, group_means(rows, of_row, len(positions))


def _weights(n_cells: int, power: float) -> Floats:
    """A power of the matrix that keeps an item's differences, and all but removes its offset."""
    weights: Floats = np.eye(n_cells) - (1 - (_WEIGHT_OF_OFFSETS / n_cells) ** power) / n_cells
    return weights
