"""The `evaluate` job: compare a tagger's tags, or a partition's classes, with gold tags."""

from dataclasses import replace

import polars as pl

from syntope_core.corpus.shards import SMALLEST_SHARD, Corpus
from syntope_core.errors import InputError
from syntope_core.reading import formats
from syntope_core.tagging import evaluation
from syntope_core.tagging.in_context.contextual import ContextualModel
from syntope_core.tagging.tagger import PortableTagger
from syntope_core.tagging.writing.conllu import tags_by_field
from syntope_core.wordclasses.lexicon import check_size
from syntope_core.wordclasses.partition import Partition
from syntope_jobs.runs.job import Job, Metrics
from syntope_jobs.specs.tagging import Evaluate
from syntope_jobs.tagging.steps import taggers
from syntope_jobs.tagging.steps.outcomes import count_outcomes
from syntope_jobs.tagging.steps.unseen_words import classify_words
from syntope_jobs.wordclasses.steps import gold, partitions
from syntope_jobs.wordclasses.steps.counts import read_counts


def run(spec: Evaluate, job: Job) -> Metrics:
    """Write the confusion table, and return the measures of agreement."""
    if spec.tagger:
        return _evaluate_tagger(spec, job)
    return _evaluate_partition(spec, job)


def _evaluate_partition(spec: Evaluate, job: Job) -> Metrics:
    [source], spec = partitions.find([str(spec.partition)], spec.gold, spec, job)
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
        classes = classify_words(partition, source, read_counts(gold_files, spec, job), job)
        words = tags.select("word").unique()
        partition = Partition(partition.name, words.hstack(classes.of(words["word"])[["class"]]))
    return sizes | gold.judge(partition, tags, job)


def _evaluate_tagger(spec: Evaluate, job: Job) -> Metrics:
    """Tag the gold text, with the gold tags hidden, and also write `tag_scores` and `errors`."""
    tagger, spec = taggers.for_actors(*taggers.find(spec, job.store, job.inputs), job.inputs)
    model = tagger.portable.model
    gold_files = gold.find(spec.gold, spec, job, surface=spec.gold_tokens == "surface")
    if "gold_column" not in spec.model_fields_set:
        column = _column_with_its_tags(gold_files, tagger.portable)
        spec = spec.model_copy(update={"gold_column": column})
    job.start(spec, tagger.workload(gold_files.size))

    analyses = tagger.portable.analyser.columns
    gold_files = replace(gold_files, options=replace(gold_files.options, analyses=analyses))
    with job.executor.pool(tagger.device(job.device)) as pool:
        outcomes = count_outcomes(gold_files, tagger, spec.gold_column, pool, job)
    n_labelled = outcomes.filter("labelled")["count"].sum()
    outcomes = outcomes.filter(~pl.col("labelled"))
    if outcomes.is_empty():
        raise InputError(
            f"every sentence of {gold_files.sources[0].uri} was among the tagger's labels, so none "
            "can measure it; give tagged text that it has not learnt from"
        )
    if n_labelled:
        job.report.say(
            f"{n_labelled:,} gold token(s) were left out, since their sentences were among the "
            "tagger's labels"
        )
    n_tokens = outcomes["count"].sum()
    metrics = {
        "tokens": n_tokens,
        "training_tokens": n_labelled,
        "unseen_tokens": outcomes.filter(known=False)["count"].sum(),
        "classes": len(model.tags),
    } | gold.judge_tokens(outcomes.rename({"predicted": "class", "gold": "tag"}), job)

    accuracies = evaluation.accuracies(outcomes)
    metrics |= evaluation.analysis_accuracies(outcomes, analyses)
    unlearnt = outcomes.filter(~pl.col("gold").is_in(model.tags.implode()))
    unused = outcomes.filter(~pl.col("predicted").is_in(outcomes["gold"].implode()))
    is_induced = isinstance(model, ContextualModel) and model.is_induced
    is_another_set = 2 * min(unlearnt["count"].sum(), unused["count"].sum()) > n_tokens
    if is_another_set or (is_induced and len(unlearnt)):
        tags = "classes" if is_induced else "another set than the gold tags (see --gold-column)"
        job.report.say(f"The tagger's tags are {tags}, so many_to_one stands for its accuracy")
        return dict.fromkeys(accuracies) | metrics
    job.tables.new_part("tag_scores").write(evaluation.scores_by_tag(outcomes).to_arrow())
    job.tables.new_part("errors").write(evaluation.errors(outcomes).to_arrow())
    if len(unlearnt):
        job.report.say(
            f"{unlearnt['count'].sum():,} of the {n_tokens:,} gold tokens have a tag that was not "
            f"in the tagger's labels: {' '.join(unlearnt['gold'].unique().sort().head(10))}"
        )
    return accuracies | metrics


def _column_with_its_tags(gold_files: Corpus, tagger: PortableTagger) -> str:
    """UPOS, unless the first file's XPOS has more of the tagger's tags."""
    tags = formats.read(next(gold_files.shards(SMALLEST_SHARD))[0]).tags
    known = {*tagger.model.tags, *tags_by_field(tagger.model.tags)}
    return max(("upos", "xpos"), key=lambda column: len(known.intersection(tags.get(column, []))))
