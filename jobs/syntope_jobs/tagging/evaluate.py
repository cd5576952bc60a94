"""The `evaluate` job: compare a tagger's tags, or a partition's classes, with gold tags."""

from collections import Counter

import polars as pl

from syntope_core.corpus import formats
from syntope_core.corpus.shards import SMALLEST_SHARD, Corpus
from syntope_core.tagging import evaluation
from syntope_core.tagging.tagger import PortableTagger
from syntope_core.tagging.tagsets import as_conllu_field
from syntope_core.wordclasses.evaluation import agreement
from syntope_core.wordclasses.lexicon import check_size
from syntope_core.wordclasses.partition import Partition
from syntope_jobs.corpus.opening import open_shards
from syntope_jobs.runs.job import Job, Metrics
from syntope_jobs.specs.tagging import Evaluate
from syntope_jobs.tagging.steps import taggers
from syntope_jobs.tagging.steps.unseen_words import classify_words
from syntope_jobs.wordclasses.steps import gold, partitions
from syntope_jobs.wordclasses.steps.counts import read_counts
from syntope_workers.runtime.calls import Task
from syntope_workers.tagging import tagger as tagger_tasks


def run(spec: Evaluate, job: Job) -> Metrics:
    """Write the confusion table, and return the measures of agreement."""
    if spec.tagger:
        return _evaluate_tagger(spec.tagger, spec, job)
    return _evaluate_partition(str(spec.partition), spec, job)


def _evaluate_partition(name: str, spec: Evaluate, job: Job) -> Metrics:
    [source], spec = partitions.find([name], spec.gold, spec, job)
    gold_files = gold.find(spec.gold, spec, job, surface=spec.gold_tokens == "surface")
    preview = source.preview(spec, job) if spec.place_unseen else None
    if preview:
        check_size(preview)
    job.start(spec)

    partition = source.load(spec, job)
    tags = gold.count_tags(gold_files, spec.gold_column, spec, job)
    sizes = {"tokens": tags["count"].sum(), "classes": partition.table["class"].n_unique()}
    if spec.place_unseen:
        sizes["unseen_tokens"] = tags.join(partition.table, "word", "anti")["count"].sum()
        words = classify_words(partition, source, read_counts(gold_files, spec, job), job)
        partition = Partition(partition.name, words.select("word", "class"))
    return sizes | gold.judge(partition, tags, job)


def _evaluate_tagger(name: str, spec: Evaluate, job: Job) -> Metrics:
    """Tag the gold text, with the gold tags hidden, and also write the table `tag_scores`."""
    tagger, spec = taggers.find(name, spec, job.store, job.inputs)
    gold_files = gold.find(spec.gold, spec, job, surface=spec.gold_tokens == "surface")
    if "gold_column" not in spec.model_fields_set:
        spec = spec.model_copy(update={"gold_column": _column_with_its_tags(gold_files, tagger)})
    job.start(spec)

    outcomes = _count_outcomes(gold_files, tagger, spec.gold_column, job)
    confusion = (
        outcomes.group_by(pl.col("predicted").alias("class"), tag="gold")
        .agg(pl.sum("count"))
        .sort("class", "count", "tag", descending=[False, True, False])
    )
    job.tables.new_part("confusion").write(confusion.to_arrow())
    job.tables.new_part("tag_scores").write(evaluation.scores_by_tag(outcomes).to_arrow())

    n_tokens = outcomes["count"].sum()
    unlearnt = outcomes.filter(~pl.col("gold").is_in(tagger.model.tags.implode()))
    if len(unlearnt):
        job.report.warn(
            f"{unlearnt['count'].sum():,} of the {n_tokens:,} gold tokens have a tag that was not "
            f"in the tagger's labels: {' '.join(unlearnt['gold'].unique().sort().head(10))}"
        )
    sizes = {
        "tokens": n_tokens,
        "unseen_tokens": outcomes.filter(known=False)["count"].sum(),
        "classes": len(tagger.model.tags),
    }
    return evaluation.accuracies(outcomes) | sizes | agreement(confusion)


def _column_with_its_tags(gold_files: Corpus, tagger: PortableTagger) -> str:
    """UPOS, unless the first file's XPOS has more of the tagger's tags."""
    tags = formats.read(next(gold_files.shards(SMALLEST_SHARD))[0]).tags
    known = {*tagger.model.tags, *_tags_by_field(tagger)}
    return max(("upos", "xpos"), key=lambda column: len(known.intersection(tags.get(column, []))))


def _tags_by_field(tagger: PortableTagger) -> dict[str, str]:
    """The tag that each field of CoNLL-U stands for, such as "proper noun" for proper_noun."""
    return {as_conllu_field(tag): tag for tag in tagger.model.tags}


def _count_outcomes(files: Corpus, tagger: PortableTagger, column: str, job: Job) -> pl.DataFrame:
    """(predicted, gold, known, count), without the tokens that have no gold tag."""
    tasks = (
        Task(tagger_tasks.count_outcomes, shard, tagger, column)
        for shard in open_shards(files, job)
    )
    parts = []
    changes: Counter[str] = Counter()
    with job.report.step("Tagging", files.size, "bytes") as advance:
        for n_bytes, outcomes, shard_changes in job.executor.run(tasks):
            parts.append(outcomes)
            changes += shard_changes
            advance(n_bytes)
    job.report.warn(*(f"{times:,} {change}" for change, times in changes.items()))
    gold_tag = pl.col("gold").str.normalize("NFC").replace(_tags_by_field(tagger))
    totals = pl.concat(parts).group_by("predicted", "known", tag=gold_tag).agg(pl.sum("count"))
    return gold.without_untagged(totals, files, column, job).rename({"tag": "gold"})
