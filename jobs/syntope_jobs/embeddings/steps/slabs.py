"""Cutting one layer's vectors into slabs of coordinates, each of which one actor has room for."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from syntope_core.arrays import Floats, ranges_of
from syntope_core.embeddings.cells import vectors
from syntope_core.embeddings.cells.vectors import Vectors
from syntope_core.embeddings.interactions.plan import DecompositionPlan
from syntope_core.io import files
from syntope_jobs.embeddings.steps import memory
from syntope_jobs.runs.job import Job
from syntope_workers.embeddings import decompose as decompose_tasks
from syntope_workers.runtime.calls import ActorCall
from syntope_workers.runtime.executor import Pool


@dataclass(frozen=True)
class Slabs:
    """One layer's rows, in files that each have a bucket for every slab."""

    layer: int | None
    dimension: int  # of the vectors themselves
    basis: Floats | None  # that they were projected onto
    folder: str  # for these files and any that are made from them
    uris: list[str]
    widths: list[int]

    @property
    def label(self) -> str:
        """What follows the name of a step."""
        return "" if self.layer is None else f" layer {self.layer}"


@contextmanager
def cut_into_slabs(
    source: Vectors,
    layer: int | None,
    basis: Floats | None,
    plan: DecompositionPlan,
    job: Job,
    pool: Pool,
) -> Iterator[Slabs]:
    """The slabs' files last until the block ends."""
    dimension = source.dimension if basis is None else len(basis)
    cells = (plan.layout.by_item() if plan.layout.items else plan.layout).grid.size
    rows = max(plan.layout.rows, cells, sum(plan.vector_sets().values()))
    widest = memory.coordinates_per_slab(job.executor.memory, rows)
    slabs = ranges_of(dimension, min(widest, math.ceil(dimension / pool.size)))
    folder = f"{job.scratch}/slabs"
    groups = vectors.grouped(source.at(layer), source.dimension)
    uris = [f"{folder}/rows-{i}.arrow" for i in range(len(groups))]
    splits = (
        ActorCall(decompose_tasks.split, group, plan.layout, source.origin, basis, slabs, uri)
        for group, uri in zip(groups, uris, strict=True)
    )
    with job.report.timed("splitting"):
        list(pool.map(splits))
    yield Slabs(layer, source.dimension, basis, folder, uris, list(map(len, slabs)))
    files.discard(folder)
