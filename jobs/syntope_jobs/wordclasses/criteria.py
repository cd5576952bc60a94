"""The `criteria` job: Figure 3 of the Syntax paper."""

from typing import get_args

import numpy as np
import polars as pl
import pyarrow as pa

from syntope_core.arrays import Int32s
from syntope_core.corpus import words
from syntope_core.corpus.shards import Corpus
from syntope_core.errors import InputError
from syntope_core.io import buckets
from syntope_core.limits import MOST_CLASSES
from syntope_core.units import Unit
from syntope_core.wordclasses.disentanglement import implicit_disentanglement
from syntope_core.wordclasses.partition import Assignment, Partition
from syntope_core.wordclasses.search import exchange
from syntope_core.wordclasses.search.criteria import Objective
from syntope_core.wordclasses.search.problem import Problem
from syntope_core.wordclasses.search.schedule import Stage
from syntope_jobs.corpus import corpora
from syntope_jobs.runs.job import Job, Metrics
from syntope_jobs.specs.wordclasses import Criteria
from syntope_jobs.wordclasses.steps import partitions
from syntope_jobs.wordclasses.steps.counts import Counts
from syntope_jobs.wordclasses.steps.scoring import warn_of_unclassed
from syntope_workers.wordclasses.search import PoolCrew


def run(spec: Criteria, job: Job) -> Metrics:
    [found], spec = partitions.find([spec.partition], spec.corpus, spec, job)
    corpus, window = corpora.find(spec.corpus, spec, job), Unit.parse(spec.unit).window or 0
    if preview := found.preview(spec, job):
        _check_size(preview, corpus, spec)
    executor = job.start(spec)
    partition, counts = found.load(spec, job), Counts(corpus, spec, job)
    vocabulary = counts.vocabulary
    gold, labels, offered = _by_size(partition.over(vocabulary["word"]), vocabulary, spec, job)
    frequent = int((vocabulary["count"] >= spec.test_min_count).sum())
    if not len(tested := np.flatnonzero(gold[:frequent] < offered)):
        raise InputError(
            f"no word with a class occurs {spec.test_min_count} times; lower --test-min-count"
        )
    counts.count([Unit(window)])
    contexts = counts.contexts(window)
    problem = Problem(
        window, vocabulary["count"].to_numpy(), counts.identity(Unit(window)), spec.seed
    )
    buckets.write(uri := f"{job.scratch}/problem.arrow", [problem.to_arrow()])

    decisions = {}
    with executor.pool("cpu") as pool, job.report.step("Testing", 5, "criteria") as advance:
        crew = PoolCrew(pool, uri, counts.sharding, contexts)
        for number, objective in enumerate(get_args(Objective)):
            stage = Stage(
                objective, len(labels), range(frequent), (0.0,), spelling=0, offered=offered
            )
            choices = exchange.local_choices(stage, number, gold, crew)
            at = np.argsort(choices.words)[tested]
            decisions[objective] = vocabulary[tested].select(
                "word",
                "count",
                criterion=pl.lit(objective),
                gold=labels.gather(gold[tested]),
                chosen=labels.gather(choices.best[at]),
                correct=choices.best[at] == gold[tested],
                margin=choices.margin[at],
            )
            advance(1)

    rows = [_summary(table, decisions["abstraction"]["correct"]) for table in decisions.values()]
    job.tables.new_part("decisions").write(pl.concat(decisions.values()).to_arrow())
    job.tables.new_part("criteria").write(pa.Table.from_pylist(rows))
    rates = {
        name: {row["criterion"]: row[name] for row in rows}
        for name in ("accuracy", "token_accuracy")
    }
    return counts.metrics | {"classes": offered, "tested_words": len(tested)} | rates


def _check_size(partition: Partition, corpus: Corpus, spec: Criteria) -> None:
    """Refuse too few or too many classes, as far as that is known before the corpus is counted.

    Only classes with a word in the corpus count. So for a partition that has too many, the corpus
    is read until it has shown that many.
    """
    limits = f"criteria chooses among 2 to {MOST_CLASSES:,} classes"
    size = len(partition.labels)
    if size < 2:
        raise InputError(f"{limits}, and {partition.name} has {size}")
    may_pool_words = spec.max_vocabulary or spec.vocabulary or spec.memory
    if size <= MOST_CLASSES or may_pool_words:
        return
    seen: set[str] = set()
    for shard in corpus.shards():
        occurring = words.encode(shard, corpora.folding(spec)).words
        seen.update(partition.table.join(occurring, on="word", how="semi")["class"])
        if len(seen) > MOST_CLASSES:
            raise InputError(
                f"{limits}, and this has {size:,}, of which too many are in the corpus"
            )


def _by_size(
    assignment: Assignment, vocabulary: pl.DataFrame, spec: Criteria, job: Job
) -> tuple[Int32s, pl.Series, int]:
    """The classes numbered from the largest, their labels, and how many are offered."""
    size = len(assignment.labels)
    tokens = np.bincount(assignment.class_of_word, vocabulary["count"].to_numpy(), size + 1)[:size]
    order, offered = np.argsort(-tokens, kind="stable"), int((tokens >= spec.min_class_count).sum())
    if not 2 <= offered <= size <= MOST_CLASSES:
        raise InputError(
            f"criteria chooses among 2 to {MOST_CLASSES:,} classes, and this has {size:,}, "
            f"{offered:,} of them with --min-class-count tokens"
        )
    if offered < size:
        job.report.warn(
            f"{size - offered} small class(es) were not offered, and their words not tested"
        )
    elif tiny := int((tokens < 10).sum()):
        job.report.warn(
            f"{tiny} class(es) of under 10 tokens attract likelihoods; see --min-class-count"
        )
    warn_of_unclassed(spec.partition, assignment, job)
    number = np.append(np.argsort(order), size).astype(np.int32)
    return number[assignment.class_of_word], pl.Series(assignment.labels).gather(order), offered


def _summary(decisions: pl.DataFrame, abstraction: pl.Series) -> Metrics:
    correct = decisions["correct"]
    cells = np.bincount(2 * abstraction.to_numpy() + correct.to_numpy(), minlength=4) / len(correct)
    errors = (
        decisions.filter(~correct)
        .group_by("chosen")
        .len()
        .sort("len", "chosen", descending=[True, False])
    )
    return {
        "criterion": decisions["criterion"][0],
        "accuracy": correct.mean(),
        "token_accuracy": int(decisions.filter(correct)["count"].sum())
        / int(decisions["count"].sum()),
        **dict(zip(["neither", "only_criterion", "only_abstraction", "both"], cells, strict=True)),
        **implicit_disentanglement(cells.reshape(2, 2)),
        "commonest_error": errors["chosen"].first(),
    }
