"""Drawing a sample of a corpus's sentences, by their content."""

import polars as pl

from syntope_core.corpus.shards import Corpus
from syntope_core.tagging.learning import sample
from syntope_jobs.corpus.opening import open_shards
from syntope_jobs.runs.job import Job
from syntope_workers.runtime.calls import Task
from syntope_workers.tagging import profile as profile_tasks


def draw_sample(corpus: Corpus, n_tokens: int, job: Job) -> pl.Series:
    """Distinct sentences of up to `n_tokens` tokens in all, each as a list of forms."""
    return draw_with_entries(corpus, n_tokens, job)[0]


def draw_with_entries(corpus: Corpus, n_tokens: int, job: Job) -> list[pl.Series]:
    """That sample, and one that shows how the corpus was cut: see `cutting.examples`."""
    shards = open_shards(corpus, job)
    tasks = (Task(profile_tasks.sample_sentences, shard, n_tokens) for shard in shards)
    samples = [pl.Series(dtype=pl.List(pl.String))] * 2
    with job.report.step("Sampling sentences", corpus.size, "bytes") as advance:
        for n_bytes, *candidates in job.executor.run(tasks):
            pairs = zip(samples, candidates, strict=True)
            samples = [sample.merge_candidates(pair, n_tokens) for pair in pairs]
            advance(n_bytes)
    return [drawn.filter(drawn.list.len().cum_sum() <= n_tokens) for drawn in samples]
