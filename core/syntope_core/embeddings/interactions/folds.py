"""Choosing the cells to hold out, or the folds of whole items.

They go by a hash of their values and the seed. Neither the vectors nor the order of a table's rows
has any part in that.
"""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from syntope_core.arrays import Bools, Floats, Int64s
from syntope_core.embeddings.cells.grid import Subset
from syntope_core.embeddings.interactions.ragged import noise
from syntope_core.embeddings.interactions.ragged.design import MOST_SOLVER_ERROR, Design
from syntope_core.embeddings.interactions.ragged.least_squares import LeastSquares, summed
from syntope_core.embeddings.interactions.ragged.selection import equal_errors
from syntope_core.embeddings.interactions.terms import with_margins

MOST_RANKED = 20_000  # each is compared with every cell; so many give top-1 to within 1%
# Folds predict every cell, so only a sample of their items is ranked: as many cells as make this
# many comparisons, which take a second or two, and at least enough for top-1 to within 5%.
_COMPARISONS, _FEWEST_RANKED = 25_000_000, 500
_MIXER = 0x2545F4914F6CDD1D  # any large odd number


class Fold(NamedTuple):
    """One fit, and the held-out cells that it predicts."""

    fitted: Bools  # (cells,): those that the fit sees
    predicted: Int64s  # those of the others that it determines


