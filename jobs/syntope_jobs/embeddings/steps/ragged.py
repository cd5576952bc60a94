"""Decomposing a ragged grid: a corpus's tokens, a grid with missing cells, or one with --terms."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from syntope_core.arrays import Int64s
from syntope_core.embeddings.cells import vectors
from syntope_core.embeddings.cells.grid import ITEM, Grid, Subset
from syntope_core.embeddings.cells.statistics import StatisticsSource
from syntope_core.embeddings.interactions import terms
from syntope_core.embeddings.interactions.plan import (
    PREDICTIONS,
    RECONSTRUCTION,
    PageSection,
    VectorSet,
    pages,
    table_of,
)
from syntope_core.embeddings.interactions.ragged import selection
from syntope_core.embeddings.interactions.ragged.design import Design
from syntope_core.embeddings.interactions.ragged.rows import RowStatistics
from syntope_core.embeddings.interactions.shares import LayerResults
from syntope_core.errors import InputError
from syntope_core.limits import MOST_CELLS
from syntope_core.store.parts import Part
from syntope_jobs.embeddings.steps import held_out, memory
from syntope_jobs.embeddings.steps.controls import each_layer, with_controls
from syntope_jobs.embeddings.steps.decomposition_tables import write_cells, write_shares
from syntope_jobs.runs.job import Job, Metrics
from syntope_jobs.specs.decompose import Decompose
from syntope_workers.embeddings import ragged as ragged_tasks
from syntope_workers.embeddings.holdout import CellTexts
from syntope_workers.embeddings.ragged import RaggedPlan
from syntope_workers.runtime.calls import ActorCall

# With fewer degrees of freedom, one coordinate's residual variance is out by a third or more.
_LITTLE_FREEDOM = 20
_FEW_ROWS = 10  # of a value, if another has so many times more
_SMALL_GRID = 200_000  # so many numbers take a second or two to shuffle and fit
PERMUTATIONS = 199  # with the grid itself, p-values come in steps of 1/200


def check(spec: Decompose, factors: Sequence[str]) -> None:
    """Refuse options that do not suit these factors, before anything is read."""
    grid = Grid(tuple(factors), ((),) * len(factors))
    item = _item_axis(spec, grid)
    if len({*nuisance_of(spec, grid), item} - {None}) == len(factors):
        raise InputError("--nuisance names every factor, which leaves nothing to measure")
    reconstructed(spec, grid)
    if spec.terms:
        terms.parse(spec.terms, factors, spec.item)


def nuisance_of(spec: Decompose, grid: Grid) -> Subset:
    return tuple(sorted({*map(grid.axis, spec.nuisance)} - {_item_axis(spec, grid)}))


def reconstructed(spec: Decompose, grid: Grid) -> tuple[Subset, ...]:
    return tuple(dict.fromkeys(grid.subset(name) for name in spec.reconstruct if name != "(mean)"))


def cells_of(spec: Decompose, source: StatisticsSource) -> Design:
    """The observed cells, with no terms yet."""
    grid, are_tokens = source.grid, not isinstance(source, RowStatistics)
    nuisance, item = nuisance_of(spec, grid), _item_axis(spec, grid)
    return Design(grid, source.codes, source.counts, nuisance, item, are_tokens)


def decompose(
    spec: Decompose,
    found: StatisticsSource,
    control: StatisticsSource | None,
    layers: Sequence[int | None],
    job: Job,
    texts: CellTexts | None = None,
) -> Metrics:
    """Decompose each layer on an actor that has room for it. The metrics are the last layer's."""
    cells, sources = cells_of(spec, found), each_layer(spec, found, control, layers)
    room = memory.plan_cells(job.executor.memory, [source for source, _ in sources])
    plan = _plan(spec, cells, _design(spec, cells), found.dimension)
    design, grid = plan.design, cells.grid.subgrid(cells.axes)
    _log(plan, cells, spec, job)

    scores: list[Metrics] = [{} for _ in layers]
    metrics: Metrics = {}
    if spec.holdout or spec.folds:
        texts = texts or held_out.texts_of_cells(np.arange(len(cells.codes)), ())
        is_additive = not (spec.terms or spec.max_order or cells.are_tokens)
        fitted = [t for t in design.asked if t in design.fitted and not (is_additive and t[1:])]
        of_items = bool(spec.terms or spec.folds or cells.item is not None or cells.are_tokens)
        holdout = held_out.choose(spec, cells, fitted, of_items, texts, job)
        scores = held_out.judge(holdout, texts, sources, len(layers), job)
        metrics = held_out.metrics(holdout)

    of_control = replace(plan, permutations=0)
    calls = [
        ActorCall(ragged_tasks.analyse, source, layer, plan, _pages(plan, spec, found, job))
        if number < len(layers)
        else ActorCall(ragged_tasks.analyse, source, layer, of_control, None)
        for number, (source, layer) in enumerate(sources)
    ]
    with job.executor.pool("cpu", room, len(calls)) as pool:
        results = job.report.collect("Decomposing", pool.map(calls), len(calls))

    estimate_of = _estimate_of(design, cells)
    for layer, pair, row in zip(layers, with_controls(results, len(layers)), scores, strict=True):
        last = write_shares(*pair, row, estimate_of, cells.grid, layer, job)
        _write_cells(pair[0], design, cells, spec.missing == "fit", layer, job)
    return (
        last
        | {
            "factors": list(grid.factors),
            "terms": list(map(cells.grid.name, design.asked)),
            "max_order": max(map(len, design.asked)),
            "cells": grid.size,
            "observed_cells": len(cells.observed),
            "missing_cells": grid.size - len(cells.observed),
            "layers": [layer for layer in layers if layer is not None],
        }
        | metrics
    )


