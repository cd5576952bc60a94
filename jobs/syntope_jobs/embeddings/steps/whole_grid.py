"""Decomposing a grid that has every cell, in slabs of coordinates, so that it may have any size."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from functools import reduce

import numpy as np

from syntope_core.arrays import Floats
from syntope_core.embeddings.cells import vectors
from syntope_core.embeddings.cells.grid import Layout, Subset
from syntope_core.embeddings.interactions import items, spectra, totals
from syntope_core.embeddings.interactions.plan import (
    DecompositionPlan,
    SumsOfSquares,
    pages,
    table_of,
)
from syntope_core.embeddings.interactions.ragged.rows import RowStatistics, basis_of_outputs
from syntope_core.embeddings.interactions.shares import LayerResults
from syntope_core.errors import InputError
from syntope_jobs.embeddings.steps.controls import each_layer, with_controls
from syntope_jobs.embeddings.steps.decompose_options import PERMUTATIONS, nuisance_of, reconstructed
from syntope_jobs.embeddings.steps.decomposition_tables import write_cells, write_shares
from syntope_jobs.embeddings.steps.slabs import Slabs, cut_into_slabs
from syntope_jobs.runs.job import Job, Metrics
from syntope_jobs.runs.progress import reporting_each
from syntope_jobs.specs.decompose import Decompose
from syntope_workers.embeddings import decompose as decompose_tasks
from syntope_workers.runtime.calls import ActorCall
from syntope_workers.runtime.executor import Pool

_SMALL_GRID = 2_000_000  # so many numbers take a second or two to permute


def plan_of(spec: Decompose, layout: Layout) -> DecompositionPlan:
    """Check the options against the grid, and plan the decomposition."""
    grid = layout.grid
    chosen = reconstructed(spec, grid)
    order = min(spec.max_order or len(grid.factors), len(grid.factors))
    subsets = grid.subsets(order)
    if above := [subset for subset in chosen if subset not in subsets]:
        raise InputError(f"--reconstruct: {grid.name(above[0])} is above --max-order {order}")
    return DecompositionPlan(
        layout,
        order,
        chosen,
        spec.resamples if layout.replicated else 0,
        0,
        spec.seed,
        nuisance_of(spec, grid),
        items.sampling_freedom(layout) if layout.replicated else 0,
    )


def decompose(
    spec: Decompose,
    plan: DecompositionPlan,
    found: RowStatistics,
    control: RowStatistics | None,
    layers: Sequence[int | None],
    scores: Sequence[Metrics],
    job: Job,
) -> Metrics:
    """Decompose each layer, and write it with its held-out `scores`. Returns the last's metrics."""
    grid = plan.layout.grid
    plan = replace(plan, permutations=_permutations(spec, plan, found.dimension))
    of_control = replace(plan, resamples=0, permutations=0)
    stored = ["vectors", *(["components"] if spec.components else [])]
    results = []
    with job.executor.pool(job.device) as pool:
        for number, (source, layer) in enumerate(each_layer(spec, found, control, layers)):
            how, tables = (plan, stored) if number < len(layers) else (of_control, [])
            basis = basis_of_outputs(source.rows, source.onto, layer) if source.onto else None
            with cut_into_slabs(source.rows, layer, basis, how, job, pool) as slabs:
                sums, singular_values = _decompose_layer(slabs, how, tables, job, pool)
            if tables:
                squares = totals.of_cells(sums, how)
                write_cells(grid, np.arange(grid.size), plan.layout.counts(), squares, layer, job)
            shares = totals.shares(sums, how)
            results.append(LayerResults(shares, sum(slabs.widths), singular_values, {}))
    for layer, pair, row in zip(layers, with_controls(results, len(layers)), scores, strict=True):
        last = write_shares(*pair, row, None, grid, layer, job)
    return last | {
        "factors": list(grid.factors),
        "cells": grid.size,
        "missing_cells": 0,
        "layers": [layer for layer in layers if layer is not None],
    }


def _permutations(spec: Decompose, plan: DecompositionPlan, dimension: int) -> int:
    """How many shuffles to measure chance by. By default, only a small grid gets any."""
    if spec.permutations is not None:
        return spec.permutations
    sizes = plan.vector_sets()
    # A component's calls cost as much as thousands of numbers.
    work = sum(sizes.values()) * dimension + 10_000 * len(sizes)
    return PERMUTATIONS if work <= _SMALL_GRID else 0


def _decompose_layer(
    slabs: Slabs, plan: DecompositionPlan, stored: Collection[str], job: Job, pool: Pool
) -> tuple[SumsOfSquares, dict[Subset, Floats]]:
    """Decompose each slab, join the results into pages, and write those of the `stored` tables.

    Returns the sums of squares, and each component's singular values. If no table is stored, there
    are no singular values either.
    """
    if plan.permutations and plan.layout.replicated and not plan.layout.groups():
        calls = (
            ActorCall(decompose_tasks.variances, slabs.uris, i, width, plan.layout)
            for i, width in enumerate(slabs.widths)
        )
        plan = replace(plan, variances=reduce(np.add, pool.map(calls)))
    most = max(vectors.NUMBERS_AT_ONCE // slabs.dimension, 1)
    paged = pages(plan.vector_sets(), most) if stored else []
    analysed = [(f"{slabs.folder}/slab-{i}.arrow", width) for i, width in enumerate(slabs.widths)]
    analyses = [
        ActorCall(decompose_tasks.analyse, slabs.uris, i, width, plan, paged, uri)
        for i, (uri, width) in enumerate(analysed)
    ]
    parts = [
        job.tables.new_part(table) if table in stored else None for table in map(table_of, paged)
    ]
    joins = [
        ActorCall(decompose_tasks.join, analysed, i, paged[i], plan, slabs.layer, slabs.basis, p)
        for i, p in enumerate(parts)
    ]

    found: dict[Subset, Floats] = {}
    n_calls = len(analyses) + len(joins)
    with job.report.step(f"Decomposing{slabs.label}", n_calls, "shards") as advance:
        sums = reduce(SumsOfSquares.plus, reporting_each(pool.map(analyses), advance))
        for page in reporting_each(pool.map(joins), advance):
            found |= {subset: found.get(subset, 0) + part for subset, part in page.items()}
    return sums, {s: spectra.singular_values(x) if x.ndim == 2 else x for s, x in found.items()}
