"""Storing what a run's classifier and eraser need: `value_means` and `principal_axes`."""

from collections.abc import Sequence

from syntope_core.embeddings.applying import moments
from syntope_core.embeddings.cells import vectors
from syntope_core.embeddings.cells.vectors import Vectors
from syntope_jobs.runs.job import Job
from syntope_workers.embeddings import moments as moments_tasks
from syntope_workers.runtime.calls import ActorCall
from syntope_workers.runtime.executor import Pool


def write_of_rows(source: Vectors, layers: Sequence[int | None], job: Job, pool: Pool) -> None:
    """Write the moments of a grid's rows, unless their covariance is too large to hold."""
    if not moments.can_be_measured(source.layout.rows, source.dimension):
        job.report.say("the vectors are too many and too wide for a classifier or an eraser")
        return
    calls = (
        ActorCall(
            moments_tasks.write_of_rows,
            vectors.grouped(source.at(layer), source.dimension),
            source.layout,
            source.origin,
            layer,
            job.tables.new_part("value_means"),
            job.tables.new_part("principal_axes"),
        )
        for layer in layers
    )
    job.report.collect("Measuring the covariance", pool.map(calls), len(layers))