@dataclass(frozen=True)
class Holdout:
    """What is held out, which is the same for every layer and for the control."""

    cells: Design  # with no terms
    terms: Sequence[Subset]  # of a prediction
    unit: int | None  # the axis whose values are held out whole, or None for single cells
    group: Int64s  # (cells,): those with one number would give each other's vectors away
    folds: Sequence[Fold] = ()

    @cached_property
    def predicted(self) -> Int64s:
        """The cells that are predicted, in the order of the folds."""
        return np.concatenate([fold.predicted for fold in self.folds])

    @cached_property
    def units(self) -> Int64s:
        """For each predicted cell, the number of what was held out with it, from 0."""
        of_cell = self.group if self.unit is None else self.cells.codes[:, self.unit]
        return np.unique(of_cell[self.predicted], return_inverse=True)[1]

    @cached_property
    def clusters(self) -> Int64s:
        """(·, predicted cells): their `units`, and their values of each other sampled factor.

        The pairs of one adjective err alike, also where it is the nouns that are held out.
        """
        others = [] if self.unit is None else [a for a in self.cells.sampled if a != self.unit]
        return np.vstack([self.units, self.cells.codes[self.predicted][:, others].T])

    @cached_property
    def is_ranked(self) -> Bools:
        """For each predicted cell, whether the nearest real cell is looked for."""
        most = np.clip(_COMPARISONS // len(self.group), _FEWEST_RANKED, MOST_RANKED)
        if self.unit is None:
            return np.ones(len(self.units), bool)
        turn = _turns(self.cells, (self.unit,), "ranked")[self.predicted]
        order = self.units[np.unique(turn, return_index=True)[1]]
        n_units = np.searchsorted(np.bincount(self.units)[order].cumsum(), most) + 1
        return np.isin(self.units, order[:n_units])

    @cached_property
    def weights(self) -> Floats:
        """(cells,): by the counts alone, so that no held-out vector can change a fit."""
        return noise.weights(self.cells.counts)

    def least_squares(self, fitted: Bools) -> LeastSquares:
        """The fit to some cells, with an offset for each of their items."""
        terms = with_margins([*self.terms, *([] if self.unit is None else [(self.unit,)])])
        codes = self.cells.codes[fitted]
        return LeastSquares(codes, self.cells.grid.shape, terms, self.weights[fitted])

    def recovery_errors(self, fitted: Bools, others: Int64s) -> Floats:
        """What the fit misses in some other cells, of a random grid that it could match."""
        fit, codes = self.least_squares(fitted), self.cells.codes
        parts, cells = fit.random_grids(codes[fitted], 1)
        found = fit.components(cells)
        lost = {subset: found[subset] - part for subset, part in parts.items()}
        return summed(lost, [(), *self.terms], codes[others])[:, 0]


def of_cells(holdout: Holdout, n_cells: int, seed: int) -> Holdout:
    """One fold of about so many cells, at random, that the others determine."""
    turn = _turns(holdout.cells, holdout.cells.axes, seed, holdout.group)
    cells = np.argsort(turn, kind="stable")
    last_first = cells[::-1]
    for term in holdout.terms:  # one cell stays for each combination of values that has a parameter
        margins = holdout.cells.groups(term).of_cell[last_first]
        staying = last_first[np.unique(margins, return_index=True)[1]]
        cells = cells[~np.isin(turn[cells], turn[staying])]
    chosen = cells[np.isin(turn[cells], turn[cells[:n_cells]])]
    while len(chosen):
        fitted = ~np.isin(turn, turn[chosen])
        lost = chosen[np.abs(holdout.recovery_errors(fitted, chosen)) > MOST_SOLVER_ERROR]
        if not len(lost):
            return replace(holdout, folds=[Fold(fitted, np.sort(chosen))])
        chosen = chosen[~np.isin(turn[chosen], turn[lost[: max(len(lost) // 4, 1)]])]
    return holdout


def of_items(holdout: Holdout, n_folds: int, seed: int) -> Holdout:
    """Folds that hold out every item once, apart from those that have nothing to predict."""
    unit = holdout.unit
    assert unit is not None
    item = holdout.cells.codes[:, unit]
    holdout = replace(
        holdout, group=np.unique(holdout.group * len(item) + item, return_inverse=True)[1]
    )
    candidates = _have_others(np.arange(len(item)), item, holdout.group)
    turn = _turns(holdout.cells, (unit,), seed)[candidates]
    order = item[candidates[np.unique(turn, return_index=True)[1]]]
    in_turn = np.argsort(_turns(holdout.cells, holdout.cells.axes, seed))  # which settles ties
    folds = []
    for items in np.array_split(order, max(min(n_folds, len(order)), 1)):
        fitted = ~np.isin(item, items)
        if not fitted.any() or fitted.all():
            continue
        # An offset makes up for an error that an item's cells share, so most of them must share it.
        held = in_turn[~fitted[in_turn]]
        error = equal_errors(holdout.recovery_errors(fitted, held))
        _, first, alike, sizes = np.unique_all(error * len(item) + item[held])
        size = sizes[alike] * len(held) + first[alike]
        largest = np.zeros(item.max() + 1, np.int64)
        np.maximum.at(largest, item[held], size)
        predicted = _have_others(held[size == largest[item[held]]], item, holdout.group)
        if len(predicted):
            folds.append(Fold(fitted, np.sort(predicted)))
    return replace(holdout, folds=folds)


def _turns(cells: Design, axes: Subset, seed: int | str, group: Int64s | None = None) -> Int64s:
    """(cells,): a hash of each one's values of some factors, or of those of its whole `group`."""
    sums = np.zeros(len(cells.codes), np.int64)
    for axis in axes:
        names = (f"{seed}:{cells.grid.factors[axis]}:{value}" for value in cells.grid.levels[axis])
        digests = b"".join(hashlib.sha256(name.encode()).digest()[:8] for name in names)
        sums += np.frombuffer(digests, "<i8")[cells.codes[:, axis]]
    turns = (sums ^ (sums >> 32)) * _MIXER  # plain sums would fall into a lattice
    if group is None:
        return turns
    of_group = np.zeros_like(turns)
    np.add.at(of_group, group, turns)
    return of_group[group]


def _have_others(cells: Int64s, item: Int64s, group: Int64s) -> Int64s:
    """Those of the cells whose item has some of them in another group too."""
    of_item, of_group = (np.bincount(each[cells])[each[cells]] for each in (item, group))
    return cells[of_item > of_group]
