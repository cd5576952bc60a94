"""The controls that have no layers: bags of a model's subwords, or of character trigrams."""

from collections.abc import Sequence

from syntope_core.arrays import ranges_of
from syntope_core.embeddings.cells import subwords, vectors
from syntope_core.embeddings.cells.grid import Layout
from syntope_core.embeddings.cells.vectors import Vectors
from syntope_core.models.request import ModelRequest
from syntope_jobs.runs.job import Job
from syntope_workers.embeddings import subwords as subword_tasks
from syntope_workers.runtime.calls import ActorCall
from syntope_workers.runtime.executor import Pool

_TEXTS_AT_ONCE = 4096


def bag_vectors(
    texts: Sequence[str], layout: Layout, request: ModelRequest | None, job: Job, pool: Pool
) -> Vectors:
    """A vector of counts for each text: of the model's tokens, or with no model, of trigrams."""
    searches = (
        ActorCall(subword_tasks.distinct, request, texts[rows.start : rows.stop])
        for rows in ranges_of(len(texts), _TEXTS_AT_ONCE)
    )
    distinct = sorted(set[subwords.Subword]().union(*pool.map(searches)), key=str)
    number_of = {subword: number for number, subword in enumerate(distinct)}
    dimension = min(len(distinct), subwords.MOST_COORDINATES)
    shards = ranges_of(len(texts), max(vectors.NUMBERS_AT_ONCE // dimension, 1))
    calls = (
        ActorCall(
            subword_tasks.write_counts,
            request,
            texts[rows.start : rows.stop],
            number_of,
            f"{job.scratch}/bags/{rows.start}.npy",
            rows.start,
        )
        for rows in shards
    )
    blocks = job.report.collect("Counting subwords", pool.map(calls), len(shards))
    return Vectors("the control", layout, dimension, {None: blocks})
