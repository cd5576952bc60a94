"""The sums of squares of a weighted fit, from which the whole grid's energies are estimated.

Each statistic is the sum of squares of some rows, which are linear in the cells' vectors. So what
noise or an omitted term adds to it on average can be measured, by fitting probes.
"""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from syntope_core.arrays import Floats, Int64s, squared
from syntope_core.embeddings.cells.grid import Subset
from syntope_core.embeddings.cells.vectors import Matrix
from syntope_core.embeddings.interactions.ragged.design import Design
from syntope_core.embeddings.interactions.ragged.least_squares import (
    Components,
    coordinates,
    summed,
    table_size,
)

# A group of residuals counts as at most so many single rows, so that the variance of an omitted
# term is not that of the few commonest cells alone.
_HEAVIEST_GROUP = 16


class Statistics:
    """The statistics of a design with weights: first its terms', and then its omitted terms'.

    A term's is the energy of its component. The confounded terms have one between them, which is
    their variance among the observed cells. An omitted term's is that of the residuals' means.
    """

    def __init__(self, design: Design, weights: Floats, omitted: Sequence[Subset]) -> None:
        self.design, self.weights = design, weights
        self.terms = [term for term in design.separate if term not in design.confounded]
        self.n_energies = len(self.terms) + bool(design.confounded)
        # The items' offsets are fitted, and yet they are noise for a factor between items.
        self._offsets = [] if design.item is None else [(design.item,)]
        self.omitted = [*omitted, *self._offsets]
        self.groups = {subset: design.groups(subset) for subset in self.omitted}
        self._least_squares = design.least_squares(weights)
        self._means = []
        for subset in omitted:
            groups = self.groups[subset]
            total = np.bincount(groups.of_cell, weights)[groups.of_cell]
            self._means.append(groups.summing(weights / (1 + total / _HEAVIEST_GROUP)))

    def fit(self, y: Floats) -> tuple[Components, Floats]:
        """The components of y (cells, ·), and its residuals."""
        parts, residuals = self._least_squares.fit(y)
        return self.design.absorbing(parts), residuals

    def rows(self, parts: Components, residuals: Floats) -> list[Floats]:
        """(rows, ·) for each statistic."""
        design, width = self.design, residuals.shape[1]
        rows = [self.scale(term) * parts[term].reshape(-1, width) for term in self.terms]
        if design.confounded:
            together = summed(parts, design.confounded, design.codes)
            rows.append((design.size / len(together)) ** 0.5 * (together - together.mean(0)))
        rows += [means @ residuals for means in self._means]
        return rows + [parts[offsets].reshape(-1, width) for offsets in self._offsets]

    def squares(self, y: Matrix) -> list[Floats]:
        """(rows,) for each statistic: its rows' squares, summed over the columns of y."""
        blocks = (list(map(squared, self.rows(*self.fit(block)))) for _, block in coordinates(y))
        return [np.sum(each, axis=0) for each in zip(*blocks, strict=True)]

    def scale(self, term: Subset) -> float:
        """The root of the number of cells that share one vector of a component."""
        return float((self.design.size / table_size(term, self.design.grid.shape)) ** 0.5)

    @cached_property
    def values(self) -> list[dict[int, Int64s]]:
        """For each statistic, its rows' values of each factor that it depends on."""
        design, values = self.design, []
        for term in self.terms:
            grid = design.grid.subgrid(term)
            values.append(
                dict(zip(term, np.indices(grid.shape).reshape(-1, grid.size), strict=True))
            )
        if design.confounded:
            values.append({a: design.codes[:, a] for term in design.confounded for a in term})
        return values + [{a: self.groups[s].codes[:, a] for a in s} for s in self.omitted]
