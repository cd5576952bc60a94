"""The `criteria` job: Figure 3 of Bailly, Leblond and Gábor (2023).

Each word in turn is given its best class under a criterion, while all other words keep their gold
classes. A criterion's accuracy is how often that best class is the word's gold class.
"""

from typing import NamedTuple, get_args

import numpy as np
import polars as pl
import pyarrow as pa

from syntope_core.arrays import Int32s
from syntope_core.corpus import words
from syntope_core.corpus.shards import Corpus
from syntope_core.errors import InputError
from syntope_core.limits import MOST_CLASSES
from syntope_core.units import Unit
from syntope_core.wordclasses.disentanglement import implicit_disentanglement
from syntope_core.wordclasses.partition import Assignment, Partition
from syntope_core.wordclasses.search.alphabet import Alphabet
from syntope_core.wordclasses.search.criteria import Objective
from syntope_core.wordclasses.search.problem import Problem
from syntope_core.wordclasses.search.schedule import Stage
from syntope_core.wordclasses.search.selection import Selection
from syntope_jobs.corpus import corpora
from syntope_jobs.corpus.text import all_words
from syntope_jobs.runs.job import Job, Metrics
from syntope_jobs.specs.wordclasses import Criteria
from syntope_jobs.wordclasses.steps import contexts, partitions
from syntope_jobs.wordclasses.steps.counts import read_counts
from syntope_jobs.wordclasses.steps.frozen_tables import WideWorkers
from syntope_jobs.wordclasses.steps.scoring import report_unclassed
from syntope_jobs.wordclasses.steps.search_plan import search_device

_OBJECTIVES = get_args(Objective)


class _GoldClasses(NamedTuple):
    """The partition's classes, numbered from the one with the most tokens."""

    class_of_word: Int32s  # len(labels) for a word without a class
    labels: pl.Series
    n_offered: int  # a word may choose only among the first so many


def run(spec: Criteria, job: Job) -> Metrics:
    """The job's driver."""
    [source], spec = partitions.find([spec.partition], spec.corpus, spec, job)
    corpus = corpora.find(spec.corpus, spec, job)
    window = Unit.parse(spec.unit).window or 0  # the spec allows only windows
    preview = source.preview(spec, job)
    if preview:
        _check_size(preview, corpus, spec)
    executor = job.start(spec)

    partition = source.load(spec, job)
    counts = read_counts(corpus, spec, job, all_words)
    vocabulary = counts.text.vocabulary
    gold = _order_by_size(partition.over(vocabulary["word"]), vocabulary, spec, job)
    n_frequent = int((vocabulary["count"] >= spec.test_min_count).sum())
    tested = np.flatnonzero(gold.class_of_word[:n_frequent] < gold.n_offered)
    if len(tested) == 0:
        raise InputError(
            f"no word with a class occurs {spec.test_min_count} times; lower --test-min-count"
        )
    counts.count([Unit(window)])
    identity = counts.identity(Unit(window))
    problem = Problem(window, vocabulary["count"].to_numpy(), identity, spec.seed)
    selection = Selection.whole(problem, range(n_frequent), n_blocks=1)
    indexed = contexts.index(counts, window, [selection], None, job)[0][selection]
    is_frequent = np.arange(len(vocabulary)) < n_frequent

    decisions = {}
    with executor.pool(search_device(spec.device), most_actors=len(indexed.files)) as pool:
        alphabet = Alphabet(len(gold.labels))
        workers = WideWorkers(pool, problem, alphabet, counts, indexed, job, "Testing")
        tables = workers.freeze(gold.class_of_word)
        for objective in _OBJECTIVES:
            stage = Stage(
                objective,
                n_classes=len(gold.labels),
                words=range(n_frequent),
                temperatures=(0.0,),
                spelling_weight=0,
                n_offered=gold.n_offered,
            )
            choices = workers.choose(tables, stage, is_frequent)
            rows = np.argsort(choices.words)[tested]  # the choices come in the order of the shards
            decisions[objective] = vocabulary[tested].select(
                "word",
                "count",
                criterion=pl.lit(objective),
                gold=gold.labels.gather(gold.class_of_word[tested]),
                chosen=gold.labels.gather(choices.best[rows]),
                correct=choices.best[rows] == gold.class_of_word[tested],
                margin=choices.margin[rows],
            )

    abstraction_is_correct = decisions["abstraction"]["correct"]
    summaries = [_summary(table, abstraction_is_correct) for table in decisions.values()]
    job.tables.new_part("decisions").write(pl.concat(decisions.values()).to_arrow())
    job.tables.new_part("criteria").write(pa.Table.from_pylist(summaries))
    rates = {
        name: {summary["criterion"]: summary[name] for summary in summaries}
        for name in ("accuracy", "token_accuracy")
    }
    return counts.text.metrics | {"classes": gold.n_offered, "tested_words": len(tested)} | rates


