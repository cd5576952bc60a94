"""The `induce` job."""

from dataclasses import asdict

import numpy as np
import polars as pl
import pyarrow as pa

from syntope_core import buckets, files
from syntope_core.arrays import Int32s
from syntope_core.errors import InputError
from syntope_core.partition import Partition
from syntope_core.search import schedule, starts
from syntope_core.search.contexts import BLOCKS
from syntope_core.search.exchange import Search, Standing
from syntope_core.search.spelling import Features
from syntope_core.search.state import Problem
from syntope_core.units import Unit
from syntope_jobs import gold, partitions
from syntope_jobs.counts import Counts
from syntope_jobs.job import Job, Metrics
from syntope_jobs.score import score
from syntope_jobs.specs.corpus import Induce
from syntope_workers.searching import PoolCrew

DEFAULT_WINDOW = 3


def run(spec: Induce, job: Job) -> Metrics:
    corpus, unit = job.inputs.files(spec.corpus), Unit.parse(spec.unit)
    gold_files = gold.find(spec.gold, job)
    named = [partitions.find(spec.start, corpus, job)] if spec.start else []
    spec = partitions.with_their_settings(spec, named)
    executor = job.start(spec)
    window = unit.window or DEFAULT_WINDOW
    if not unit.window:
        job.warn(
            f"whole sentences repeat too rarely to guide a search, so it used window:{window}; "
            "the scores are those of sentences"
        )
    if spec.device == "cuda":
        job.warn("induce runs on CPUs, whatever --device says")

    # Read first, so that a broken gold file does not cost a search. Only `judge` sees the tags.
    tags = (
        gold.count_tags(gold_files, spec.gold_column, spec.case, job, executor)
        if spec.gold
        else None
    )
    given = named[0].load(spec.case, job, executor) if named else None
    counts = Counts(corpus, spec.case, job, executor)
    stages, start = _plan(spec, counts.vocabulary, given)
    counts.count([unit, Unit(window), Unit(2)])
    features = Features.of(counts.vocabulary) if spec.spelling else None
    problem = Problem(window, counts.identity(Unit(window)), features, spec.seed)
    contexts = {n: counts.contexts(n) for n in {n for s in stages for n in problem.windows(s)}}

    with executor.pool("cpu") as pool:
        found = _search(problem, stages, start, PoolCrew(pool, counts.sharding, contexts), job)
        classes = _by_size(counts.vocabulary, found)
        job.part("classes").write(classes.to_arrow())
        job.part("search_trace").write(pa.Table.from_pylist([asdict(s) for s in found.trace]))
        partition = Partition.of_classes(spec.name or job.id, classes)
        assignment = partition.over(counts.vocabulary["word"])
        metrics = counts.metrics | score({partition.name: assignment}, counts, unit, job, pool)
    return metrics if tags is None else metrics | gold.judge(partition, tags, job)


def _search(
    problem: Problem, stages: list[schedule.Stage], start: Int32s, crew: PoolCrew, job: Job
) -> Standing:
    """Each sweep is saved, so that a resumed run goes on from there."""
    saved, now = f"{job.kept}/search.arrow", Standing.at_start(start)
    if files.exists(saved):
        now = Standing.from_arrow(buckets.read(saved))
        job.progress.say(f"Going on after {len(now.trace)} sweep(s)")
    search = Search(problem, stages, now, crew)
    for stage in stages[now.stage :]:
        label = f"Searching: {stage.objective}, {stage.classes} classes"
        with job.step(label, len(stage.temperatures) - now.sweep, "sweeps") as advance:
            for standing in search.sweeps(on_block=lambda: advance(1 / BLOCKS)):
                buckets.write(saved, [standing.to_arrow()])
    return now


def _plan(
    spec: Induce, vocabulary: pl.DataFrame, given: Partition | None
) -> tuple[list[schedule.Stage], Int32s]:
    """The stages, and the classes that the first starts from."""
    words, frequent = len(vocabulary), int((vocabulary["count"] >= spec.min_count).sum())
    if frequent < spec.classes:
        rare = spec.min_count > 1
        raise InputError(
            f"--classes {spec.classes} is more classes than words: {spec.corpus[0]}"
            f"{' and the rest have' if len(spec.corpus) > 1 else ' has'} {frequent:,} distinct "
            + (f"words that occur {spec.min_count} times (--min-count)" if rare else "words")
        )
    if given is None:
        stages = schedule.plan(spec.classes, spec.objective, words, frequent, None)
        return stages, starts.cold(words, stages[0].classes)
    assignment = given.over(vocabulary["word"])
    start, size = starts.warm(assignment, vocabulary["count"].to_numpy(), spec.classes, frequent)
    return schedule.plan(spec.classes, spec.objective, words, frequent, size), start


def _by_size(vocabulary: pl.DataFrame, found: Standing) -> pl.DataFrame:
    """The classes table, with class 0 the one that has the most tokens."""
    tokens = np.bincount(found.classes, vocabulary["count"].to_numpy())
    number = np.argsort(np.argsort(-tokens, kind="stable"))
    return vocabulary.with_columns(
        pl.Series("class", number[found.classes]),
        runner_up=number[found.runner_up],
        margin=found.margin,
    )