def withheld_terms(spec: Decompose, grid: Grid, codes: Int64s, counts: Int64s) -> dict[str, str]:
    """The components that these cells of tokens would not determine, each with the reason."""
    check(spec, grid.factors)
    cells = Design(grid, codes, counts, item=_item_axis(spec, grid), are_tokens=True)
    withheld = _design(spec, cells).withheld
    return {grid.name(term): reason for term, reason in withheld.items() if term != ()}


def _item_axis(spec: Decompose, grid: Grid) -> int | None:
    return next((axis for axis, name in enumerate(grid.factors) if name in (ITEM, spec.item)), None)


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


def _plan(spec: Decompose, cells: Design, design: Design, dimension: int) -> RaggedPlan:
    grid, chosen = design.grid.subgrid(design.axes), reconstructed(spec, cells.grid)
    predicted = np.zeros(0, np.int64)
    if spec.missing == "fit" or chosen:
        option = "--reconstruct" if chosen else "--missing fit"
        if (size := cells.grid.subgrid(cells.axes).size) > MOST_CELLS:
            raise InputError(
                f"{option} writes a vector for every cell, but the grid has {size:,}, and the "
                f"limit is {MOST_CELLS:,}; give --terms in its place"
            )
        missing = np.setdiff1d(np.arange(grid.size), _positions(design), assume_unique=True)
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


def _positions(design: Design) -> Int64s:
    """Those of the observed cells, in the order of `design.observed`."""
    return design.grid.subgrid(design.axes).positions(design.observed.codes[:, design.axes])


def _pages(
    plan: RaggedPlan, spec: Decompose, source: StatisticsSource, job: Job
) -> list[tuple[list[PageSection], Part]]:
    """One layer's vectors to store, each page with its part of a table."""
    design = plan.design
    stored = [t for t in design.reported if t in design.separate and t not in design.confounded]
    sizes: dict[VectorSet, int] = {
        t: design.grid.subgrid(t).size for t in stored if spec.components
    }
    sizes[PREDICTIONS] = len(plan.predicted)
    sizes[RECONSTRUCTION] = design.size if plan.reconstruct else 0
    most = max(vectors.NUMBERS_AT_ONCE // source.dimension, 1)
    return [(page, job.tables.new_part(table_of(page))) for page in pages(sizes, most)]


def _write_cells(
    found: LayerResults, design: Design, cells: Design, is_whole: bool, layer: int | None, job: Job
) -> None:
    """Write a row of `cells` for each observed cell, or if `is_whole`, for every cell."""
    grid = cells.grid.subgrid(cells.axes)
    observed = _positions(cells)
    positions = np.arange(grid.size) if is_whole else np.sort(observed)
    counts = np.zeros(len(positions), np.int64)
    counts[positions.searchsorted(observed)] = np.bincount(cells.observed.of_cell, cells.counts)
    fitted = grid.positions(design.in_source(design.axes, _positions(design))[:, design.axes])
    squares = {name: np.full(len(positions), np.nan) for name in found.of_cells}
    for name, column in found.of_cells.items():
        squares[name][positions.searchsorted(fitted)] = column
    write_cells(grid, positions, counts, squares, layer, job)


def _estimate_of(design: Design, cells: Design) -> str | None:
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


def _log(plan: RaggedPlan, cells: Design, spec: Decompose, job: Job) -> None:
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
