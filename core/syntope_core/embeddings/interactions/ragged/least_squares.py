"""Weighted least squares of some terms on the observed cells, for many coordinates at once.

The largest term has a diagonal block in the normal equations, so it is eliminated first. That
leaves a small system for lemma + Case*Number, however many lemmas there are.
"""

import math
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from scipy import linalg, sparse

from syntope_core.arrays import Floats, Int64s, ranges_of
from syntope_core.embeddings.cells.grid import Subset
from syntope_core.embeddings.cells.vectors import Matrix
from syntope_core.errors import InputError

Components = dict[Subset, Floats]  # each (n1, …, nk, ·), with a size of 1 on the other axes

_MOST_FACTORISED = 3000  # unknowns, which take half a second; conjugate gradients solve for more
_ROUNDING = 1e-11  # a pivot, or a residual of conjugate gradients, relative to 1
_MOST_STEPS = 10_000
# The penalty on an item's offset, against its cells' weight. It is so small that it decides only
# what the differences within items leave open, such as the effect of a noun's gender.
_PENALTY_OF_OFFSETS = 1e-7
_NUMBERS_IN_CPU_CACHE = 1 << 18
_NARROWEST = 16  # the fewest coordinates in a block


@dataclass(frozen=True)
class Groups:
    """The observed cells, grouped by their values of some factors."""

    of_cell: Int64s  # (cells,)
    codes: Int64s  # (groups, k): those of one cell in each group

    @classmethod
    def by(cls, subset: Subset, codes: Int64s, shape: Sequence[int]) -> Self:
        """Groups that share a value of the largest factor are consecutive."""
        keys = np.zeros(len(codes), np.int64)
        for axis in sorted(subset, key=lambda axis: -shape[axis]):
            keys = keys * shape[axis] + codes[:, axis]
        _, first, of_cell = np.unique(keys, return_index=True, return_inverse=True)
        return cls(of_cell, codes[first])

    def __len__(self) -> int:
        return len(self.codes)

    def summing(self, weights: Floats) -> sparse.csr_array:
        """(groups, cells): the matrix of each group's weighted sum."""
        places = self.of_cell, np.arange(len(weights))
        return sparse.csr_array((weights, places), shape=(len(self), len(weights)))

    def averaging(self, weights: Floats) -> sparse.csr_array:
        """(groups, cells): the matrix of each group's weighted mean."""
        return self.summing(weights / np.bincount(self.of_cell, weights)[self.of_cell])


class LeastSquares:
    """The fit of some terms, each with a vector for every combination of values that occurs.

    Where the cells do not determine the components, they are one solution among many.
    """

    def __init__(
        self,
        codes: Int64s,
        shape: Sequence[int],
        terms: Collection[Subset],
        weights: Floats,
        item: int | None = None,  # the axis of any items, whose offsets are as small as can be
    ) -> None:
        self._shape, self._weights, self._item = shape, weights, item
        widest = [term for term in terms if not any({*term} < {*other} for other in terms)]
        groups = {term: Groups.by(term, codes, shape) for term in widest}
        self._groups = dict(sorted(groups.items(), key=lambda pair: -len(pair[1])))
        self._ends = np.cumsum([len(each) for each in self._groups.values()])
        self._sums = sparse.vstack([each.summing(weights) for each in self._groups.values()], "csr")
        self._indicators = (self._sums != 0).T.astype(float).tocsr()

    def fit(self, y: Floats) -> tuple[Components, Floats]:
        """The components of the fit to y (cells, ·) over the whole grid, and the residuals."""
        solution = self._solved(self._sums @ y)
        return self._components(solution), y - self._indicators @ solution

    def components(self, y: Floats) -> Components:
        return self._components(self._solved(self._sums @ y))

    def random_grids(self, codes: Int64s, n_grids: int) -> tuple[Components, Floats]:
        """The components of grids that the terms match exactly, and their cells (·, grids)."""
        rng = np.random.default_rng(0)
        parts: Components = {}
        for term in self._groups:
            if term != (self._item,):
                _add_components(rng.normal(size=(*self._table_shape(term), n_grids)), term, parts)
        return parts, summed(parts, parts, codes)

    def _components(self, solution: Floats) -> Components:
        parts: Components = {}
        tables = np.split(solution, self._ends[:-1])
        for (term, groups), rows in zip(self._groups.items(), tables, strict=True):
            table = np.zeros((*self._table_shape(term), rows.shape[1]))
            table[_places(term, groups.codes)] = rows
            _add_components(table, term, parts)
        return parts

    def _table_shape(self, term: Subset) -> list[int]:
        return [size if axis in term else 1 for axis, size in enumerate(self._shape)]

    @cached_property
    def _solved(self) -> Callable[[Floats], Floats]:
        """From the right side of the normal equations to a solution."""
        normal = self._sums @ self._indicators
        is_offset = np.repeat(
            [term == (self._item,) for term in self._groups], np.diff(self._ends, prepend=0)
        )
        penalty = _PENALTY_OF_OFFSETS * self._weights.sum() / max(is_offset.sum(), 1)
        normal = (normal + sparse.diags_array(penalty * is_offset)).tocsr()
        scale = sparse.diags_array(normal.diagonal() ** -0.5)
        normal = (scale @ normal @ scale).tocsr()
        n_first = self._ends[0]
        across, rest = normal[n_first:, :n_first], normal[n_first:, n_first:]
        back = across.T.tocsr()
        solve_rest = (
            _factorised((rest - across @ back).toarray())
            if rest.shape[0] <= _MOST_FACTORISED
            else _iterated(lambda x: rest @ x - across @ (back @ x))
        )

        def solved(sums: Floats) -> Floats:
            first, others = np.split(scale @ sums, [n_first])
            others = solve_rest(others - across @ first)
            solution: Floats = scale @ np.concatenate([first - back @ others, others])
            return solution

        return solved


