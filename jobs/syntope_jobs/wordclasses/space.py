"""The `space` job: score many partitions, to show where one lies among its neighbours.

This gives Figures 1 and 2 of Bailly, Leblond and Gábor (2023).
"""

from dataclasses import asdict
from itertools import chain

import numpy as np
import polars as pl
import pyarrow as pa

from syntope_core.arrays import Int32s, ranges_of
from syntope_core.units import Unit
from syntope_core.wordclasses import neighbourhood
from syntope_core.wordclasses.information import Information
from syntope_core.wordclasses.neighbourhood import PartitionVariant
from syntope_core.wordclasses.partition import Partition
from syntope_jobs.corpus import corpora
from syntope_jobs.corpus.text import all_words
from syntope_jobs.runs.job import Job, Metrics
from syntope_jobs.specs.wordclasses import Space
from syntope_jobs.wordclasses.steps import partitions
from syntope_jobs.wordclasses.steps.counts import read_counts
from syntope_jobs.wordclasses.steps.scoring import (
    chosen_distance,
    report_unclassed,
    write_classes_for_actors,
)
from syntope_workers.runtime.calls import ActorCall
from syntope_workers.wordclasses import space as space_tasks

_MOST_WORDS_TO_ENUMERATE = 9  # nine words have 21,147 partitions
_VARIANTS_PER_CALL = 16  # each call has its own seed, so this must not depend on the pool's size
_ROUNDING = 1e-12  # two distances that differ by less are equal


def run(spec: Space, job: Job) -> Metrics:
    """Write the `points` table. If a partition was given, it is the first point."""
    names = [spec.partition] if spec.partition else []
    sources, spec = partitions.find(names, spec.corpus, spec, job)
    corpus = corpora.find(spec.corpus, spec, job)
    unit = Unit.parse(spec.unit)
    executor = job.start(spec, passes=spec.points)

    partition = sources[0].load(spec, job) if sources else None
    counts = read_counts(corpus, spec, job, all_words)
    counts.count([unit])
    words = counts.text.vocabulary["word"]
    class_of_word, variants = _choose_variants(partition, words, spec.points, job)

    classes_uri = write_classes_for_actors(class_of_word, job)
    calls = [
        ActorCall(
            space_tasks.measure_variants,
            counts.parts(unit),
            classes_uri,
            variants[batch.start : batch.stop],
            [spec.seed, number],
        )
        for number, batch in enumerate(ranges_of(len(variants), _VARIANTS_PER_CALL))
    ]
    with executor.pool(job.device) as pool:
        batches = job.report.collect("Scoring", pool.feed(calls), len(calls))

    identity = counts.identity(unit)
    distance = chosen_distance(spec)
    points: list[Metrics] = []
    for variant, (n_classes, statistics) in zip(variants, chain(*batches), strict=True):
        description = {
            "family": variant.family,
            "classes": n_classes,
            "noise": variant.noise,
            "members": _members(variant, words),
        }
        information = Information.from_statistics(statistics, identity, distance)
        points.append(description | asdict(information))
    job.tables.new_part("points").write(pa.Table.from_pylist(points))

    metrics = counts.text.metrics | {
        "points": len(points),
        "best_abstraction": max(point["abstraction"] for point in points),
    }
    if partition is not None:
        given = points[0]
        metrics |= {name: given[name] for name in ("classes", "x", "y", "abstraction")}
        metrics["better_points"] = sum(
            point["distance"] < given["distance"] - _ROUNDING for point in points
        )
    return metrics


def _choose_variants(
    partition: Partition | None, words: pl.Series, n_points: int, job: Job
) -> tuple[Int32s, list[PartitionVariant]]:
    """Each word's class in the partition to vary, and the variants to score."""
    if partition is not None:
        assignment = partition.over(words)
        report_unclassed(partition.name, assignment, job)
        n_classes = int(assignment.class_of_word.max()) + 1
        return assignment.class_of_word, neighbourhood.variants(n_classes, len(words), n_points)

    all_in_one_class = np.zeros(len(words), np.int32)
    if len(words) <= _MOST_WORDS_TO_ENUMERATE:
        return all_in_one_class, list(neighbourhood.all_partitions(len(words)))
    job.report.say(
        f"over {_MOST_WORDS_TO_ENUMERATE} words have too many partitions to list, so these are "
        "random ones"
    )
    return all_in_one_class, neighbourhood.variants(None, len(words), n_points)


def _members(variant: PartitionVariant, words: pl.Series) -> str | None:
    """The classes of a tiny vocabulary's partition, as in "{cats men} {eat build}"."""
    if not variant.class_of_word:
        return None
    numbers = sorted(set(variant.class_of_word))
    classes = [words.filter(np.equal(variant.class_of_word, k)) for k in numbers]
    return " ".join("{" + " ".join(members) + "}" for members in classes)
