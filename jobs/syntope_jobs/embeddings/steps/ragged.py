"""Decomposing a ragged grid: a corpus's tokens, a grid with missing cells, or one with --terms."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np

from syntope_core.arrays import Int64s
from syntope_core.embeddings.cells import vectors
from syntope_core.embeddings.cells.statistics import StatisticsSource
from syntope_core.embeddings.interactions.plan import (
    PREDICTIONS,
    RECONSTRUCTION,
    PageSection,
    VectorSet,
    pages,
    table_of,
)
from syntope_core.embeddings.interactions.ragged import sentences
from syntope_core.embeddings.interactions.ragged.design import Design
from syntope_core.embeddings.interactions.shares import LayerResults
from syntope_core.store.parts import Part
from syntope_jobs.embeddings.steps import held_out, memory, ragged_plan
from syntope_jobs.embeddings.steps.controls import each_layer, with_controls
from syntope_jobs.embeddings.steps.decomposition_tables import write_cells, write_shares
from syntope_jobs.embeddings.steps.ragged_plan import observed_positions
from syntope_jobs.runs.job import Job, Metrics
from syntope_jobs.specs.decompose import Decompose
from syntope_workers.embeddings import ragged as ragged_tasks
from syntope_workers.embeddings.holdout import CellTexts
from syntope_workers.embeddings.ragged import RaggedPlan
from syntope_workers.runtime.calls import ActorCall


def decompose(
    spec: Decompose,
    found: StatisticsSource,
    control: StatisticsSource | None,
    layers: Sequence[int | None],
    job: Job,
    texts: CellTexts | None,
    tokens: Iterable[tuple[Int64s, Int64s]] = (),
) -> Metrics:
    """Decompose each layer on an actor that has room for it. The metrics are the last layer's.

    The cells' `texts` are given if some are to be held out. A corpus gives the sentence and the
    cell of its `tokens`, a shard at a time.
    """
    cells, sources = ragged_plan.cells_of(spec, found), each_layer(spec, found, control, layers)
    room = memory.plan_cells(job.executor.memory, [source for source, _ in sources])
    plan = ragged_plan.plan_of(spec, cells, found.dimension)
    if cells.are_tokens:
        clustered = sentences.design_effects(cells, plan.design.asked, tokens)
        plan = replace(plan, design=replace(plan.design, clustered=clustered))
    design, grid = plan.design, cells.grid.subgrid(cells.axes)
    ragged_plan.log(plan, cells, spec, job)

    scores: list[Metrics] = [{} for _ in layers]
    metrics: Metrics = {}
    if texts:
        is_additive = not (spec.terms or spec.max_order or cells.are_tokens)
        fitted = [t for t in design.asked if t in design.fitted and not (is_additive and t[1:])]
        of_items = bool(spec.terms or spec.folds or cells.item is not None or cells.are_tokens)
        holdout = held_out.choose(spec, cells, fitted, of_items, texts, job)
        scores, metrics = held_out.judge(holdout, texts, sources, len(layers), job)

    of_control = replace(plan, permutations=0)
    calls = [
        ActorCall(ragged_tasks.analyse, source, layer, plan, _pages(plan, spec, found, job))
        if number < len(layers)
        else ActorCall(ragged_tasks.analyse, source, layer, of_control, None)
        for number, (source, layer) in enumerate(sources)
    ]
    with job.executor.pool("cpu", room, len(calls)) as pool:
        results = job.report.collect("Decomposing", pool.map(calls), len(calls))

    estimate_of = ragged_plan.estimate_of(design, cells)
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
    observed = observed_positions(cells)
    positions = np.arange(grid.size) if is_whole else np.sort(observed)
    counts = np.zeros(len(positions), np.int64)
    counts[positions.searchsorted(observed)] = np.bincount(cells.observed.of_cell, cells.counts)
    fitted = grid.positions(
        design.in_source(design.axes, observed_positions(design))[:, design.axes]
    )
    squares = {name: np.full(len(positions), np.nan) for name in found.of_cells}
    for name, column in found.of_cells.items():
        squares[name][positions.searchsorted(fitted)] = column
    write_cells(grid, positions, counts, squares, layer, job)
