"""Gold tags: counting them, and judging classes against them."""

from collections.abc import Sequence

import polars as pl

from syntope_core import evaluation
from syntope_core.corpus import shards
from syntope_core.corpus.sources import Source
from syntope_core.corpus.words import Case
from syntope_core.errors import InputError
from syntope_core.partition import Partition
from syntope_jobs.job import Job, Metrics
from syntope_workers import counting
from syntope_workers.executor import Executor

LOW_COVERAGE = 0.9


def tagged(sources: Sequence[Source]) -> list[Source]:
    return [source for source in sources if shards.format_of(source) == "conllu"]


def find(names: Sequence[str], job: Job) -> list[Source]:
    """Files that were named for their tags."""
    sources = job.inputs.files(names)
    if not (usable := tagged(sources)) and sources:
        raise InputError(f"{sources[0].uri} has no gold tags: they come from CoNLL-U files")
    job.warn(*(f"{s.uri} is not CoNLL-U, so it gives no tags" for s in sources if s not in usable))
    return usable


def count_tags(
    sources: Sequence[Source], column: str, case: Case, job: Job, executor: Executor
) -> pl.DataFrame:
    """(word, tag, count) over all the files."""
    total = shards.estimated_size(sources)
    calls = ((shard, column, case) for shard in shards.split(sources, shards.shard_size(total)))
    tags = pl.DataFrame(schema={"word": pl.String, "tag": pl.String, "count": pl.Int64})
    with job.step("Reading gold tags", total, "bytes") as advance:
        for size, table in executor.map(counting.count_tags, calls):
            tags = pl.concat([tags, pl.DataFrame(table)]).group_by("word", "tag").sum()
            advance(size)
    blank = pl.col("tag").is_in(["_", ""])
    if tags.filter(~blank).is_empty():
        raise InputError(f"{sources[0].uri} has no tags in its {column.upper()} column")
    if untagged := tags.filter(blank)["count"].sum():
        job.warn(f"{untagged:,} gold token(s) have no {column.upper()} tag, and were left out")
    return tags.filter(~blank)


def judge(partition: Partition, tags: pl.DataFrame, job: Job) -> Metrics:
    """Write the confusion table, and return its metrics."""
    confusion = evaluation.confusion(partition.classes, tags)
    job.part("confusion").write(confusion.to_arrow())
    metrics = evaluation.agreement(confusion)
    if metrics["coverage"] < LOW_COVERAGE:
        job.warn(
            f"only {metrics['coverage']:.1%} of the gold tokens have a class, and the rest count "
            "as one; add the gold files to the corpus, or check that both are tokenised alike"
        )
    return metrics
