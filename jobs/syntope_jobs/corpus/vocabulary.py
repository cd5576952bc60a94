"""Having the workers join the words of a corpus's shards into its vocabulary."""

import math
from itertools import zip_longest

from syntope_core.corpus import ranking
from syntope_core.corpus.vocabulary import Layout
from syntope_jobs.runs.job import Job
from syntope_jobs.runs.shuffling import deliver
from syntope_workers.corpus import vocabulary as tasks
from syntope_workers.corpus.vocabulary import Sizes
from syntope_workers.runtime.calls import Task

_ROWS_PER_MERGE = 1_500_000  # of the shards' lists of words, which keeps a task to a few hundred MB


def merge_words(
    shard_uris: list[str], n_shard_buckets: int, n_rows: int, folder: str, job: Job
) -> dict[str, Sizes]:
    """Add up the shards' `n_rows` words, bucket by bucket. Returns each bucket's file and sizes.

    The shards' buckets were chosen by the size of the text. If it has many words, each is divided.
    """
    n_pieces = math.ceil(n_rows / n_shard_buckets / _ROWS_PER_MERGE)
    inboxes = deliver(shard_uris, n_shard_buckets, f"{folder}/bundles", job)
    uris = [f"{folder}/{bucket}.arrow" for bucket in range(n_shard_buckets * n_pieces)]
    merges = (
        Task(tasks.merge_words, inboxes[bucket // n_pieces], bucket, len(uris), uri)
        for bucket, uri in enumerate(uris)
    )
    results = job.checkpoints.run_tasks(job.executor, folder, merges)
    return dict(zip(uris, job.report.collect("Merging words", results, len(uris)), strict=True))


def rank_words(merged: dict[str, Sizes], folder: str, on_the_way: str, job: Job) -> Layout:
    """Write the vocabulary of some merged buckets to `folder`."""
    spectra, text_bytes = zip(*merged.values(), strict=True)
    layout, first_ids = ranking.plan(spectra, sum(text_bytes))
    uris = [f"{on_the_way}/{bucket}.arrow" for bucket in range(len(merged))]
    numberings = (
        Task(tasks.number_words, bucket_uri, own_ids, layout.page_starts, uri, index_uri)
        for bucket_uri, own_ids, uri, index_uri in zip_longest(
            merged, first_ids, uris, layout.index_uris(folder)
        )
    )
    job.report.collect("Ranking words", job.executor.run(numberings), len(uris))

    pages = layout.pages(folder)
    inboxes = deliver(uris, len(pages), f"{on_the_way}/bundles", job)
    writings = (Task(tasks.write_page, *each) for each in zip(inboxes, pages, strict=True))
    job.report.collect("Listing words", job.executor.run(writings), len(pages))
    layout.write(folder)
    return layout
