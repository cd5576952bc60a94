"""Indexing: writing the contexts that a search needs, grouped by word.

They are made from the cached counts, and are several times as large. So they are kept only as long
as the run's checkpoints.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from syntope_core.arrays import ranges_of
from syntope_core.io.shuffle import Inbox
from syntope_core.store import cache
from syntope_core.units import Unit
from syntope_core.wordclasses.search.selection import Bands, Selection
from syntope_core.wordclasses.search.sharding import Paging, Sharding
from syntope_jobs.runs import shuffling
from syntope_jobs.runs.job import Job
from syntope_jobs.wordclasses.steps.counts import Counts
from syntope_workers.runtime.calls import Task
from syntope_workers.wordclasses import contexts as context_tasks
from syntope_workers.wordclasses.contexts import IndexedContexts, ShardFile

_MOST_PARTS_IN_GROUP = 4
_FEWEST_GROUPS = 8


@dataclass(frozen=True)
class TailContexts:
    """The contexts of a vocabulary's tail. They are read once, so they stay as they were spread."""

    bands: Bands
    inboxes: list[Inbox]  # for each page


def index(
    counts: Counts,
    window: int,
    selections: Sequence[Selection[Sharding]],
    of_tail: Selection[Paging] | None,
    job: Job,
) -> tuple[dict[Selection[Sharding], IndexedContexts], TailContexts | None]:
    """Write the contexts of all the selections, in one pass over the windows. Count those first."""
    distinct = list(dict.fromkeys(selections))
    key = cache.contexts_key(window=window, selections=[*distinct, of_tail])
    folder = f"{counts.text.checkpoint_folder}/contexts-{key}"
    written = cache.find(folder, _Written, job.report.say)
    if written is None:
        written = _write_shards(counts.parts(Unit(window)), distinct, of_tail, folder, job)
        cache.complete(folder, written, _Written)
        if of_tail is None:
            job.checkpoints.discard(f"{folder}/spread")
    unclaimed = iter(written.files)
    indexed = {
        each: IndexedContexts(
            each.sharding, [next(unclaimed) for _ in range(each.sharding.n_shards)]
        )
        for each in distinct
    }
    return indexed, TailContexts(of_tail.bands, written.tail_inboxes) if of_tail else None


@dataclass(frozen=True)
class _Written:
    """Where the contexts of the head and of the tail have been put, as the cache records it."""

    files: list[ShardFile]  # for each shard of each selection
    tail_inboxes: list[Inbox]


def _write_shards(
    part_uris: list[str],
    selections: list[Selection[Sharding]],
    of_tail: Selection[Paging] | None,
    folder: str,
    job: Job,
) -> _Written:
    every: list[Selection[Any]] = [*selections, of_tail] if of_tail else [*selections]
    n_buckets = sum(each.sharding.n_shards for each in every)
    # A task takes as many parts as have about two shards of rows, so that pieces are not tiny.
    size = min(len(part_uris) // max(n_buckets // 2, _FEWEST_GROUPS), _MOST_PARTS_IN_GROUP)
    groups = ranges_of(len(part_uris), max(size, 1))
    on_the_way = f"{folder}/spread"
    spread_uris = [f"{on_the_way}/{number}.arrow" for number in range(len(groups))]
    spreads = [
        Task(context_tasks.spread, part_uris[group.start : group.stop], every, uri)
        for group, uri in zip(groups, spread_uris, strict=True)
    ]
    results = job.checkpoints.run_tasks(job.executor, on_the_way, spreads)
    job.report.collect("Selecting contexts", results, len(spreads))

    shards = [(n, each.sharding) for each in selections for n in range(each.sharding.n_shards)]
    inboxes = shuffling.deliver(spread_uris, n_buckets, f"{on_the_way}/bundles", job)
    gathers = [
        Task(context_tasks.gather, inboxes[number], *shard, f"{folder}/{number}.arrow")
        for number, shard in enumerate(shards)
    ]
    files = job.checkpoints.run_tasks(job.executor, f"{on_the_way}/gathered", gathers)
    return _Written(job.report.collect("Indexing", files, len(gathers)), inboxes[len(shards) :])
