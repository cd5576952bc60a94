"""Turning the drafts of a corpus's shards into the tables `tokens` and `documents`."""

from collections.abc import Collection, Iterable, Iterator
from itertools import accumulate
from tempfile import TemporaryDirectory

import polars as pl

from syntope_core.corpus import documents
from syntope_core.io.shuffle import Inbox
from syntope_jobs.runs.job import Job
from syntope_jobs.runs.shuffling import deliver
from syntope_workers.runtime.calls import Task
from syntope_workers.tagging import token_tables
from syntope_workers.tagging.token_tables import Before, Draft, TaggedShard

Rows = tuple[pl.DataFrame, pl.DataFrame]  # of `tokens` and of `documents`


def draft_uri(folder: str, shard: int) -> str:
    return f"{folder}/{shard}.arrow"


def write(
    shards: list[TaggedShard], folder: str, first_sentence: int, without: Collection[str], job: Job
) -> None:
    """Write the drafts in `folder`. The table `tokens` is `without` some columns."""
    n_buckets = documents.count_buckets(sum(shard.size for shard in shards))
    uris = [draft_uri(folder, number) for number in range(len(shards))]
    befores = accumulate(shards, Before.after, initial=Before(first_sentence))
    writes = (
        Task(
            token_tables.write,
            uri,
            before,
            uri == uris[-1],
            (job.tables.new_part("tokens", without), job.tables.new_part("documents")),
            n_buckets,
        )
        for uri, before in zip(uris, befores, strict=False)
    )
    job.report.collect("Writing tokens", job.executor.run(writes), len(uris))
    inboxes = deliver([f"{uri}.ids" for uri in uris], n_buckets, f"{folder}/ids", job)
    list(job.executor.run(Task(token_tables.compare_ids, inbox) for inbox in inboxes))


def settled(
    drafts: Iterable[tuple[TaggedShard, Draft]], corpus_size: int, first_sentence: int
) -> Iterator[Rows]:
    """The rows of each shard in turn, for a job that writes no tables.

    The documents begin with the last of the shard before, which may go on. Their ids are kept on
    disk, and compared at the end.
    """
    n_buckets = documents.count_buckets(corpus_size)
    uris: list[str] = []
    before = Before(first_sentence)
    with TemporaryDirectory() as folder:
        for shard, draft in drafts:
            tokens, found = draft.settled(before)
            uris.append(draft_uri(folder, len(uris)))
            documents.write_ids(found[len(before.passages) :], n_buckets, uris[-1])
            before = before.after(shard)
            yield tokens, found.select(documents.COLUMNS)
        for bucket in range(n_buckets if uris else 0):
            token_tables.compare_ids(Inbox(uris, bucket))
