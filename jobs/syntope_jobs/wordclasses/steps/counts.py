"""A corpus's sequences, counted on first need and kept beside its text for later jobs.

Each unit has two entries in the cache:

    <unit>/N.arrow             the distinct sequences with their counts, in parts
    <unit>/contexts/N.arrow    the same grouped by word, in the shards of the search
"""

import math
from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import chain, islice, repeat

from syntope_core.arrays import ranges_of
from syntope_core.corpus.shards import Corpus
from syntope_core.io import files
from syntope_core.store import cache
from syntope_core.units import Unit
from syntope_core.wordclasses.information import Statistics
from syntope_core.wordclasses.search.indexing import Sharding
from syntope_jobs.corpus.text import Text, read_text
from syntope_jobs.runs.job import Job
from syntope_jobs.specs.corpus import TextSpec
from syntope_workers.runtime.calls import Task
from syntope_workers.wordclasses import count as count_tasks

# This keeps a merge task to a few hundred MB. Parts also set the order of a word's contexts, and so
# how the screen's sums round: their number must not depend on the workers or their memory.
TOKENS_PER_PART = 2_000_000
# Windows are indexed for a few shards at a time, so that their copies on the way there stay in the
# page cache, and never double the space that the store takes.
_WINDOWS_PER_ROUND = 64_000_000
_MOST_ROUNDS = 16  # each round reads every part again
_GATHER_TASKS = 16  # in each round


class Counts:
    """A corpus's text, and its sequences of each unit that has been asked for."""

    def __init__(self, text: Text, job: Job) -> None:
        self.text = text
        self._job = job
        self._identities: dict[Unit, Statistics] = {}  # of the units that are known to be counted
        self._indexed_windows: set[int] = set()  # those whose contexts are known to exist

    @cached_property
    def sharding(self) -> Sharding:
        """How the search divides this corpus's words."""
        return Sharding.for_corpus(len(self.text.vocabulary), self.text.n_tokens)

    def parts(self, unit: Unit) -> list[str]:
        """The files of a unit's sequences. They exist once the unit has been counted."""
        return [f"{self._unit_folder(unit)}/{part}.arrow" for part in range(self._n_parts)]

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
        folder = f"{self.text.checkpoint_folder}/tallies-{'-'.join(map(_file_name, missing))}"
        tallies = self._tally_shards(missing, folder)
        self._merge_tallies(missing, tallies, folder)
        self._job.checkpoints.discard(folder)

    def contexts(self, window: int) -> list[str]:
        """The file of each shard of the search, written if need be. Count the window first."""
        folder = f"{self._unit_folder(Unit(window))}/contexts"
        uris = [f"{folder}/{shard}.arrow" for shard in range(self.sharding.n_shards)]
        if window not in self._indexed_windows:
            if not cache.find(folder, int, self._job.report.say):
                self._index(window, uris)
                cache.complete(folder, len(uris), int)
            self._indexed_windows.add(window)
        return uris

    @property
    def _n_parts(self) -> int:
        return max(math.ceil(self.text.n_tokens / TOKENS_PER_PART), 2)

    def _unit_folder(self, unit: Unit) -> str:
        return f"{self.text.folder}/{_file_name(unit)}"

    def _tally_shards(self, units: list[Unit], folder: str) -> list[dict[Unit, str]]:
        """Count each shard of the text by itself. Returns each shard's file for each unit."""
        job = self._job
        tallies = [
            {unit: f"{folder}/{_file_name(unit)}-{shard}.arrow" for unit in units}
            for shard in range(len(self.text.sentences_per_shard))
        ]
        tasks = [
            Task(
                count_tasks.cut,
                shard_uri,
                self.text.vocabulary_uri,
                outputs,
                self._n_parts,
            )
            for shard_uri, outputs in zip(self.text.shard_uris, tallies, strict=True)
        ]
        results = job.checkpoints.run_tasks(job.executor, folder, tasks)
        job.report.collect("Counting", results, len(tasks))
        return tallies

    def _merge_tallies(
        self, units: list[Unit], tallies: list[dict[Unit, str]], folder: str
    ) -> None:
        """Add the shards' tallies up into each unit's parts, and complete its cache entry."""
        job = self._job
        tasks = [
            Task(count_tasks.merge_sequences, unit, [shard[unit] for shard in tallies], part, uri)
            for unit in units
            for part, uri in enumerate(self.parts(unit))
        ]
        results = job.checkpoints.run_tasks(job.executor, f"{folder}/merged", tasks)
        statistics_of_parts = iter(job.report.collect("Merging", results, len(tasks)))
        for unit in units:
            total = sum(islice(statistics_of_parts, self._n_parts), Statistics())
            cache.complete(self._unit_folder(unit), total, Statistics)
            self._identities[unit] = total

    def _index(self, window: int, uris: list[str]) -> None:
        """Write each shard's contexts to its file."""
        n_distinct = self.identity(Unit(window)).patterns.total()
        n_rounds = min(math.ceil(n_distinct / _WINDOWS_PER_ROUND), _MOST_ROUNDS)
        rounds = ranges_of(len(uris), math.ceil(len(uris) / n_rounds))
        folder = f"{self.text.checkpoint_folder}/spread-{window}"
        results = chain.from_iterable(
            self._index_round(window, shards, uris, f"{folder}/{shards.start}") for shards in rounds
        )
        self._job.report.collect("Indexing", results, len(rounds) * (self._n_parts + _GATHER_TASKS))
        self._job.checkpoints.discard(folder)

    def _index_round(
        self, window: int, shards: range, uris: list[str], folder: str
    ) -> Iterator[None]:
        """Write the contexts of some shards, and yield once for each task that this takes."""
        job = self._job
        marker = f"{folder}.done"
        if files.exists(marker):  # an earlier attempt finished this round
            yield from repeat(None, self._n_parts + _GATHER_TASKS)
            return
        spread_uris = [f"{folder}/{part}.arrow" for part in range(self._n_parts)]
        spreads = [
            Task(count_tasks.spread, part, self.sharding, shards, uri)
            for part, uri in zip(self.parts(Unit(window)), spread_uris, strict=True)
        ]
        yield from job.checkpoints.run_tasks(job.executor, folder, spreads)

        gathers = []
        for task in range(_GATHER_TASKS):
            own_shards = _shards_to_gather(shards, task)
            outputs = {shard: (shard - shards.start, uris[shard]) for shard in own_shards}
            gathers.append(Task(count_tasks.gather, spread_uris, self.sharding, outputs))
        yield from job.checkpoints.run_tasks(job.executor, f"{folder}/gathered", gathers)
        files.write(marker, b"")
        job.checkpoints.discard(folder)


def read_counts(corpus: Corpus, spec: TextSpec, job: Job) -> Counts:
    """Read a corpus, or find it in the cache. Its sequences are counted when they are asked for."""
    return Counts(read_text(corpus, spec, job), job)


def _shards_to_gather(shards: range, task: int) -> list[int]:
    """A task's share of a round's shards, in the order in which it gathers them.

    A task's lowest shard has the most frequent word, and so needs the most memory. Each task starts
    at another place in its share, so that tasks do not all hold their largest shards at once.
    """
    share = shards[task::_GATHER_TASKS]
    return [share[(task + i) % len(share)] for i in range(len(share))]


def _file_name(unit: Unit) -> str:
    return str(unit).replace(":", "-")
