"""Gold tags: counting them, and judging classes against them."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

import polars as pl

from syntope_core.corpus.shards import Corpus
from syntope_core.errors import InputError
from syntope_core.io.sources import unchanged_meanwhile
from syntope_core.wordclasses import evaluation
from syntope_core.wordclasses.partition import Partition
from syntope_jobs.corpus import corpora
from syntope_jobs.runs.job import Job, Metrics
from syntope_jobs.specs.corpus import TextSpec
from syntope_workers.runtime.calls import Task
from syntope_workers.wordclasses import evaluate as evaluate_tasks

LOW_COVERAGE = 0.9


def tagged(
    names: Sequence[str], spec: TextSpec, job: Job, surface: bool = False
) -> tuple[Corpus, list[str]]:
    """The files that have tags, and the names of those that have none."""
    named = corpora.find(names, spec, job)
    options = replace(named.options, tokenize="spaces", tag_column=spec.tag_column, surface=surface)
    if hasattr(spec, "corpus") and not set(named.sources) <= set(job.inputs.files(spec.corpus)):
        options = replace(options, format="auto", text_column=None)  # those were for the corpus
    having = Corpus(named.sources, options).tagged()
    return having, [source.uri for source in named.sources if source not in having.sources]


def find(names: Sequence[str], spec: TextSpec, job: Job, surface: bool = False) -> Corpus:
    """Files that were named for their tags."""
    having, lacking = tagged(names, spec, job, surface)
    if not having.sources:
        raise InputError(
            f"{lacking[0]} has no gold tags: give CoNLL-U, one token a line with its tag, or "
            "word/TAG text, or name a column with --tag-column"
        )
    job.report.warn(*(f"{uri} has no gold tags" for uri in lacking[:3]))
    return having


def count_tags(files: Corpus, column: str, spec: TextSpec, job: Job) -> pl.DataFrame:
    """(word, tag, count) over all the files."""
    tasks = (
        Task(evaluate_tasks.count_tags, shard, column, corpora.folding(spec))
        for shard in files.shards()
    )
    tags = pl.DataFrame(schema={"word": pl.String, "tag": pl.String, "count": pl.Int64})
    changes: Counter[str] = Counter()
    with (
        unchanged_meanwhile(files.sources),
        job.report.step("Reading gold tags", files.size, "bytes") as advance,
    ):
        for size, table, changed in job.executor.run(tasks):
            tags = pl.concat([tags, pl.DataFrame(table)]).group_by("word", "tag").sum()
            changes += changed
            advance(size)
    job.report.warn(*(f"{times:,} {change}" for change, times in changes.items()))
    blank = pl.col("tag").is_in(["_", ""])
    if tags.filter(~blank).is_empty():
        raise InputError(f"{files.sources[0].uri} has no tags in its {column.upper()} column")
    if untagged := tags.filter(blank)["count"].sum():
        job.report.warn(
            f"{untagged:,} gold token(s) have no {column.upper()} tag, and were left out"
        )
    return tags.filter(~blank)


def judge(partition: Partition, tags: pl.DataFrame, job: Job) -> Metrics:
    """Write the confusion table, and return its metrics."""
    confusion = evaluation.confusion(partition.table, tags)
    job.tables.new_part("confusion").write(confusion.to_arrow())
    metrics = evaluation.agreement(confusion)
    if metrics["coverage"] < LOW_COVERAGE:
        job.report.warn(
            f"only {metrics['coverage']:.1%} of the gold tokens have a class, and the rest count "
            "as one; add the gold files to the corpus, or try --gold-tokens surface, since a "
            "treebank splits words that raw text keeps whole"
        )
    return metrics
