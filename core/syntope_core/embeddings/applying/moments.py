"""The first and second moments of some vectors: each value's mean, and the principal axes."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import chain
from typing import Self

import numpy as np

from syntope_core.arrays import Floats, Int64s, ranges_of
from syntope_core.embeddings.cells.vectors import NUMBERS_AT_ONCE, Matrix

# These bound what a run stores for each layer: 3 MB for the axes of BERT, and 17 MB at d = 4,096.
MOST_AXES = 1024
MOST_NUMBERS_IN_MEANS = 1 << 24  # of one factor
MOST_NUMBERS_IN_COVARIANCE = 1 << 26  # of the covariance, or of the rows if they are fewer
# As the axes come near the rows in number, the last ones' variances fall far below those of new
# vectors. With as many rows as dimensions, believing them all moved MiniLM's new tokens ten times
# as far.
MOST_AXES_PER_ROW = 0.5
# Of the total variance. Whitening a smaller axis would blow up the rounding of stored float32.
_ROUNDING = 1e-8


@dataclass(frozen=True)
class PrincipalAxes:
    """A covariance, by its largest eigenvalues. In any other direction it is the least of them."""

    variances: Floats  # (axes,) descending
    directions: Floats  # (axes, d) orthonormal

    @classmethod
    def of_covariance(cls, covariance: Floats) -> Self:
        return cls(*_largest_eigenvalues(covariance))

    @classmethod
    def of_rows(cls, rows: Floats) -> Self:
        """From rows whose Gram matrix rowsᵀ·rows is the covariance, by way of the smaller one."""
        if len(rows) > rows.shape[1]:
            return cls.of_covariance(rows.T @ rows)
        variances, weights = _largest_eigenvalues(rows @ rows.T)
        return cls(variances, weights @ rows / np.sqrt(variances)[:, None])

    def largest(self, n_axes: int) -> Self:
        return type(self)(self.variances[:n_axes], self.directions[:n_axes])

    def with_noise(self, variance: float) -> Self:
        """The covariance plus so much in every direction. One more axis stands for all the rest."""
        n_axes, dimension = self.directions.shape
        if not variance:
            return self
        if n_axes == dimension:
            return type(self)(self.variances + variance, self.directions)
        directions = np.linalg.qr(np.vstack([self.directions, np.zeros(dimension)]).T).Q.T
        return type(self)(np.append(self.variances, 0) + variance, directions)

    def times_power(self, vectors: Floats, power: float, ridge: float = 0) -> Floats:
        """(n, d): the vectors times (covariance + ridge · I) to a power. −½ whitens them."""
        scales = (self.variances + ridge) ** power
        along = vectors @ self.directions.T
        rest = vectors - along @ self.directions
        result: Floats = (along * scales) @ self.directions + scales[-1] * rest
        return result


def _largest_eigenvalues(gram: Floats) -> tuple[Floats, Floats]:
    """Those that are not rounding, and a row with the eigenvector of each."""
    values, vectors = np.linalg.eigh(gram)
    kept = np.flatnonzero(values > _ROUNDING * max(values.sum(), 0))[::-1][:MOST_AXES]
    return values[kept], vectors.T[kept]


@dataclass(frozen=True)
class ValueMeans:
    """The mean of the vectors with each value of one factor."""

    counts: Int64s  # (values,)
    offsets: Floats  # (values, d) from the mean of all, so that float32 holds them well

    @property
    def shares(self) -> Floats:
        return self.counts / self.counts.sum()


@dataclass(frozen=True)
class Moments:
    """The moments of one layer's vectors. Each row or token counts once."""

    rows: int
    mean: Floats  # (d,)
    axes: PrincipalAxes
    factors: dict[int, ValueMeans]  # by their place in the grid, but for any with too many values


def can_be_measured(n_rows: int, dimension: int) -> bool:
    return min(n_rows, dimension) * dimension <= MOST_NUMBERS_IN_COVARIANCE


def has_means(n_values: int, dimension: int) -> bool:
    return n_values * dimension <= MOST_NUMBERS_IN_MEANS


class _Sums:
    """The sums of vectors, over all and by value, less an `origin` that lies among them."""

    def __init__(self, shape: Sequence[int], origin: Floats) -> None:
        self.origin = origin
        self._rows = 0
        self._total = np.zeros_like(origin)
        self._of_factors = {
            axis: (np.zeros(size, np.int64), np.zeros((size, len(origin))))
            for axis, size in enumerate(shape)
            if has_means(size, len(origin))
        }

    def add(self, codes: Int64s, counts: Int64s, shifted: Floats) -> None:
        from scipy.sparse import csr_array

        self._rows += int(counts.sum())
        self._total += counts @ shifted
        for axis, (of_value, sums) in self._of_factors.items():
            values, value_of_row = np.unique(codes[:, axis], return_inverse=True)
            members = csr_array((counts, (value_of_row, np.arange(len(counts)))))
            of_value[values] += members.sum(axis=1)
            sums[values] += members @ shifted

    @property
    def shift(self) -> Floats:
        """The mean, less the origin."""
        return self._total / self._rows

    def moments(self, axes: PrincipalAxes) -> Moments:
        factors = {
            axis: ValueMeans(counts, sums / counts.clip(1)[:, None] - self.shift)
            for axis, (counts, sums) in self._of_factors.items()
        }
        return Moments(self._rows, self.origin + self.shift, axes, factors)


def of_cells(
    shape: Sequence[int], codes: Int64s, counts: Int64s, means: Matrix, axes: PrincipalAxes | None
) -> Moments:
    """From cells: their values' `codes` (cells, k), their `counts`, and their `means` (cells, d).

    Without the `axes` of the rows themselves, those of their cells' means are taken.
    """
    shares = counts / counts.sum()
    sums = _Sums(shape, np.einsum("c,cd->d", shares, means))
    for cells in ranges_of(len(means), max(NUMBERS_AT_ONCE // means.shape[1], 1)):
        own = slice(cells.start, cells.stop)
        sums.add(codes[own], counts[own], means[own] - sums.origin)
    if axes is None:
        axes = PrincipalAxes.of_rows(np.sqrt(shares)[:, None] * (means - sums.origin))
    return sums.moments(axes)


def of_rows(shape: Sequence[int], codes: Int64s, blocks: Iterable[Matrix]) -> Moments:
    """From rows in consecutive blocks. They are held together only if they are fewer than d."""
    blocks = iter(blocks)
    first = next(blocks)
    n_rows, dimension = len(codes), first.shape[1]
    ones = np.ones(n_rows, np.int64)
    if n_rows <= dimension:
        return of_cells(shape, codes, ones, np.concatenate([first, *blocks]), None)
    sums = _Sums(shape, first.mean(axis=0, dtype=np.float64))
    products, start = np.zeros((dimension, dimension)), 0
    for block in chain([first], blocks):
        shifted, rows = block - sums.origin, slice(start, start + len(block))
        sums.add(codes[rows], ones[rows], shifted)
        products += shifted.T @ shifted
        start = rows.stop
    covariance = products / n_rows - np.outer(sums.shift, sums.shift)
    return sums.moments(PrincipalAxes.of_covariance(covariance))
