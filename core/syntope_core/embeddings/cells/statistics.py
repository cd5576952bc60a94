"""The observed cells of a ragged grid: each one's count, mean and scatter."""

from dataclasses import dataclass
from typing import Protocol

from syntope_core.arrays import Floats, Int64s
from syntope_core.embeddings.cells.grid import Grid
from syntope_core.embeddings.cells.vectors import Matrix


@dataclass(frozen=True)
class CellStatistics:
    """One layer of the cells that have a row or a token. The whole grid may be far too large."""

    grid: Grid
    codes: Int64s  # (cells, factors): each cell's values, in the order of the grid's positions
    counts: Int64s  # (cells,): its rows or tokens, at least 1
    means: Matrix  # (cells, d)
    scatter: Floats  # (cells,): the sum of its rows' squared distances from their mean
    covariance: Floats | None = None  # (d, d): that of all the rows, if it was kept
    basis: Floats | None = None  # (d, the vectors' own dimension), if they were projected onto it


class StatisticsSource(Protocol):
    """Where the statistics of each layer are. It is small enough to send to a worker."""

    @property
    def grid(self) -> Grid: ...

    @property
    def codes(self) -> Int64s: ...

    @property
    def counts(self) -> Int64s: ...

    @property
    def dimension(self) -> int: ...

    def read(self, layer: int | None) -> CellStatistics: ...
