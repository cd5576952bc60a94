"""The table `phrases`: a corpus's pairs of words, from idiomatic to compositional."""

from collections.abc import Sequence

from syntope_core.embeddings.cells.stored_statistics import StoredStatistics
from syntope_jobs.embeddings.steps import memory
from syntope_jobs.runs.job import Job, Metrics
from syntope_workers.embeddings import phrases as phrases_tasks
from syntope_workers.runtime.calls import Task


def rank(source: StoredStatistics, layers: Sequence[int | None], job: Job) -> Metrics:
    """Rank the cells at each layer, if the grid has one factor of each of two tokens."""
    places = [factor.partition(".")[0] for factor in source.grid.factors if "." in factor]
    if not len(source.grid.factors) == len(set(places)) == 2:
        return {}
    tasks = (
        Task(phrases_tasks.rank, source, layer, job.tables.new_part("phrases")) for layer in layers
    )
    with job.executor.pool("cpu", memory.plan_phrases(job.executor.memory, source), len(layers)):
        ranked = job.report.collect("Ranking phrases", job.executor.run(tasks), len(layers))
    return {"phrases": len(source.counts), "ranked_phrases": ranked[-1]}
