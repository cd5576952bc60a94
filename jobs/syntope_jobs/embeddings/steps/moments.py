"""Storing what a run's classifier and eraser need: `value_means` and `principal_axes`."""

from collections.abc import Iterable, Sequence

from syntope_core.embeddings.applying import moments
from syntope_core.embeddings.cells import vectors
from syntope_core.embeddings.cells.stored_statistics import StoredStatistics
from syntope_core.embeddings.cells.vectors import Vectors
from syntope_core.store.parts import Part
from syntope_jobs.embeddings.steps import memory
from syntope_jobs.runs.job import Job
from syntope_workers.embeddings import moments as moments_tasks
from syntope_workers.runtime.calls import Task
from syntope_workers.runtime.memory import MemoryPlan


def write_of_rows(source: Vectors, layers: Sequence[int | None], job: Job) -> None:
    """Write the moments of a grid's rows, unless their covariance is too large to hold."""
    if not moments.can_be_measured(source.layout.rows, source.dimension):
        job.report.say("the vectors are too many and too wide for a classifier or an eraser")
        return
    tasks = (
        Task(
            moments_tasks.write_of_rows,
            vectors.grouped(source.at(layer), source.dimension),
            source.layout,
            source.origin,
            layer,
            _parts(job),
        )
        for layer in layers
    )
    shape, n_rows = source.layout.grid.shape, source.layout.rows
    plan = memory.plan_moments(job.executor.memory, shape, source.dimension, n_rows)
    _run(tasks, len(layers), plan, job)


def write_of_tokens(source: StoredStatistics, layers: Sequence[int | None], job: Job) -> None:
    """Write the moments of a corpus's tokens."""
    tasks = (Task(moments_tasks.write_of_tokens, source, n, _parts(job)) for n in layers)
    dimension, n_cells = source.dimension, len(source.counts)
    plan = memory.plan_moments(
        job.executor.memory, source.grid.shape, dimension, dimension, n_cells
    )
    _run(tasks, len(layers), plan, job)


def _run(tasks: Iterable[Task[None]], n_layers: int, plan: MemoryPlan, job: Job) -> None:
    with job.executor.pool("cpu", plan, n_layers):
        job.report.collect("Finding the principal axes", job.executor.run(tasks), n_layers)


def _parts(job: Job) -> tuple[Part, Part]:
    return job.tables.new_part("value_means"), job.tables.new_part("principal_axes")
