"""What to fit to a ragged grid, and what the user is told of that. This needs no vectors."""

import numpy as np

from syntope_core.arrays import Int64s
from syntope_core.embeddings.cells.grid import Grid
from syntope_core.embeddings.cells.statistics import StatisticsSource
from syntope_core.embeddings.interactions import terms
from syntope_core.embeddings.interactions.ragged import selection
from syntope_core.embeddings.interactions.ragged.design import Design
from syntope_core.embeddings.interactions.ragged.rows import RowStatistics
from syntope_core.errors import InputError
from syntope_core.limits import MOST_CELLS
from syntope_jobs.embeddings.steps.decompose_options import (
    PERMUTATIONS,
    check,
    item_axis,
    nuisance_of,
    reconstructed,
)
from syntope_jobs.runs.job import Job
from syntope_jobs.specs.decompose import Decompose
from syntope_workers.embeddings.ragged import RaggedPlan

# With fewer degrees of freedom, one coordinate's residual variance is out by a third or more.
_LITTLE_FREEDOM = 20
_FEW_ROWS = 10  # of a value, if another has so many times more
_SMALL_GRID = 200_000  # so many numbers take a second or two to shuffle and fit


def cells_of(spec: Decompose, source: StatisticsSource) -> Design:
    """The observed cells, with no terms yet."""
    grid, are_tokens = source.grid, not isinstance(source, RowStatistics)
    nuisance, item = nuisance_of(spec, grid), item_axis(spec, grid)
    return Design(grid, source.codes, source.counts, nuisance, item, are_tokens)


def withheld_terms(spec: Decompose, grid: Grid, codes: Int64s, counts: Int64s) -> dict[str, str]:
    """The components that these cells of tokens would not determine, each with the reason."""
    check(spec, grid.factors)
    cells = Design(grid, codes, counts, item=item_axis(spec, grid), are_tokens=True)
    withheld = _design(spec, cells).withheld
    return {grid.name(term): reason for term, reason in withheld.items() if term != ()}


def plan_of(spec: Decompose, cells: Design, dimension: int) -> RaggedPlan:
    """Check the options against the observed cells, and plan the decomposition."""
    design = _design(spec, cells)
    grid, chosen = design.grid.subgrid(design.axes), reconstructed(spec, cells.grid)
    predicted = np.zeros(0, np.int64)
    if spec.missing == "fit" or chosen:
        option = "--reconstruct" if chosen else "--missing fit"
        if (size := cells.grid.subgrid(cells.axes).size) > MOST_CELLS:
            raise InputError(
                f"{option} writes a vector for every cell, but the grid has {size:,}, and the "
                f"limit is {MOST_CELLS:,}; give --terms in its place"
            )
        missing = np.setdiff1d(np.arange(grid.size), observed_positions(design), assume_unique=True)
        is_determined = design.determines(design.codes_at(design.axes, missing))
        predicted = missing[is_determined] if spec.missing == "fit" else predicted
        if chosen and (design.kept is not None or not is_determined.all()):
            raise InputError(
                "the other cells do not determine every missing cell; add cells, or leave out "
                "--reconstruct"
            )
    if unfitted := [term for term in chosen if term not in design.separate]:
        raise InputError(
            f"--reconstruct: {cells.grid.name(unfitted[0])} is not among the fitted terms"
        )
    is_exact = len(design.codes) == design.size and not design.is_replicated
    permutations = spec.permutations
    if permutations is None:
        permutations = PERMUTATIONS if len(design.codes) * dimension <= _SMALL_GRID else 0
    resamples = 0 if is_exact else spec.resamples
    return RaggedPlan(design, chosen, predicted, resamples, permutations, spec.seed)


def _design(spec: Decompose, cells: Design) -> Design:
    """The terms that the options name, or by default as many as suit the source."""
    present = cells.only(np.ones(len(cells.codes), bool))
    if spec.terms or cells.are_tokens:
        present = selection.without_slips(present)
    if spec.terms:
        item = None if cells.item is None else cells.grid.factors[cells.item]
        return selection.with_terms(present, terms.parse(spec.terms, cells.grid.factors, item))
    if spec.max_order:
        design = selection.with_only(present, selection.up_to_order(present, spec.max_order))
    elif not cells.are_tokens:
        lowest = max(map(len, reconstructed(spec, cells.grid)), default=1)
        design = selection.with_spare_order(present, lowest)
    else:
        return selection.with_usual_terms(present)
    if design.left_out and not cells.are_tokens:  # missing cells were to be predicted at this order
        term = terms.by_order(design.left_out)[0]
        what = design.first_missing(term) or cells.grid.name(term)
        raise InputError(
            f"the other cells do not determine {what} with components up to order "
            f"{max(map(len, design.asked))}; add cells, lower --max-order, "
            "or choose components with --terms"
        )
    return design


def observed_positions(design: Design) -> Int64s:
    """Those of the observed cells, in the order of `design.observed`."""
    return design.grid.subgrid(design.axes).positions(design.observed.codes[:, design.axes])


def estimate_of(design: Design, cells: Design) -> str | None:
    """What the shares are estimates of, if cells are missing. Results carry this with them."""
    n_observed, freedom = len(design.observed), design.residual_freedom
    n_missing, n_aside = design.size - n_observed, len(cells.observed) - n_observed
    if not n_missing and not n_aside:
        return None
    if design.is_saturated:
        return f"nothing, since the fit passes through all {n_observed:,} observed cells"
    what = (
        f"the shares among the {n_observed:,} observed cells alone"
        if design.confounded
        else f"the whole grid's shares, if its {n_missing:,} missing cell(s) are as "
        f"compositional as the {n_observed:,} observed"
    )
    if n_aside:
        what += f", without {n_aside:,} cell(s) that were set aside"
    if freedom < _LITTLE_FREEDOM:
        return f"{what}; it is rough, with only {freedom} degree(s) of freedom"
    return what


def log(plan: RaggedPlan, cells: Design, spec: Decompose, job: Job) -> None:
    """Say which cells were set aside, which values are rare, and how many cells were predicted."""
    design, grid = plan.design, cells.grid.subgrid(cells.axes)
    if design.kept is not None and len(aside := np.delete(cells.codes, design.kept, 0)):
        first = grid.describe(grid.positions(aside[:1, cells.axes])[0])
        job.report.say(
            f"{len(aside):,} cell(s) were set aside, as islands that no shared value links to the "
            f"others, or as exceptions such as a lemma's second gender; the first is {first}"
        )
    # A corpus's rare values were pointed out when its tokens were counted.
    for axis in [] if cells.are_tokens else sorted({*design.axes} - {*design.sampled}):
        counts = np.bincount(design.codes[:, axis], design.counts)
        if counts.min() < min(_FEW_ROWS, counts.max() / _FEW_ROWS):
            job.report.say(
                f"{design.grid.subgrid((axis,)).describe(int(counts.argmin()))} occurs only "
                f"{counts.min():.0f} time(s), yet counts as much as any other value, which widens "
                "the intervals; consider leaving it out"
            )
    if spec.missing == "fit" and (n_missing := grid.size - len(cells.observed)):
        n_lost = n_missing - len(plan.predicted)
        job.report.say(
            f"{len(plan.predicted):,} missing cell(s) were predicted from the components up to "
            f"order {max(map(len, design.asked))}"
            + (f"; the other cells do not determine {n_lost:,} more" if n_lost else "")
        )
