"""The `induce` job."""

from dataclasses import asdict

import numpy as np
import polars as pl
import pyarrow as pa

from syntope_core import buckets, files
from syntope_core.arrays import Int32s
from syntope_core.errors import InputError
from syntope_core.partition import Assignment, Partition
from syntope_core.search import merging, schedule, starts
from syntope_core.search.bigrams import Bigrams
from syntope_core.search.contexts import BLOCKS
from syntope_core.search.exchange import Search, Standing
from syntope_core.search.keys import Alphabet
from syntope_core.search.kinds import kinds_of
from syntope_core.search.spelling import Features
from syntope_core.search.state import Problem
from syntope_core.units import Unit
from syntope_jobs import corpora, gold, partitions, pinning, word_vectors
from syntope_jobs.counts import Counts
from syntope_jobs.job import Job, Metrics
from syntope_jobs.partitions import Found
from syntope_jobs.score import score
from syntope_jobs.specs.corpus import Induce
from syntope_workers.searching import PoolCrew

DEFAULT_WINDOW = 3


def run(spec: Induce, job: Job) -> Metrics:
    named, spec = partitions.find([spec.start] if spec.start else [], spec.corpus, spec, job)
    corpus, unit = corpora.find(spec.corpus, spec, job), Unit.parse(spec.unit)
    surface = spec.gold_tokens == "surface"
    gold_files = gold.find(spec.gold, spec, job, surface) if spec.gold else None
    pin_file = job.inputs.file(spec.pin) if spec.pin else None
    vectors = word_vectors.find(spec.vectors, job) if spec.vectors else None
    executor = job.start(spec)
    if isinstance(spec.classes, list):
        return _one_run_each(spec, spec.classes, job)
    window = unit.window or DEFAULT_WINDOW
    if not unit.window:
        job.warn(
            f"whole sentences repeat too rarely to guide a search, so it used window:{window}; "
            "the scores are those of sentences"
        )
    if spec.device == "cuda" and not vectors:
        job.warn("induce runs on CPUs, whatever --device says")

    # Read first, so that a broken gold file does not cost a search. Only `judge` sees the tags.
    tags = gold.count_tags(gold_files, spec.gold_column, spec, job) if gold_files else None
    given = named[0].load(spec, job) if named else None
    pinned = Found(spec.pin, pin_file).load(spec, job) if spec.pin and pin_file else None
    counts = Counts(corpus, spec, job)
    pins = pinning.over(pinned, counts.vocabulary["word"], spec.classes, job)
    stages, start = _plan(spec, spec.classes, counts.vocabulary, given, pins)
    counts.count([unit, Unit(window), Unit(2)])
    words, features = counts.vocabulary["word"], None
    clusters = (
        word_vectors.clusters(vectors, words, spec.classes, counts.folding, spec, job)
        if vectors
        else []
    )
    if spec.spelling or clusters:
        features = Features.of(counts.vocabulary, spec.spelling, clusters)
    kinds = kinds_of(counts.vocabulary) if spec.spelling else None
    held = pins.classes < len(pins.labels) if pins.labels else None
    problem = Problem(
        window,
        counts.vocabulary["count"].to_numpy(),
        counts.identity(Unit(window)),
        features,
        spec.seed,
        held,
        len(pins.labels),
        kinds,
    )
    contexts = {n: counts.contexts(n) for n in {n for s in stages for n in problem.windows(s)}}

    with executor.pool("cpu") as pool:
        crew = PoolCrew(pool, counts.sharding, contexts)
        found = _search(problem, stages, start, crew, job)
        tokens = np.bincount(found.classes, counts.vocabulary["count"].to_numpy())
        number = pinning.numbers(tokens, pins)
        classes = _table(counts.vocabulary, found, number)
        job.part("classes").write(classes.to_arrow())
        job.part("search_trace").write(pa.Table.from_pylist([asdict(s) for s in found.trace]))
        _write_hierarchy(classes, spec.classes, crew, job)
        partition = Partition.of_classes(spec.name or job.id, classes)
        assignment = partition.over(counts.vocabulary["word"])
        metrics = counts.metrics | score({partition.name: assignment}, counts, unit, job, pool)[0]
    if pins.labels:
        metrics["pinned_classes"] = dict(zip(pins.labels, number.tolist(), strict=False))
    return metrics if tags is None else metrics | gold.judge(partition, tags, job)


def _one_run_each(spec: Induce, sizes: list[int], job: Job) -> Metrics:
    """The first counts the corpus, and the others reuse that."""
    children = {
        str(k): job.run_child(
            spec.model_copy(update={"classes": k, "name": f"{spec.name or job.id}@{k}"})
        )
        for k in sizes
    }
    for child in children.values():
        job.part("scores").write(job.store.table(child, "scores").to_arrow())
        job.warnings += [warning for warning in child.warnings if warning not in job.warnings]
    shared = {name: child.metrics[name] for name in ("sentences", "tokens", "types")}
    return shared | {"runs": {k: child.run for k, child in children.items()}}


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
    spec: Induce, classes: int, vocabulary: pl.DataFrame, given: Partition | None, pins: Assignment
) -> tuple[list[schedule.Stage], Int32s]:
    """The stages, and the classes that the first starts from."""
    words, frequent = len(vocabulary), int((vocabulary["count"] >= spec.min_count).sum())
    room = len(pins.labels) + int((pins.classes[:frequent] == len(pins.labels)).sum())
    if (room := min(room, frequent)) < classes:
        rare = spec.min_count > 1
        raise InputError(
            f"--classes {classes} is more classes than words: {spec.corpus[0]}"
            f"{' and the rest have' if len(spec.corpus) > 1 else ' has'} {room:,} distinct "
            + (f"words that occur {spec.min_count} times (--min-count)" if rare else "words")
            + ", with those pinned together counted once" * bool(pins.labels)
        )
    if given is None:
        stages = schedule.plan(classes, spec.objective, words, frequent, None, room)
        start = starts.cold(words, stages[0].classes)
    else:
        assignment = given.over(vocabulary["word"])
        start, size = starts.warm(
            assignment, vocabulary["count"].to_numpy(), classes, frequent, room
        )
        stages = schedule.plan(classes, spec.objective, words, frequent, size, room)
    return stages, starts.with_pins(start, stages[0].classes, pins) if pins.labels else start


def _table(vocabulary: pl.DataFrame, found: Standing, number: Int32s) -> pl.DataFrame:
    return vocabulary.with_columns(
        pl.Series("class", number[found.classes]),
        runner_up=number[found.runner_up],
        margin=found.margin,
        capitalised=(pl.col("capitalised") / pl.col("inside")).fill_nan(None),
    )


def _write_hierarchy(classes: pl.DataFrame, size: int, crew: PoolCrew, job: Job) -> None:
    bigrams, numbers = Bigrams(Alphabet(size)), classes["class"].to_numpy()
    bigrams.add(crew.count(numbers, bigrams.alphabet, [2])[2])
    tokens = np.bincount(numbers, classes["count"].to_numpy()).astype(np.int64)
    job.part("hierarchy").write(merging.hierarchy(bigrams.pairs, tokens).to_arrow())
    ends = np.nonzero(bigrams.pairs)
    source, target = (pa.array(end, mask=end >= size) for end in ends)
    job.part("transitions").write(
        {"source": source, "target": target, "count": bigrams.pairs[ends]}
    )
