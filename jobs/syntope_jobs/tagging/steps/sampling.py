"""Drawing a sample of a corpus's sentences, by their content."""

import polars as pl

from syntope_core.corpus.shards import Corpus
from syntope_core.tagging import sample
from syntope_jobs.corpus.opening import open_shards
from syntope_jobs.runs.job import Job
from syntope_workers.runtime.calls import Task
from syntope_workers.tagging import profile as profile_tasks


def draw_sample(corpus: Corpus, n_tokens: int, job: Job) -> pl.Series:
    """Distinct sentences of up to `n_tokens` tokens in all, each as a list of forms."""
    shards = open_shards(corpus, job)
    tasks = (Task(profile_tasks.sample_sentences, shard, n_tokens) for shard in shards)
    drawn = pl.Series(dtype=pl.List(pl.String))
    with job.report.step("Sampling sentences", corpus.size, "bytes") as advance:
        for n_bytes, candidates in job.executor.run(tasks):
            drawn = sample.merge_candidates([drawn, candidates], n_tokens)
            advance(n_bytes)
    return drawn.filter(drawn.list.len().cum_sum() <= n_tokens)
