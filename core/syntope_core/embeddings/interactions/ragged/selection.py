"""The terms and cells of a design: those that are asked for, as far as they are determined."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import product

import numpy as np

from syntope_core.arrays import Floats, Int64s
from syntope_core.embeddings.cells.grid import HIGHER, Subset
from syntope_core.embeddings.interactions.ragged.design import MOST_SOLVER_ERROR, Design
from syntope_core.embeddings.interactions.ragged.least_squares import summed, table_size
from syntope_core.embeddings.interactions.terms import by_order, with_margins

_LARGEST_ISLAND = 0.02  # of the cells. A larger one is part of the design, and no accident.
# Of the errors. Russian nouns' gender and animacy make up to 0.16, and a factor that is independent
# of the lemma makes at least 0.5.
_MOST_SLIPS = 0.25
# An interaction that is not asked for is fitted if it has so few factors, and so many cells for
# each combination of their values.
_MOST_CROSSED, _CELLS_EACH = 4, 10


def without_slips(cells: Design) -> Design:
    """Set aside the few cells in which a lemma has a second gender, as in any real treebank.

    Those alone would determine the effect of gender. They are few if, among the lemmas with several
    cells, a lemma's own commonest gender is wrong far less often than the commonest of all.
    """
    is_kept = np.ones(len(cells.codes), bool)
    for outer, inner in product(cells.sampled, {*cells.axes} - {*cells.sampled}):
        lemmas, values = cells.codes[:, outer], cells.codes[:, inner]
        tokens = np.zeros((cells.grid.shape[outer], cells.grid.shape[inner]), np.int64)
        np.add.at(tokens, (lemmas, values), cells.counts)
        is_slip = values != tokens.argmax(1)[lemmas]
        repeated = values[np.bincount(lemmas)[lemmas] > 1]
        if is_slip.sum() < _MOST_SLIPS * (len(repeated) - np.bincount(repeated, minlength=1).max()):
            is_kept &= ~is_slip
    return cells.only(is_kept)


def with_terms(cells: Design, asked: Sequence[Subset]) -> Design:
    """The design that fits as many of the terms as the cells determine.

    Other terms are fitted too where that does no harm, since the cells that happen to be observed
    would carry them into the terms. Those are each factor's own, and the small interactions.
    """
    outer = {cells.nested[axis] for term in asked for axis in term if axis in cells.nested}
    others: list[Subset] = [(axis,) for axis in cells.axes if axis not in outer]
    few = tuple(axis for axis in cells.whole if axis not in cells.sampled)
    if len(few) <= _MOST_CROSSED and table_size(few, cells.grid.shape) * _CELLS_EACH <= len(
        cells.codes
    ):
        others += [few] * (few != cells.whole)
    design = with_only(cells, asked, others)
    return with_only(cells, asked) if design.confounded or design.is_saturated else design


def with_only(cells: Design, asked: Sequence[Subset], others: Sequence[Subset] = ()) -> Design:
    """The design that reports the `asked` terms, and fits no more than those and the `others`."""
    offsets = [(axis,) for axis in (*cells.nuisance, cells.item) if axis is not None]
    fitted = with_margins([*asked, *offsets, *others])
    return _determined(_connected(replace(cells, asked=asked, fitted=fitted)))


def with_spare_order(cells: Design, lowest: int) -> Design:
    """The design of the highest order that the cells determine with cells to spare.

    A fit of p parameters to n of N cells adds about p(N − n)/(n − p) residual variances to the
    energies. Cells are to spare while that is at most N, about the residual's own energy.
    """
    design = with_only(cells, up_to_order(cells, lowest))
    seen, size = len(cells.observed), cells.size
    for order in range(lowest + 1, len(cells.axes)):
        terms = up_to_order(cells, order)
        parameters = 1 + sum(map(cells.grid.degrees_of_freedom, terms))
        if parameters * (size - seen) > size * (seen - parameters):
            break
        if (higher := with_only(cells, terms)).withheld:
            break
        design = higher
    return design


def with_usual_terms(cells: Design) -> Design:
    """The design of every factor, and of the interactions among the factors with few values.

    Any other interaction is fitted if the grid is whole. One that is not determined is reported
    only if its margins are.
    """
    is_whole = len(cells.observed) == cells.size
    crossed = [axis for axis in cells.axes if is_whole or axis not in cells.sampled]
    terms = [
        term
        for term in up_to_order(cells, len(cells.axes))
        if len(term) == 1 or ({*term} <= {*crossed} and term == cells.without_nested(term))
    ]
    design = with_terms(cells, terms)
    shown = [term for term in terms if not any({*s} < {*term} for s in design.left_out)]
    return replace(design, asked=shown)


def up_to_order(cells: Design, order: int) -> list[Subset]:
    subsets = cells.grid.subgrid(cells.axes).subsets(order)
    return [tuple(cells.axes[i] for i in subset) for subset in subsets[1:] if subset != HIGHER]


def equal_errors(errors: Floats) -> Int64s:
    """A number for each of some recovery errors, which is the same where they are the same."""
    order = np.argsort(errors)
    numbers = np.empty(len(errors), np.int64)
    numbers[order] = np.cumsum(np.diff(errors[order], prepend=-np.inf) > MOST_SOLVER_ERROR / 100)
    return numbers


def _connected(design: Design) -> Design:
    """Set aside small islands of cells, such as a rare adjective with a noun that has no other."""
    alone = replace(design, fitted=[term for term in design.fitted if len(term) < 2])
    is_kept = np.ones(len(design.codes), bool)
    for term in filter(None, alone.confounded):
        island = equal_errors(summed(alone.lost, [term], design.codes)[:, 0])
        sizes = np.bincount(island)
        if np.sort(sizes)[-2] > _LARGEST_ISLAND * len(island):
            return design
        is_kept &= island == sizes.argmax()
    return design.only(is_kept) if is_kept.mean() > 0.5 else design


def _determined(design: Design) -> Design:
    """Leave out the interactions that the cells determine only in part."""
    for term in design.fitted:
        if term in design.fitted and len(term) > 1 and (reason := _lack(design, term)):
            design = _without(design, term, reason)
    while partial := [t for t in design.confounded if len(t) > 1 and _adds_to_the_fit(design, t)]:
        reason = "no chain of shared values compares all its combinations with each other"
        design = _without(design, partial[-1], reason)
    return design


def _lack(design: Design, term: Subset) -> str | None:
    """What an interaction lacks that it needs in any fit."""
    grid, groups = design.grid.subgrid(term), design.groups(term)
    if first := design.first_missing(term):
        n_missing = grid.size - len(groups)
        if n_missing == 1:
            return f"nothing was observed with {first} (leave out one of those values to fit it)"
        return f"{n_missing:,} of its {grid.size:,} combinations were not observed, such as {first}"
    if design.are_tokens and len(groups) == design.counts.sum():
        return "each combination was observed once, which does not tell its effect from noise"
    return None


def _adds_to_the_fit(design: Design, term: Subset) -> bool:
    """Whether the other terms fall short of it. If not, its effect cannot be told from theirs."""
    groups = design.groups(term)
    effects = np.random.default_rng(0).normal(size=(len(groups), 1))[groups.of_cell]
    others = _without(design, term, "").least_squares(np.ones(len(effects)))
    return bool(np.abs(others.fit(effects)[1]).max() > MOST_SOLVER_ERROR)


def _without(design: Design, term: Subset, reason: str) -> Design:
    """The design without a term, and without those that contain it."""
    gone = [other for other in design.fitted if {*term} <= {*other}]
    name = design.grid.name(term)
    reasons = dict.fromkeys(gone, f"it contains {name}, and is counted in (higher) with it")
    reasons[term] = f"{reason}, so {name} is counted in (higher)"
    fitted = by_order({*design.fitted} - {*gone})
    return replace(design, fitted=fitted, left_out=reasons | design.left_out)
