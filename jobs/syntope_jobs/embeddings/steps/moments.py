"""Storing what a run's classifier and eraser need: `value_means` and `principal_axes`."""

from collections.abc import Sequence

from syntope_core.embeddings.applying import moments
from syntope_core.embeddings.cells import vectors
from syntope_core.embeddings.cells.stored_statistics import StoredStatistics
from syntope_core.embeddings.cells.vectors import Vectors
from syntope_core.store.parts import Part
from syntope_jobs.runs.job import Job
from syntope_workers.embeddings import moments as moments_tasks
from syntope_workers.runtime.calls import Task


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
    job.report.collect("Finding the principal axes", job.executor.run(tasks), len(layers))


def write_of_tokens(source: StoredStatistics, layers: Sequence[int | None], job: Job) -> None:
    """Write the moments of a corpus's tokens."""
    tasks = (Task(moments_tasks.write_of_tokens, source, n, _parts(job)) for n in layers)
    job.report.collect("Finding the principal axes", job.executor.run(tasks), len(layers))


def _parts(job: Job) -> tuple[Part, Part]:
    return job.tables.new_part("value_means"), job.tables.new_part("principal_axes")