def _check_size(partition: Partition, corpus: Corpus, spec: Criteria) -> None:
    """Refuse too few or too many classes, as far as that is known before the corpus is counted.

    Only classes with a word in the corpus count. So for a partition that has too many, the corpus
    is read until it has shown too many of them.
    """
    limits = f"criteria chooses among 2 to {MOST_CLASSES:,} classes"
    n_classes = len(partition.labels)
    if n_classes < 2:
        raise InputError(f"{limits}, and {partition.name} has {n_classes}")
    may_pool_words = spec.max_vocabulary or spec.vocabulary
    if n_classes <= MOST_CLASSES or may_pool_words:
        return
    seen_labels: set[str] = set()
    for shard in corpus.shards():
        shard_words = words.encode(shard, corpora.folding(spec)).words
        seen_labels.update(partition.table.join(shard_words, on="word", how="semi")["class"])
        if len(seen_labels) > MOST_CLASSES:
            raise InputError(
                f"{limits}, and this has {n_classes:,}, of which too many are in the corpus"
            )


def _order_by_size(
    assignment: Assignment, vocabulary: pl.DataFrame, spec: Criteria, job: Job
) -> _GoldClasses:
    """Number the classes from the largest, and count those that are large enough to offer."""
    n_classes = len(assignment.labels)
    counts = vocabulary["count"].to_numpy()
    tokens = np.bincount(assignment.class_of_word, counts, n_classes + 1)[:n_classes]
    # A class too small to hold a tested word can only be a wrong answer, and likelihoods favour it.
    least_tokens = spec.min_class_count or spec.test_min_count
    n_offered = int((tokens >= least_tokens).sum())
    if not 2 <= n_offered <= n_classes <= MOST_CLASSES:
        raise InputError(
            f"criteria chooses among 2 to {MOST_CLASSES:,} classes, and this has {n_classes:,}, "
            f"{n_offered:,} of them with {least_tokens:,} tokens or more; lower --test-min-count "
            "or --min-class-count"
        )
    if n_offered < n_classes:
        job.report.say(
            f"{n_classes - n_offered} small class(es) were not offered, and their words not tested"
        )
    report_unclassed(spec.partition, assignment, job)

    by_size = np.argsort(-tokens, kind="stable")
    new_class = np.append(np.argsort(by_size), n_classes).astype(np.int32)
    labels = pl.Series(assignment.labels).gather(by_size)
    return _GoldClasses(new_class[assignment.class_of_word], labels, n_offered)


def _summary(decisions: pl.DataFrame, abstraction_is_correct: pl.Series) -> Metrics:
    """One criterion's row of the table `criteria`, which sets it against abstraction."""
    is_correct = decisions["correct"]
    # The share of words in each cell of [abstraction is correct, this criterion is correct].
    cell_of_word = 2 * abstraction_is_correct.to_numpy() + is_correct.to_numpy()
    shares = np.bincount(cell_of_word, minlength=4) / len(is_correct)
    errors = (
        decisions.filter(~is_correct)
        .group_by("chosen")
        .len()
        .sort("len", "chosen", descending=[True, False])
    )
    correct_tokens = int(decisions.filter(is_correct)["count"].sum())
    return {
        "criterion": decisions["criterion"][0],
        "accuracy": is_correct.mean(),
        "token_accuracy": correct_tokens / int(decisions["count"].sum()),
        **dict(zip(["neither", "only_criterion", "only_abstraction", "both"], shares, strict=True)),
        **implicit_disentanglement(shares.reshape(2, 2)),
        "commonest_error": errors["chosen"].first(),
    }
