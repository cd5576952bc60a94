"""The first half of counting the patterns of classes in a corpus, which scores and passes share.

The actors tally the patterns in each part of the corpus's sequences, and write them in buckets by
bag. The caller then merges each bucket over all the parts. No bag is in two buckets, so the
buckets' statistics add up.
"""

import math
import uuid
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from syntope_core.arrays import ranges_of
from syntope_core.io import files
from syntope_core.io.shuffle import Inbox
from syntope_core.units import Unit
from syntope_jobs.runs import shuffling
from syntope_jobs.runs.job import Job
from syntope_jobs.wordclasses.steps.counts import TOKENS_PER_PART, Counts
from syntope_workers.runtime.calls import ActorCall
from syntope_workers.runtime.executor import Pool
from syntope_workers.wordclasses import score as score_tasks

# Where all patterns fit in one bucket, a call takes several parts, so that there are fewer tallies
# to merge. A few calls share that merge if it is still long.
_MOST_PARTS_IN_GROUP = 8
_FEWEST_GROUPS = 4
_MOST_MERGES = 8


@contextmanager
def tallied(
    label: str,
    partitions: Sequence[tuple[str, int]],
    counts: Counts,
    unit: Unit,
    job: Job,
    pool: Pool,
) -> Iterator[list[list[Inbox]]]:
    """For each partition, an inbox for each bucket. They can be read until the block ends.

    A partition is a file of `stored_classes`, and the boundary's class, which is the highest.
    """
    folder = f"{job.scratch}/patterns-{uuid.uuid4().hex}"
    calls = []
    number_of_group: list[int] = []
    shuffles = []
    most_patterns = [_most_patterns(boundary + 1, counts, unit) for _, boundary in partitions]
    for index, (classes_uri, _) in enumerate(partitions):
        groups, n_buckets = _groups_and_buckets(most_patterns[index], counts.parts(unit))
        uris = [f"{folder}/{index}/{number}.arrow" for number in range(len(groups))]
        calls += [
            ActorCall(score_tasks.count_patterns, group, classes_uri, uri, n_buckets)
            for group, uri in zip(groups, uris, strict=True)
        ]
        number_of_group += range(len(groups))
        shuffles.append((uris, n_buckets, f"{folder}/{index}/bundles"))
    # With several partitions, a group always goes to the same actor, which keeps its parts loaded.
    results = pool.map(calls, number_of_group if len(partitions) > 1 else None)
    job.report.collect(label, results, len(calls))
    yield [shuffling.deliver(*shuffle, job) for shuffle in shuffles]
    if max(most_patterns, default=0) > TOKENS_PER_PART:  # small files can wait for the end
        files.discard(folder)


def _most_patterns(n_symbols: int, counts: Counts, unit: Unit) -> int:
    n_tokens = counts.text.n_tokens
    return min(n_symbols**unit.window, n_tokens) if unit.window else n_tokens


def _groups_and_buckets(most_patterns: int, part_uris: list[str]) -> tuple[list[list[str]], int]:
    """The parts that each call tallies, and the number of buckets that it writes."""
    if most_patterns > TOKENS_PER_PART:
        return [[uri] for uri in part_uris], math.ceil(most_patterns / TOKENS_PER_PART)
    size = min(math.ceil(len(part_uris) / _FEWEST_GROUPS), _MOST_PARTS_IN_GROUP)
    groups = [part_uris[some.start : some.stop] for some in ranges_of(len(part_uris), size)]
    return groups, min(math.ceil(len(groups) * most_patterns / TOKENS_PER_PART), _MOST_MERGES)
