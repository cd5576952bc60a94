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

# If a larger share of the sequences have a pattern that occurs once, the job warns. The entropy of
# such patterns measures the corpus's size and not the partition.
_MOSTLY_ONCE_SEEN = 0.5


def chosen_distance(spec: DistanceSpec) -> Distance:
    """The distance that --distance and --normalised ask for."""
    return Distance(spec.distance, spec.normalised)


def warn_of_unclassed(name: str, assignment: Assignment, job: Job) -> None:
    """Warn if the partition called `name` lacks some of the corpus's words."""
    if assignment.n_unclassed:
        job.report.warn(
            f"{name} lacks {assignment.n_unclassed:,} word(s), which share one extra class"
        )


def write_classes_for_actors(classes: Int32s, job: Job) -> str:
    """Write each symbol's class to a scratch file, named for its content, and return the URI."""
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
        warn_of_unclassed(name, assignment, job)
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
    """Write the tables `patterns` and `class_bags`, and return each partition's statistics.

    First the actors tally the patterns in each part of the corpus's sequences, and write them in
    buckets by bag. Then each bucket is merged over all the parts. No bag is in two buckets, so the
    buckets' statistics add up.
    """
    part_uris = counts.parts(unit)
    tally_calls = []
    merge_calls = []
    partition_of_merge = []
    for index, (name, assignment) in enumerate(assignments.items()):
        class_of_symbol, labels = assignment.with_boundary()
        classes_uri = write_classes_for_actors(class_of_symbol, job)
        most_patterns = len(labels) ** unit.window if unit.window else counts.text.n_tokens
        n_buckets = math.ceil(min(most_patterns, counts.text.n_tokens) / TOKENS_PER_PART)
        folder = f"{job.scratch}/patterns/{index}"
        tally_uris = [f"{folder}/{part}.arrow" for part in range(len(part_uris))]
        tally_calls += [
            ActorCall(score_tasks.count_patterns, part_uri, classes_uri, tally_uri, n_buckets)
            for part_uri, tally_uri in zip(part_uris, tally_uris, strict=True)
        ]
        for bucket in range(n_buckets):
            tables = job.tables.new_part("patterns"), job.tables.new_part("class_bags")
            merge_calls.append(
                ActorCall(score_tasks.merge_patterns, tally_uris, bucket, name, labels, *tables)
            )
            partition_of_merge.append(name)

    # A part goes to the same actor for every partition, since the actor keeps the part loaded.
    part_of_tally = cycle(range(len(part_uris)))
    job.report.collect("Scoring", map_on_pool(pool, tally_calls, part_of_tally), len(tally_calls))
    merged = job.report.collect(
        "Writing patterns", map_on_pool(pool, merge_calls), len(merge_calls)
    )
    totals = dict.fromkeys(assignments, Statistics())
    for name, statistics in zip(partition_of_merge, merged, strict=True):
        totals[name] += statistics
    files.discard(f"{job.scratch}/patterns")
    return totals