def summed(parts: Components, chosen: Collection[Subset], codes: Int64s) -> Floats:
    """(cells, ·): the sum of the `chosen` components, at some cells."""
    total = np.zeros((len(codes), parts[()].shape[-1]))
    for subset in chosen:
        total += parts[subset][_places(subset, codes)]
    return total


def coordinates(matrix: Matrix) -> Iterator[tuple[slice, Floats]]:
    """A matrix's columns in blocks that stay in the cache, in float64."""
    for some in ranges_of(matrix.shape[1], block_width(len(matrix))):
        columns = slice(some.start, some.stop)
        yield columns, np.array(matrix[:, columns], np.float64, order="C")


def block_width(n_rows: int) -> int:
    return max(_NUMBERS_IN_CPU_CACHE // n_rows, _NARROWEST)


def table_size(subset: Subset, shape: Sequence[int]) -> int:
    """The number of combinations of some factors' values."""
    return math.prod(shape[axis] for axis in subset)


def _places(subset: Subset, codes: Int64s) -> tuple[Int64s, ...]:
    """The index of some cells in the table of a component."""
    return tuple(values * (axis in subset) for axis, values in enumerate(codes.T))


def _add_components(table: Floats, term: Subset, parts: Components) -> None:
    """Split a term's table by Proposition 1, one axis at a time, and add its pieces to `parts`."""
    pieces: Components = {(): table}
    for axis in term:
        for subset, piece in list(pieces.items()):
            pieces[subset] = piece.mean(axis, keepdims=True)
            pieces[(*subset, axis)] = piece - pieces[subset]
    for subset, piece in pieces.items():
        parts[subset] = parts[subset] + piece if subset in parts else piece


def _factorised(matrix: Floats) -> Callable[[Floats], Floats]:
    """A solver by Cholesky's factor with pivots, which sets the undetermined unknowns to 0."""
    if not len(matrix):
        return lambda sums: sums
    factor, pivots, rank, _ = linalg.lapack.dpstrf(matrix, tol=_ROUNDING)
    rank = int((factor.diagonal()[:rank] ** 2 > _ROUNDING).sum())  # LAPACK keeps any first pivot
    kept, factor = pivots[:rank] - 1, np.asfortranarray(factor[:rank, :rank])

    def solve(sums: Floats) -> Floats:
        solution = np.zeros_like(sums)
        solution[kept] = linalg.cho_solve((factor, False), sums[kept], check_finite=False)
        return solution

    return solve


def _iterated(times: Callable[[Floats], Floats]) -> Callable[[Floats], Floats]:
    """A solver by conjugate gradients, in which each column has its own step size."""

    def solve(sums: Floats) -> Floats:
        solution, residual, direction = np.zeros_like(sums), sums.copy(), sums.copy()
        energy = np.einsum("ij,ij->j", residual, residual)
        enough = _ROUNDING**2 * max(energy.max(), 1)
        for _ in range(_MOST_STEPS):
            if not (unsolved := energy > enough).any():
                return solution
            image = times(direction)
            curvature = np.einsum("ij,ij->j", direction, image)
            step = np.divide(energy, curvature, out=np.zeros_like(energy), where=unsolved)
            solution += step * direction
            residual -= step * image
            previous, energy = energy, np.einsum("ij,ij->j", residual, residual)
            direction *= np.divide(energy, previous, out=np.zeros_like(energy), where=unsolved)
            direction += residual
        raise InputError("too many cells are missing for the fit to converge; fit fewer terms")

    return solve
