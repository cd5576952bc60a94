"""Decomposing one layer of a grid of any size on the pool."""

import math
from functools import reduce

from syntope_core.arrays import Floats, ranges_of
from syntope_core.embeddings.cells import vectors
from syntope_core.embeddings.cells.grid import Subset
from syntope_core.embeddings.cells.vectors import Vectors
from syntope_core.embeddings.interactions import spectra
from syntope_core.embeddings.interactions.plan import (
    DecompositionPlan,
    SumsOfSquares,
)
from syntope_core.io import files
from syntope_jobs.runs.job import Job
from syntope_jobs.runs.progress import reporting_each
from syntope_workers.embeddings import decompose as decompose_tasks
from syntope_workers.runtime import memory
from syntope_workers.runtime.calls import ActorCall
from syntope_workers.runtime.executor import Pool, map_on_pool


def decompose_layer(
    source: Vectors,
    layer: int | None,
    basis: Floats | None,
    plan: DecompositionPlan,
    keep_components: bool,
    job: Job,
    pool: Pool,
) -> tuple[SumsOfSquares, dict[Subset, Floats]]:
    """Decompose one layer on the pool, and write its vectors.

    Rows are split into slabs of coordinates, each slab is decomposed, and the results are joined
    into pages. Returns the sums of squares, and each component's singular values.
    """
    folder = f"{job.scratch}/slabs"
    label = "" if layer is None else f" layer {layer}"
    slabs = _slabs(plan, source.dimension if basis is None else len(basis), job, pool)
    pages = plan.pages(max(vectors.NUMBERS_AT_ONCE // source.dimension, 1))
    groups = vectors.grouped(source.at(layer), source.dimension)
    split = [f"{folder}/rows-{i}.arrow" for i in range(len(groups))]
    analysed = [(f"{folder}/slab-{i}.arrow", len(slab)) for i, slab in enumerate(slabs)]
    splits = [
        ActorCall(decompose_tasks.split, g, plan.layout, source.origin, basis, slabs, uri)
        for g, uri in zip(groups, split, strict=True)
    ]
    analyses = [
        ActorCall(decompose_tasks.analyse, split, i, width, plan, pages, uri)
        for i, (uri, width) in enumerate(analysed)
    ]
    tables = [
        page[0].vector_set if isinstance(page[0].vector_set, str) else "components"
        for page in pages
    ]
    parts = [
        job.tables.new_part(t) if keep_components or t != "components" else None for t in tables
    ]
    joins = [
        ActorCall(decompose_tasks.join, analysed, i, pages[i], plan, layer, basis, p)
        for i, p in enumerate(parts)
    ]

    found: dict[Subset, Floats] = {}
    with job.report.step(
        f"Decomposing{label}", len(splits) + len(slabs) + len(pages), "shards"
    ) as advance:
        list(reporting_each(map_on_pool(pool, splits), advance))
        each = map_on_pool(pool, analyses)
        totals = reduce(SumsOfSquares.plus, reporting_each(each, advance))
        for page in reporting_each(map_on_pool(pool, joins), advance):
            found |= {subset: found.get(subset, 0) + part for subset, part in page.items()}
    files.discard(folder)
    return totals, {s: spectra.singular_values(x) if x.ndim == 2 else x for s, x in found.items()}


def _slabs(plan: DecompositionPlan, dimension: int, job: Job, pool: Pool) -> list[range]:
    """The coordinates in ranges, each of which one actor has room for over the whole grid."""
    rows = max(plan.layout.rows, plan.layout.grid.size, sum(plan.vector_sets().values()))
    widest = memory.coordinates_per_slab(job.executor.memory, rows)
    width = min(widest, math.ceil(dimension / pool.size))
    return ranges_of(dimension, width)
