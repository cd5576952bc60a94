"""The statistics of cells whose rows are stored one by one, as those of a table are."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse

from syntope_core.arrays import Floats, Int64s, squared
from syntope_core.embeddings.cells import vectors
from syntope_core.embeddings.cells.grid import Grid, Layout
from syntope_core.embeddings.cells.statistics import CellStatistics
from syntope_core.embeddings.cells.vectors import Vectors
from syntope_core.embeddings.interactions import items, spectra
from syntope_core.errors import InputError

_ROUNDING = 1e-13  # of a sum of squares


@dataclass(frozen=True)
class RowStatistics:
    """A `StatisticsSource` that adds up each cell's rows as it reads them."""

    rows: Vectors
    layout: Layout  # of the rows, which may have their items as a factor
    onto: Vectors | None = None  # the outputs of --project

    @property
    def grid(self) -> Grid:
        return self.layout.grid

    @property
    def dimension(self) -> int:
        return self.rows.dimension

    @cached_property
    def cell_of_row(self) -> Int64s:
        return np.unique(self.layout.positions(), return_inverse=True)[1]

    @cached_property
    def codes(self) -> Int64s:
        return np.stack(np.unravel_index(np.unique(self.layout.positions()), self.grid.shape), 1)

    @cached_property
    def counts(self) -> Int64s:
        """Rows that are no sample count as one."""
        n_rows = np.bincount(self.cell_of_row)
        return n_rows if self.rows.layout.is_sample else np.ones_like(n_rows)

    def read(self, layer: int | None) -> CellStatistics:
        basis = basis_of_outputs(self.rows, self.onto, layer) if self.onto else None
        n_rows = np.bincount(self.cell_of_row)
        sums = np.zeros((len(n_rows), self.dimension if basis is None else len(basis)))
        squares, centre = np.zeros(len(n_rows)), np.zeros(0)
        for blocks in vectors.grouped(self.rows.at(layer), self.dimension):
            rows = vectors.read(blocks, self.rows.layout, self.rows.origin).astype(np.float64)
            rows = rows if basis is None else rows @ basis.T
            cells, of_row = np.unique(self.cell_of_row[vectors.extent(blocks)], return_inverse=True)
            sums[cells] += sparse.csr_array((np.ones(len(rows)), (of_row, range(len(rows))))) @ rows
            # Far from the origin, the scatter would lose its precision.
            centre = centre if len(centre) else rows.mean(0)
            squares[cells] += np.bincount(of_row, squared(rows - centre))
        means = sums / n_rows[:, None]
        scatter = squares - n_rows * squared(means - centre)
        scatter[(scatter <= _ROUNDING * squares) | (self.counts == 1)] = 0
        return CellStatistics(self.grid, self.codes, self.counts, means, scatter, basis=basis)


def basis_of_outputs(source: Vectors, outputs: Vectors, layer: int | None) -> Floats:
    """For --project: an orthonormal basis of the span of the outputs' differences."""
    vectors.require_one_space(source, outputs)
    v = vectors.read(outputs.at(layer), outputs.layout, outputs.origin)
    means = items.cell_means(v.astype(np.float64), outputs.layout)
    basis = spectra.span_of_differences(means[outputs.layout.counts() > 0])
    if not len(basis):
        raise InputError(f"--project: the outputs in {outputs.origin} are all the same")
    return basis
