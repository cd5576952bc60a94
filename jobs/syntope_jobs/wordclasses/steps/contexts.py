"""Indexing: writing the contexts that a search needs, grouped by word.

They are made from the cached counts, and are several times as large. So they are kept only as long
as the run's checkpoints.
"""

from collections.abc import Sequence

from syntope_core.store import cache
from syntope_core.units import Unit
from syntope_core.wordclasses.search.selection import Selection
from syntope_jobs.runs import shuffling
from syntope_jobs.runs.job import Job
from syntope_jobs.wordclasses.steps.counts import Counts
from syntope_workers.runtime.calls import Task
from syntope_workers.wordclasses import contexts as context_tasks
from syntope_workers.wordclasses.contexts import IndexedContexts, ShardFile


def index(
    counts: Counts, window: int, selections: Sequence[Selection], job: Job
) -> dict[Selection, IndexedContexts]:
    """Write the contexts of all the selections, in one pass over the windows. Count those first."""
    distinct = list(dict.fromkeys(selections))
    key = cache.contexts_key(window=window, selections=distinct)
    folder = job.nearby(f"{counts.text.checkpoint_folder}/contexts-{key}")
    files = cache.find(folder, list[ShardFile], job.report.say)
    if files is None:
        files = _write_shards(counts.parts(Unit(window)), distinct, folder, job)
        cache.complete(folder, files, list[ShardFile])
        job.checkpoints.discard(f"{folder}/spread")
    unclaimed = iter(files)
    return {
        each: IndexedContexts(
            each.sharding, [next(unclaimed) for _ in range(each.sharding.n_shards)]
        )
        for each in distinct
    }


def _write_shards(
    part_uris: list[str], selections: list[Selection], folder: str, job: Job
) -> list[ShardFile]:
    """The file of each shard of each selection."""
    on_the_way = f"{folder}/spread"
    spread_uris = [f"{on_the_way}/{part}.arrow" for part in range(len(part_uris))]
    spreads = [
        Task(context_tasks.spread, part_uri, selections, uri)
        for part_uri, uri in zip(part_uris, spread_uris, strict=True)
    ]
    results = job.checkpoints.run_tasks(job.executor, on_the_way, spreads)
    job.report.collect("Selecting contexts", results, len(spreads))

    shards = [(n, each.sharding) for each in selections for n in range(each.sharding.n_shards)]
    inboxes = shuffling.deliver(spread_uris, len(shards), f"{on_the_way}/bundles", job)
    gathers = [
        Task(context_tasks.gather, inbox, *shard, f"{folder}/{number}.arrow")
        for number, (inbox, shard) in enumerate(zip(inboxes, shards, strict=True))
    ]
    files = job.checkpoints.run_tasks(job.executor, f"{on_the_way}/gathered", gathers)
    return job.report.collect("Indexing", files, len(gathers))
