"""Gold tags: finding their files, counting them, and judging classes against them."""

from collections.abc import Sequence
from dataclasses import replace

import polars as pl

from syntope_core.corpus.shards import Corpus
from syntope_core.errors import InputError
from syntope_core.reading.report import ReadingReport
from syntope_core.reading.tag_map import TagMap
from syntope_core.wordclasses import evaluation
from syntope_core.wordclasses.partition import Partition
from syntope_jobs.corpus import corpora
from syntope_jobs.corpus.opening import open_shards
from syntope_jobs.runs.job import Job, Metrics
from syntope_jobs.specs.corpus import TextSpec
from syntope_workers.runtime.calls import Task
from syntope_workers.wordclasses import evaluate as evaluate_tasks

_LOW_COVERAGE = 0.9  # if a smaller share of the gold tokens has a class, the job warns


def tagged_files(
    names: Sequence[str], spec: TextSpec, job: Job, surface: bool = False
) -> tuple[Corpus, list[str]]:
    """Among the named files, those that have tags, and the URIs of those that have none.

    With `surface`, a form that a treebank splits into several words is read whole.
    """
    named = corpora.find(names, spec, job)
    corpus = corpora.find(getattr(spec, "corpus", []), spec, job)
    if set(named.sources) <= set(corpus.sources):  # they are read as the corpus is
        options = replace(named.options, tokenize="spaces", tag_column=spec.tag_column)
    else:
        options = corpora.options_for_labels(corpus, "gold", spec)
    tag_map = corpora.tag_map(spec, job.inputs).for_labels()
    options = replace(options, surface=surface, tag_map=tag_map.lines)
    tagged = Corpus(named.sources, options).tagged()
    return tagged, sorted(source.uri for source in {*named.sources} - {*tagged.sources})


def find(names: Sequence[str], spec: TextSpec, job: Job, surface: bool = False) -> Corpus:
    """The files that the user named as gold. At least one of them must have tags."""
    tagged, untagged_uris = tagged_files(names, spec, job, surface)
    if not tagged.sources:
        raise InputError(
            f"{untagged_uris[0]} has no gold tags: give CoNLL-U, one token a line with its tag, or "
            "word/TAG text, or name a column with --tag-column"
        )
    job.report.warn(*(f"{uri} has no gold tags" for uri in untagged_uris[:3]))
    return tagged


def count_tags(files: Corpus, column: str, spec: TextSpec, job: Job) -> pl.DataFrame:
    """Count (word, tag, count) over all the files, leaving out the tokens that have no tag."""
    tasks = (
        Task(evaluate_tasks.count_tags, shard, column, corpora.folding(spec))
        for shard in open_shards(files, job)
    )
    tags = pl.DataFrame(schema={"word": pl.String, "tag": pl.String, "count": pl.Int64})
    report = ReadingReport()
    with job.report.step("Reading gold tags", files.size, "bytes") as advance:
        for n_bytes, shard_tags, shard_report in job.executor.run(tasks):
            tags = pl.concat([tags, pl.DataFrame(shard_tags)]).group_by("word", "tag").sum()
            report.add(shard_report)
            advance(n_bytes)
    report.tell(job.report)
    return without_untagged(tags, files, column, job)


def without_untagged(tags: pl.DataFrame, files: Corpus, column: str, job: Job) -> pl.DataFrame:
    """Leave out the rows of (tag, count, …) that have no tag, with a warning."""
    blank = pl.col("tag").is_in(["_", ""])
    if tags.filter(~blank).is_empty():
        raise InputError(f"{files.sources[0].uri} has no tags in its {column.upper()} column")
    undecided = tags.filter(pl.col("tag").is_in(TagMap(files.options.tag_map).undecided()))
    if len(undecided):
        raise InputError(
            f"a gold token needs one tag, but --tag-map makes some {undecided['tag'].sort()[0]}; "
            "give it a file with one new name for each gold tag"
        )
    n_untagged = tags.filter(blank)["count"].sum()
    if n_untagged:
        job.report.warn(
            f"{n_untagged:,} gold token(s) have no {column.upper()} tag, and were left out"
        )
    return tags.filter(~blank)


def judge(partition: Partition, tags: pl.DataFrame, job: Job) -> Metrics:
    """Write the `confusion` table of classes and tags, and return the measures of agreement."""
    metrics = judge_tokens(tags.with_columns(partition.classes_of(tags["word"])), job)
    if metrics["coverage"] < _LOW_COVERAGE:
        job.report.warn(
            f"only {metrics['coverage']:.1%} of the gold tokens have a class, and the rest count "
            "as one; add the gold files to the corpus, or try --gold-tokens surface, since a "
            "treebank splits words that raw text keeps whole"
        )
    return metrics


def judge_tokens(tokens: pl.DataFrame, job: Job) -> Metrics:
    """As `judge`, from (word, class, tag, count), where a word may have several classes."""
    confusion = evaluation.confusion_of_tokens(tokens)
    job.tables.new_part("confusion").write(confusion.to_arrow())
    on_ambiguous = {"ambiguous_many_to_one": evaluation.ambiguous_many_to_one(tokens)}
    return evaluation.agreement(confusion) | on_ambiguous
