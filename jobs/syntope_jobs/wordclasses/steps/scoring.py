"""Scoring partitions on the pool, by counting their patterns and bags."""

import math
import uuid
from collections.abc import Mapping
from dataclasses import asdict

import pyarrow as pa

from syntope_core.arrays import Int32s
from syntope_core.io import files
from syntope_core.units import Unit
from syntope_core.wordclasses.information import EUCLIDEAN, Distance, Information, Statistics
from syntope_core.wordclasses.partition import Assignment
from syntope_jobs.runs import shuffling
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
    """Write each symbol's class to a scratch file, and return the URI."""
    return score_tasks.write_classes(classes, job.scratch)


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
    folder = f"{job.checkpoints.folder}/patterns-{uuid.uuid4().hex}"
    tally_calls = []
    number_of_group: list[int] = []
    tallies = {}  # for each partition: its tallies' files, their number of buckets, and its labels
    for index, (name, assignment) in enumerate(assignments.items()):
        class_of_symbol, labels = assignment.with_boundary()
        classes_uri = write_classes_for_actors(class_of_symbol, job)
        most_patterns = len(labels) ** unit.window if unit.window else counts.text.n_tokens
        n_buckets = math.ceil(min(most_patterns, counts.text.n_tokens) / TOKENS_PER_PART)
        groups = score_tasks.group_parts(part_uris) if n_buckets == 1 else [[u] for u in part_uris]
        uris = [f"{folder}/{index}/{number}.arrow" for number in range(len(groups))]
        tally_calls += [
            ActorCall(score_tasks.count_patterns, group, classes_uri, uri, n_buckets)
            for group, uri in zip(groups, uris, strict=True)
        ]
        number_of_group += range(len(groups))
        tallies[name] = uris, n_buckets, labels
    # With several partitions, a group always goes to the same actor, which keeps its parts loaded.
    results = map_on_pool(pool, tally_calls, number_of_group if len(tallies) > 1 else None)
    job.report.collect("Scoring", results, len(tally_calls))

    merge_calls = []
    partition_of_merge = []
    for index, (name, (uris, n_buckets, labels)) in enumerate(tallies.items()):
        for inbox in shuffling.deliver(uris, n_buckets, f"{folder}/{index}/bundles", job):
            tables = job.tables.new_part("patterns"), job.tables.new_part("class_bags")
            merge_calls.append(ActorCall(score_tasks.merge_patterns, inbox, name, labels, *tables))
            partition_of_merge.append(name)
    merged = job.report.collect(
        "Writing patterns", map_on_pool(pool, merge_calls), len(merge_calls)
    )
    totals = dict.fromkeys(assignments, Statistics())
    for name, statistics in zip(partition_of_merge, merged, strict=True):
        totals[name] += statistics
    files.discard(folder)
    return totals
