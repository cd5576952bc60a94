"""The `induce` job."""

from collections.abc import Callable
from dataclasses import asdict

import numpy as np
import polars as pl
import pyarrow as pa

from syntope_core.arrays import Int32s
from syntope_core.units import Unit
from syntope_core.wordclasses.partition import Assignment, Partition
from syntope_core.wordclasses.search import merging
from syntope_core.wordclasses.search.bigrams import pairs_of
from syntope_core.wordclasses.search.exchange import Standing
from syntope_core.wordclasses.search.keys import Alphabet
from syntope_jobs.corpus import corpora
from syntope_jobs.runs.children import run_child
from syntope_jobs.runs.job import Job, Metrics
from syntope_jobs.specs.wordclasses import Induce
from syntope_jobs.wordclasses.steps import gold, partitions, pinning, search, warm_start
from syntope_jobs.wordclasses.steps.counts import Counts
from syntope_jobs.wordclasses.steps.scoring import score
from syntope_workers.runtime.placement import search_device
from syntope_workers.wordclasses.search import PoolCrew

DEFAULT_WINDOW = 3


def run(
    spec: Induce, job: Job, vectors_for: Callable[[Counts], search.WordVectors] | None = None
) -> Metrics:
    """With --vectors, `wordvectors.induce` calls this, and gives the vectors for a vocabulary."""
    named, spec = partitions.find([spec.start] if spec.start else [], spec.corpus, spec, job)
    pin, spec = partitions.find_pins(spec.pin, spec.corpus, spec, job) if spec.pin else (None, spec)
    corpus, unit = corpora.find(spec.corpus, spec, job), Unit.parse(spec.unit)
    surface = spec.gold_tokens == "surface"
    gold_files = gold.find(spec.gold, spec, job, surface) if spec.gold else None
    executor = job.start(spec)
    if isinstance(spec.classes, list):
        return _one_run_each(spec, spec.classes, job)
    window = unit.window or DEFAULT_WINDOW
    if not unit.window:
        job.report.warn(
            f"whole sentences repeat too rarely to guide a search, so it used window:{window}; "
            "the scores are those of sentences"
        )

    # Read first, so that a broken gold file does not cost a search. Only `judge` sees the tags.
    tags = gold.count_tags(gold_files, spec.gold_column, spec, job) if gold_files else None
    given = named[0].load(spec, job) if named else None
    pinned = pin.load(spec, job) if pin else None
    counts = Counts(corpus, spec, job)
    pins = pinning.over(pinned, counts, spec.classes, job)
    words = counts.vocabulary["word"]
    warm = warm_start.prepare(given, pins, words, spec.classes, job) if given else None
    plan = search.plan(spec, spec.classes, counts.vocabulary, warm, pins)
    evidence = vectors_for(counts) if vectors_for else None
    counts.count([unit, Unit(window)])
    problem = search.problem_of(spec, counts, window)
    memory_plan = search.memory_plan(plan, problem, evidence, job)
    counts.contexts(window)  # before the pool takes the CPUs

    with executor.pool(search_device(spec.device), memory_plan) as pool:
        found, crew = search.find(spec, plan, problem, counts, evidence, pool, job)
        tokens = np.bincount(found.classes, counts.vocabulary["count"].to_numpy()).astype(float)
        metrics = counts.metrics.copy()
        if warm is None or plan.origins is None:
            number = pinning.numbers(tokens, pins)
            classes = _table(counts.vocabulary, found, number)
        else:
            continues = warm_start.continued(plan.origins, found.homes, spec.classes)
            number = warm_start.numbers(warm, continues, tokens)
            classes = _table(counts.vocabulary, found, number)
            moves = warm_start.moves(warm, continues, found.classes, classes)
            job.tables.new_part("moves").write(moves.to_arrow())
            metrics["moved_words"] = len(moves)
        job.tables.new_part("classes").write(classes.to_arrow())
        job.tables.new_part("search_trace").write(
            pa.Table.from_pylist([asdict(s) for s in found.trace])
        )
        _write_hierarchy(classes, spec.classes, crew, job)
        name = spec.name or job.id
        in_order, ranks = _ranked(classes)
        assignment = Assignment(ranks, list(map(str, in_order)))
        metrics |= score({name: assignment}, counts, unit, job, pool)[0]
    _warn_of_lone_words(found.classes, spec, job)
    metrics["distinct_sequences"] = counts.identity(unit).patterns.total()
    if pins.labels:
        metrics["pinned_classes"] = dict(zip(pins.labels, number.tolist(), strict=False))
    if tags is not None:
        metrics |= gold.judge(Partition.from_classes_table(name, classes), tags, job)
    return metrics


def _one_run_each(spec: Induce, sizes: list[int], job: Job) -> Metrics:
    """The first counts the corpus, and the others reuse that."""
    children = {
        str(k): run_child(
            job, spec.model_copy(update={"classes": k, "name": f"{spec.name or job.id}@{k}"})
        )
        for k in sizes
    }
    for child in children.values():
        job.tables.new_part("scores").write(job.store.table(child, "scores").to_arrow())
        job.report.warnings += [
            warning for warning in child.warnings if warning not in job.report.warnings
        ]
    shared = {name: child.metrics[name] for name in ("sentences", "tokens", "types")}
    return shared | {"runs": {k: child.run for k, child in children.items()}}


def _warn_of_lone_words(classes: Int32s, spec: Induce, job: Job) -> None:
    sizes = np.bincount(classes)
    lone, could_be_filled = int((sizes == 1).sum()), len(classes) >= 5 * len(sizes)
    if spec.objective == "abstraction" and could_be_filled and 2 * lone > len(sizes):
        job.report.warn(
            f"{lone:,} of the {len(sizes):,} classes hold one word, since abstraction favours a "
            "few broad classes; for fine ones, use --objective brown"
        )


def _table(vocabulary: pl.DataFrame, found: Standing, number: Int32s) -> pl.DataFrame:
    return vocabulary.with_columns(
        pl.Series("class", number[found.classes]),
        runner_up=number[found.runner_up],
        margin=found.margin,
        capitalised=(pl.col("capitalised") / pl.col("inside")).fill_nan(None),
    ).drop("inside")


def _ranked(classes: pl.DataFrame) -> tuple[Int32s, Int32s]:
    """The classes' numbers in order, and each word's index in those. A start may leave gaps."""
    in_order, ranks = np.unique(classes["class"].to_numpy(), return_inverse=True)
    return in_order, ranks.astype(np.int32)


def _write_hierarchy(classes: pl.DataFrame, size: int, crew: PoolCrew, job: Job) -> None:
    alphabet = Alphabet(size)
    in_order, ranks = _ranked(classes)
    numbers = pl.Series(in_order)
    pairs = pairs_of(crew.count(ranks, alphabet, [2])[2], alphabet)
    tokens = np.bincount(ranks, classes["count"].to_numpy()).astype(np.int64)
    tree = merging.hierarchy(pairs, tokens)
    tree = tree.with_columns(numbers.gather(tree["class"]).alias("class"))
    job.tables.new_part("hierarchy").write(tree.to_arrow())
    ends = np.nonzero(pairs)
    source, target = (numbers.gather(pl.Series(pa.array(end, mask=end >= size))) for end in ends)
    job.tables.new_part("transitions").write(
        {"source": source, "target": target, "count": pairs[ends]}
    )
