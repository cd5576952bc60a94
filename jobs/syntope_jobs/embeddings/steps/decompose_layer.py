"""Decomposing one layer of a grid of any size on the pool."""

from collections.abc import Collection
from dataclasses import replace
from functools import reduce

import numpy as np

from syntope_core.arrays import Floats
from syntope_core.embeddings.cells import vectors
from syntope_core.embeddings.cells.grid import Subset
from syntope_core.embeddings.interactions import spectra
from syntope_core.embeddings.interactions.plan import DecompositionPlan, SumsOfSquares
from syntope_jobs.embeddings.steps.slabs import Slabs
from syntope_jobs.runs.job import Job
from syntope_jobs.runs.progress import reporting_each
from syntope_workers.embeddings import decompose as decompose_tasks
from syntope_workers.runtime.calls import ActorCall
from syntope_workers.runtime.executor import Pool


def decompose_layer(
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
    pages = plan.pages(max(vectors.NUMBERS_AT_ONCE // slabs.dimension, 1)) if stored else []
    analysed = [(f"{slabs.folder}/slab-{i}.arrow", width) for i, width in enumerate(slabs.widths)]
    analyses = [
        ActorCall(decompose_tasks.analyse, slabs.uris, i, width, plan, pages, uri)
        for i, (uri, width) in enumerate(analysed)
    ]
    tables = [
        page[0].vector_set if isinstance(page[0].vector_set, str) else "components"
        for page in pages
    ]
    parts = [job.tables.new_part(table) if table in stored else None for table in tables]
    joins = [
        ActorCall(decompose_tasks.join, analysed, i, pages[i], plan, slabs.layer, slabs.basis, p)
        for i, p in enumerate(parts)
    ]

    found: dict[Subset, Floats] = {}
    n_calls = len(analyses) + len(joins)
    with job.report.step(f"Decomposing{slabs.label}", n_calls, "shards") as advance:
        totals = reduce(SumsOfSquares.plus, reporting_each(pool.map(analyses), advance))
        for page in reporting_each(pool.map(joins), advance):
            found |= {subset: found.get(subset, 0) + part for subset, part in page.items()}
    return totals, {s: spectra.singular_values(x) if x.ndim == 2 else x for s, x in found.items()}
