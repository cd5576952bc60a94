"""Scoring partitions on the pool, by counting their patterns and bags."""

from collections.abc import Mapping
from dataclasses import asdict

import pyarrow as pa

from syntope_core.arrays import Int32s
from syntope_core.units import Unit
from syntope_core.wordclasses import stored_classes
from syntope_core.wordclasses.information import EUCLIDEAN, Distance, Information, Statistics
from syntope_core.wordclasses.partition import Assignment
from syntope_jobs.runs.job import Job, Metrics
from syntope_jobs.specs.wordclasses import DistanceSpec
from syntope_jobs.wordclasses.steps.counts import Counts
from syntope_jobs.wordclasses.steps.pattern_tallies import tallied
from syntope_workers.runtime.calls import ActorCall
from syntope_workers.runtime.executor import Pool
from syntope_workers.wordclasses import score as score_tasks

# If a larger share of the sequences have a pattern that occurs once, the job warns. The entropy of
# such patterns measures the corpus's size and not the partition.
_MOSTLY_ONCE_SEEN = 0.5


def chosen_distance(spec: DistanceSpec) -> Distance:
    """The distance that --distance and --normalised ask for."""
    return Distance(spec.distance, spec.normalised)


def report_unclassed(name: str, assignment: Assignment, job: Job) -> None:
    """Say so if the partition called `name` lacks some of the corpus's words."""
    if assignment.n_unclassed:
        job.report.say(
            f"{name} lacks {assignment.n_unclassed:,} word(s), which share one extra class"
        )


def write_classes_for_actors(classes: Int32s, job: Job) -> str:
    """Write each symbol's class to a scratch file, and return the URI."""
    return stored_classes.write(job.scratch, classes)


def score(
    assignments: Mapping[str, Assignment],
    counts: Counts,
    unit: Unit,
    job: Job,
    pool: Pool,
    distance: Distance = EUCLIDEAN,
) -> list[Metrics]:
    """Score the named partitions, and return a row of scores for each, in order.

    This writes the tables `scores`, `patterns` and `class_bags`. The unit must have been counted.
    """
    identity = counts.identity(unit)
    rows = []
    for name, statistics in count_patterns(assignments, counts, unit, job, pool).items():
        assignment = assignments[name]
        information = Information.from_statistics(statistics, identity, distance)
        size = {"classes": len(assignment.labels), "unclassed_words": assignment.n_unclassed}
        rows.append(size | asdict(information))
        report_unclassed(name, assignment, job)
        if information.once_seen_share > _MOSTLY_ONCE_SEEN:
            job.report.warn(
                f"under {name}, {information.once_seen_share:.0%} of the sequences have a pattern "
                "that occurs once, so its scores say little; use a shorter --unit or more text"
            )
    job.tables.new_part("scores").write(
        pa.Table.from_pylist(rows).append_column("partition", [[*assignments]])
    )
    return rows


def count_patterns(
    assignments: Mapping[str, Assignment], counts: Counts, unit: Unit, job: Job, pool: Pool
) -> dict[str, Statistics]:
    """Write the tables `patterns` and `class_bags`, and return each partition's statistics."""
    partitions, labels = [], []
    for assignment in assignments.values():
        classes, own_labels = assignment.with_boundary()
        uri = stored_classes.write(job.scratch, classes, assignment.tail)
        partitions.append((uri, int(classes[-1])))
        labels.append(own_labels)
    calls = []
    partition_of_call = []
    with tallied("Scoring", partitions, counts, unit, job, pool) as all_inboxes:
        for name, own_labels, inboxes in zip(assignments, labels, all_inboxes, strict=True):
            for inbox in inboxes:
                parts = job.tables.new_part("patterns"), job.tables.new_part("class_bags")
                calls.append(ActorCall(score_tasks.merge_patterns, inbox, name, own_labels, *parts))
                partition_of_call.append(name)
        merged = job.report.collect("Writing patterns", pool.map(calls), len(calls))
    totals = dict.fromkeys(assignments, Statistics())
    for name, statistics in zip(partition_of_call, merged, strict=True):
        totals[name] += statistics
    return totals
