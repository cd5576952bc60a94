"""Scoring partitions on the pool, by counting their patterns and bags."""

import hashlib
import math
from collections.abc import Mapping
from dataclasses import asdict
from itertools import cycle

import pyarrow as pa

from syntope_core.arrays import Int32s
from syntope_core.io import buckets, files
from syntope_core.units import Unit
from syntope_core.wordclasses.information import EUCLIDEAN, Distance, Information, Statistics
from syntope_core.wordclasses.partition import Assignment
from syntope_jobs.runs.job import Job, Metrics
from syntope_jobs.specs.wordclasses import DistanceSpec
from syntope_jobs.wordclasses.steps.counts import TOKENS_PER_PART, Counts
from syntope_workers.runtime.calls import ActorCall
from syntope_workers.runtime.executor import Pool, map_on_pool
from syntope_workers.wordclasses import score as score_tasks

# Where most patterns occur once, their entropy measures the corpus's size and not the partition.
SATURATED = 0.5


def distance_of(spec: DistanceSpec) -> Distance:
    return Distance(spec.distance, spec.normalised)


def warn_of_unclassed(name: str, assignment: Assignment, job: Job) -> None:
    if assignment.unclassed:
        job.report.warn(
            f"{name} lacks {assignment.unclassed:,} word(s), which share one extra class"
        )


def write_classes_for_actors(classes: Int32s, job: Job) -> str:
    """A file of each symbol's class, for the actors to read."""
    uri = f"{job.scratch}/classes/{hashlib.sha256(classes.tobytes()).hexdigest()[:32]}.arrow"
    buckets.write(uri, [pa.record_batch({"class": classes})])
    return uri


def score(
    assignments: Mapping[str, Assignment],
    counts: Counts,
    unit: Unit,
    job: Job,
    pool: Pool,
    distance: Distance = EUCLIDEAN,
) -> list[Metrics]:
    """Write the partitions' scores, patterns and bags, and return the scores."""
    identity = counts.identity(unit)
    rows = []
    for name, statistics in statistics_of(assignments, counts, unit, job, pool).items():
        assignment, information = (
            assignments[name],
            Information.from_statistics(statistics, identity, distance),
        )
        size = {"classes": len(assignment.labels), "unclassed_words": assignment.unclassed}
        rows.append(size | asdict(information))
        warn_of_unclassed(name, assignment, job)
        if information.once_seen_share > SATURATED:
            job.report.warn(
                f"under {name}, {information.once_seen_share:.0%} of the sequences have a pattern "
                "that occurs once, so its scores say little; use a shorter --unit or more text"
            )
    job.tables.new_part("scores").write(
        pa.Table.from_pylist(rows).append_column("partition", [[*assignments]])
    )
    return rows


def statistics_of(
    assignments: Mapping[str, Assignment], counts: Counts, unit: Unit, job: Job, pool: Pool
) -> dict[str, Statistics]:
    """Each actor counts patterns in its parts, and the counts are then merged by bag."""
    parts = counts.parts(unit)
    tallies, merges, owners = [], [], []
    for index, (name, assignment) in enumerate(assignments.items()):
        classes, labels = assignment.with_boundary()
        folder, classes_uri = (
            f"{job.scratch}/patterns/{index}",
            write_classes_for_actors(classes, job),
        )
        outputs = [f"{folder}/{part}.arrow" for part in range(len(parts))]
        most = len(labels) ** unit.window if unit.window else counts.tokens
        bucket_count = math.ceil(min(most, counts.tokens) / TOKENS_PER_PART)
        tallies += [
            ActorCall(score_tasks.count_patterns, uri, classes_uri, outputs[part], bucket_count)
            for part, uri in enumerate(parts)
        ]
        for bucket in range(bucket_count):
            tables = job.tables.new_part("patterns"), job.tables.new_part("class_bags")
            merges.append(
                ActorCall(score_tasks.merge_patterns, outputs, bucket, name, labels, *tables)
            )
            owners.append(name)

    part_of_tally = cycle(range(len(parts)))  # an actor keeps its parts for the next partition
    job.report.collect("Scoring", map_on_pool(pool, tallies, part_of_tally), len(tallies))
    merged = map_on_pool(pool, merges)
    totals = dict.fromkeys(assignments, Statistics())
    for name, part in zip(
        owners, job.report.collect("Writing patterns", merged, len(merges)), strict=True
    ):
        totals[name] += part
    files.discard(f"{job.scratch}/patterns")
    return totals
