"""A corpus's sequences, counted on first need and kept beside its text for later jobs.

Each unit has an entry in the cache, `<unit>/N.arrow`: its distinct sequences with their counts, in
parts.
"""

import math
from collections.abc import Sequence
from itertools import chain, islice

from syntope_core.arrays import ranges_of
from syntope_core.corpus.shards import Corpus
from syntope_core.store import cache
from syntope_core.units import TRIGRAM, Unit
from syntope_core.wordclasses.information import Statistics
from syntope_jobs.corpus.text import RoomFor, Text, read_text
from syntope_jobs.runs import shuffling
from syntope_jobs.runs.job import Job
from syntope_jobs.specs.corpus import TextSpec
from syntope_workers.runtime.calls import Task
from syntope_workers.wordclasses import count as count_tasks

# This keeps a merge task to a few hundred MB. Parts also set the order of a word's contexts, and so
# how the screen's sums round: their number must not depend on the workers or their memory.
TOKENS_PER_PART = 2_000_000
# Trigrams take little memory, so on a large corpus a task counts several shards, or merges several
# parts. More windows then repeat within a task, and the shuffle has fewer bytes and fewer pieces.
_MOST_IN_GROUP = 4
_FEWEST_GROUPS = 60


class Counts:
    """A corpus's text, and its sequences of each unit that has been asked for."""

    def __init__(self, text: Text, job: Job) -> None:
        self.text = text
        self._job = job
        self._identities: dict[Unit, Statistics] = {}  # of the units that are known to be counted

    def parts(self, unit: Unit) -> list[str]:
        """The files of a unit's sequences. They exist once the unit has been counted."""
        return list(chain(*self._groups_of_parts(unit)))

    def identity(self, unit: Unit) -> Statistics:
        """The statistics of the sequences of words themselves. The unit must have been counted."""
        return self._identities[unit]

    def count(self, units: Sequence[Unit]) -> None:
        """Count those of the units that are not in the cache, all in one pass over the text."""
        for unit in set(units) - self._identities.keys():
            cached = cache.find(self._unit_folder(unit), Statistics, self._job.report.say)
            if cached:
                self._identities[unit] = cached
        missing = sorted(set(units) - self._identities.keys(), key=str)
        if not missing:
            return
        names = "-".join(map(_file_name, missing))
        folder = f"{self.text.checkpoint_folder}/tallies-{names}"
        tallies = self._tally_shards(missing, folder)
        self._merge_tallies(missing, tallies, folder)
        self._job.checkpoints.discard(folder)

    def _groups_of_parts(self, unit: Unit) -> list[list[str]]:
        """The files that each merge task writes. All tasks write equally many."""
        n_parts = max(math.ceil(self.text.n_tokens / TOKENS_PER_PART), 2)
        size, folder = _group_size(n_parts, [unit]), self._unit_folder(unit)
        return [
            [f"{folder}/{first + part}.arrow" for part in range(size)]
            for first in range(0, n_parts, size)
        ]

    def _unit_folder(self, unit: Unit) -> str:
        return f"{self.text.folder}/{_file_name(unit)}"

    def _tally_shards(self, units: list[Unit], folder: str) -> list[dict[Unit, str]]:
        """Count each group of shards by itself. Returns each group's file for each unit."""
        job, shard_uris = self._job, self.text.shard_uris
        groups = ranges_of(len(shard_uris), _group_size(len(shard_uris), units))
        n_buckets = {unit: len(self._groups_of_parts(unit)) for unit in units}
        tallies = [
            {unit: f"{folder}/{_file_name(unit)}-{group.start}.arrow" for unit in units}
            for group in groups
        ]
        tasks = [
            Task(
                count_tasks.cut,
                shard_uris[group.start : group.stop],
                self.text.vocabulary_uri,
                outputs,
                n_buckets,
            )
            for group, outputs in zip(groups, tallies, strict=True)
        ]
        results = job.checkpoints.run_tasks(job.executor, folder, tasks)
        job.report.collect("Counting", results, len(tasks))
        return tallies

    def _merge_tallies(
        self, units: list[Unit], tallies: list[dict[Unit, str]], folder: str
    ) -> None:
        """Add the shards' tallies up into each unit's parts, and complete its cache entry."""
        job = self._job
        tasks = []
        for unit in units:
            uris = [shard[unit] for shard in tallies]
            groups = self._groups_of_parts(unit)
            inboxes = shuffling.deliver(uris, len(groups), f"{folder}/{_file_name(unit)}", job)
            tasks += [
                Task(count_tasks.merge_sequences, unit, inbox, group, number, len(groups))
                for number, (inbox, group) in enumerate(zip(inboxes, groups, strict=True))
            ]
        results = job.checkpoints.run_tasks(job.executor, f"{folder}/merged", tasks)
        of_groups = iter(job.report.collect("Merging", results, len(tasks)))
        for unit in units:
            total = Statistics.total(islice(of_groups, len(self._groups_of_parts(unit))))
            cache.complete(self._unit_folder(unit), total, Statistics)
            job.nearby.upload_entry(self._unit_folder(unit))
            self._identities[unit] = total


def read_counts(
    corpus: Corpus, spec: TextSpec, job: Job, room_for: RoomFor | None = None
) -> Counts:
    """Read a corpus, or find it in the cache. Its sequences are counted when they are asked for."""
    return Counts(read_text(corpus, spec, job, room_for), job)


def _group_size(n_files: int, units: list[Unit]) -> int:
    return min(max(n_files // _FEWEST_GROUPS, 1), _MOST_IN_GROUP) if units == [TRIGRAM] else 1


def _file_name(unit: Unit) -> str:
    return str(unit).replace(":", "-")
