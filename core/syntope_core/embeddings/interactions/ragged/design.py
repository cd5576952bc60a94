"""Which terms the observed cells determine, and why not the others.

None of this depends on the vectors, so a job works it out once, for all its layers. The test is
always the same: grids that the terms match exactly are fitted, and what the fit does not recover is
not determined.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import combinations, islice, permutations

import numpy as np

from syntope_core.arrays import Bools, Floats, Int64s
from syntope_core.embeddings.cells.grid import HIGHER, Grid, Subset, first_missing
from syntope_core.embeddings.interactions.ragged.least_squares import (
    Components,
    Groups,
    LeastSquares,
    summed,
    table_size,
)
from syntope_core.embeddings.interactions.ragged.probes import probes

MANY_VALUES = 30  # a factor with so many, such as the lemma, is taken for a sample of them
MOST_SOLVER_ERROR = 1e-5  # in recovering numbers of about 1
_MOST_OMITTED = 16  # all the terms of four factors. Each costs a fit of some 60 coordinates.

_CONFOUNDED = (
    "the observed cells fall into groups that no chain of shared values compares, so this "
    "factor's effect cannot be told from another's"
)
_SATURATED = (
    "the fit passes through every observed cell, so nothing is left to measure the interactions by"
)


@dataclass(frozen=True)
class Design:
    """The cells and terms of a fit."""

    grid: Grid
    codes: Int64s  # (cells, k)
    counts: Int64s  # (cells,)
    nuisance: Subset = ()  # the factors whose own variance is left out of the total
    item: int | None = None  # the axis of any items, whose differences are noise
    are_tokens: bool = False  # whether a row has noise even if no cell has a second one
    asked: Sequence[Subset] = ()  # the terms to report
    fitted: Sequence[Subset] = ()  # the terms of the fit, with all their margins
    left_out: dict[Subset, str] = field(default_factory=dict)  # of the fit, each with the reason
    # The terms that cluster in sentences, each with how many times its noise may be too small
    clustered: dict[Subset, float] = field(default_factory=dict)
    # Where some of the source's cells or values were set aside, those that are left
    kept: Int64s | None = None
    values: Sequence[Int64s] = ()

    @cached_property
    def axes(self) -> Subset:
        """The factors."""
        return tuple(axis for axis in range(len(self.grid.factors)) if axis != self.item)

    @cached_property
    def observed(self) -> Groups:
        """The cells of the grid of the factors. With items, each has several."""
        return self.groups(self.axes)

    @property
    def is_replicated(self) -> bool:
        return bool(self.counts.sum() > len(self.observed))

    @cached_property
    def nested(self) -> dict[int, int]:
        """Each factor that another determines, and that other, as a lemma has one gender."""
        shape = self.grid.shape
        pairs = sorted(permutations(self.axes, 2), key=lambda pair: shape[pair[1]])
        return {
            inner: outer
            for inner, outer in pairs
            if 1
            < shape[inner]
            < shape[outer]
            == len(self.groups((inner, outer)))
            < len(self.observed)
        }

    @cached_property
    def whole(self) -> Subset:
        """The factors of the whole grid, which has only the combinations that can occur."""
        return self.without_nested(self.axes)

    @property
    def size(self) -> int:
        return table_size(self.whole, self.grid.shape)

    @cached_property
    def sampled(self) -> Subset:
        """The axes with many values, the largest first."""
        by_size = np.argsort(self.grid.shape, kind="stable")[::-1].tolist()
        return tuple(axis for axis in by_size if self.grid.shape[axis] >= MANY_VALUES)

    @cached_property
    def absorbed(self) -> dict[int, int]:
        """The nested factors whose effects the fit counts as those of the other factor."""
        pairs = self.nested.items()
        return {inner: outer for inner, outer in pairs if {(inner,), (outer,)} <= {*self.fitted}}

    @cached_property
    def separate(self) -> list[Subset]:
        """The fitted terms that have a component of their own."""
        absorbed = {(inner,) for inner in self.absorbed}
        return [term for term in self.fitted if term not in absorbed and self.item not in term]

    @cached_property
    def reported(self) -> list[Subset]:
        """The rows of the results: the mean, the terms, and (higher) if anything is left."""
        return [(), *self.asked, *[HIGHER] * (self.degrees_of_freedom(HIGHER) > 0)]

    def degrees_of_freedom(self, subset: Subset) -> int:
        """Those of a component in each coordinate. One that is counted in another has none."""
        if subset != HIGHER:
            return self.grid.degrees_of_freedom(subset) * (subset in self.separate)
        own = [term for term in self.separate if not term or term in self.asked]
        return self.size - sum(map(self.grid.degrees_of_freedom, own))

    @cached_property
    def is_counted(self) -> Bools:
        """Whether each reported component is part of the total."""
        return np.array([not {*subset} <= {*self.nuisance} for subset in self.reported])

    @cached_property
    def omitted(self) -> list[Subset]:
        """Terms outside the fit whose variance is to be estimated, the most needed first.

        Those are the cells' own, and the lowest of the others. With items, their terms are noise.
        """
        every = range(len(self.grid.factors))
        subsets = (s for order in every for s in combinations(every, order + 1))
        others = (s for s in subsets if s not in self.fitted and s == self.without_nested(s))
        return list(dict.fromkeys([*self.needed, *islice(others, _MOST_OMITTED)]))

    @cached_property
    def needed(self) -> list[Subset]:
        """The omitted terms without whose variance nothing can be estimated."""
        of_cells = [] if self.whole in self.fitted else [self.whole]
        if self.item is None:
            return of_cells
        return [tuple(sorted((*self.whole, self.item))), *of_cells]

    @cached_property
    def lost(self) -> Components:
        """What a fit fails to recover of two random grids that it could match exactly."""
        fit = self.least_squares(np.ones(len(self.codes)))
        parts, cells = fit.random_grids(self.codes, 2)
        found = fit.components(cells)
        return self.absorbing({subset: found[subset] - part for subset, part in parts.items()})

    @cached_property
    def confounded(self) -> list[Subset]:
        """The fitted terms whose components the cells do not determine."""
        return [term for term in self.separate if np.abs(self.lost[term]).max() > MOST_SOLVER_ERROR]

    def determines(self, codes: Int64s) -> Bools:
        """Whether each of some cells can occur, and has a fit that is determined."""
        errors = np.abs(summed(self.lost, self.separate, codes)).max(1)
        is_determined: Bools = errors <= MOST_SOLVER_ERROR
        for inner, outer in self.nested.items():
            is_determined &= codes[:, inner] == self._values_of[outer][codes[:, outer], inner]
        return is_determined

    @cached_property
    def residual_freedom(self) -> int:
        """The cells less the fit's rank. That is exact on a small grid, and else an estimate."""
        every = self.groups(tuple(range(len(self.grid.factors))))
        residuals = self.least_squares(np.ones(len(self.codes))).fit(probes(every))[1]
        return round(np.square(residuals).sum())

    @cached_property
    def withheld(self) -> dict[Subset, str]:
        """The components whose energy the cells do not determine, each with the reason."""
        reasons = dict.fromkeys(self.confounded, _CONFOUNDED) | self.left_out
        for inner, outer in self.absorbed.items():
            factor, other = self.grid.factors[inner], self.grid.factors[outer]
            reasons[inner,] = f"each {other} has one {factor}, so {factor} is counted in {other}"
        if self.is_saturated:
            # A component of a factor with one value is 0 whatever the cells are.
            free = [subset for subset in self.reported if self.degrees_of_freedom(subset)]
            reasons = dict.fromkeys(free, _SATURATED) | reasons
        return {subset: reasons[subset] for subset in self.reported if subset in reasons}

    @cached_property
    def is_saturated(self) -> bool:
        """Whether the cells cannot measure the variance that the fit leaves."""
        if self.item is not None and len(self.observed) == len(self.codes):
            return True
        has_rest = sum(map(self.grid.degrees_of_freedom, self.separate)) < self.size
        return (has_rest or self.item is not None) and not self.residual_freedom

    def in_source(self, subset: Subset, positions: Int64s) -> Int64s:
        """(·, k): the source's codes of some cells of a term's grid, with 0 for other factors."""
        codes = self.codes_at(subset, positions)
        for axis in subset if self.values else ():
            codes[:, axis] = self.values[axis][codes[:, axis]]
        return codes

    def codes_at(self, subset: Subset, positions: Int64s) -> Int64s:
        """(·, k): the same, as the design numbers the values."""
        shape = [size if axis in subset else 1 for axis, size in enumerate(self.grid.shape)]
        return np.stack(np.unravel_index(positions, shape), 1)

    def only(self, is_kept: Bools) -> "Design":
        """The design of some of the cells, on the grid of the values that those have."""
        values = [np.unique(column, return_inverse=True) for column in self.codes[is_kept].T]
        present, codes = zip(*values, strict=True)
        if is_kept.all() and tuple(map(len, present)) == self.grid.shape:
            return self
        levels = (
            [names[v] for v in some] for names, some in zip(self.grid.levels, present, strict=True)
        )
        if self.values:
            present = tuple(old[new] for old, new in zip(self.values, present, strict=True))
        return replace(
            self,
            grid=Grid(self.grid.factors, tuple(levels)),
            codes=np.stack(codes, 1),
            counts=self.counts[is_kept],
            kept=np.flatnonzero(is_kept) if self.kept is None else self.kept[is_kept],
            values=present,
        )

    def first_missing(self, term: Subset) -> str | None:
        """The first combination of a term's values that no cell has, as a message names it."""
        grid = self.grid.subgrid(term)
        position = first_missing(grid.positions(self.codes[:, term]))
        return grid.describe(position) if position < grid.size else None

    def groups(self, subset: Subset) -> Groups:
        return Groups.by(subset, self.codes, self.grid.shape)

    def least_squares(self, weights: Floats) -> LeastSquares:
        return LeastSquares(self.codes, self.grid.shape, self.fitted, weights, self.item)

    def absorbing(self, parts: Components) -> Components:
        """The components, with that of each absorbed factor added to the other factor's."""
        for inner, outer in self.absorbed.items():
            effects = summed(parts, [(inner,)], self._values_of[outer])
            centred = (effects - effects.mean(0)).reshape(parts[outer,].shape)
            parts[outer,], parts[()] = parts[outer,] + centred, parts[()] + effects.mean(0)
            del parts[inner,]
        return parts

    @cached_property
    def _values_of(self) -> dict[int, Int64s]:
        return {outer: self.groups((outer,)).codes for outer in self.nested.values()}

    def without_nested(self, subset: Subset) -> Subset:
        return tuple(axis for axis in subset if self.nested.get(axis) not in subset)
