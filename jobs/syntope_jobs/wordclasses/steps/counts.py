"""A corpus's sequences, counted on first need and kept beside its text for later jobs.

<unit>/N.arrow             an entry: the distinct sequences, in parts
<unit>/contexts/N.arrow    an entry: the same, grouped by word for the search
"""

import math
from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import chain

from syntope_core.arrays import ranges_of
from syntope_core.corpus.shards import Corpus
from syntope_core.io import files
from syntope_core.store import cache
from syntope_core.units import Unit
from syntope_core.wordclasses.information import Statistics
from syntope_core.wordclasses.search.indexing import Sharding
from syntope_jobs.corpus.text import Text
from syntope_jobs.runs.job import Job
from syntope_jobs.specs.corpus import TextSpec
from syntope_workers.runtime.calls import Task
from syntope_workers.wordclasses import count as count_tasks

# It keeps a merge task to a few hundred MB. Parts also set the order of a word's contexts, and so
# how the screen's sums round: this must not come to depend on the workers or their memory.
TOKENS_PER_PART = 2_000_000
# Windows are indexed for a few shards at a time, so that their copies on the way there stay in the
# page cache, and never double the space that the store takes.
_WINDOWS_PER_ROUND = 64_000_000
_MOST_ROUNDS, _GATHERS = 16, 16


class Counts(Text):
    """A corpus's text, and its sequences of each unit that has been asked for."""

    def __init__(self, corpus: Corpus, spec: TextSpec, job: Job) -> None:
        super().__init__(corpus, spec, job)
        self._counted: dict[Unit, Statistics] = {}
        self._indexed: set[int] = set()  # the windows whose contexts are known to exist

    @cached_property
    def sharding(self) -> Sharding:
        return Sharding.of(len(self.vocabulary), self.tokens)

    def parts(self, unit: Unit) -> list[str]:
        count = max(math.ceil(self.tokens / TOKENS_PER_PART), 2)
        return [f"{self._of(unit)}/{part}.arrow" for part in range(count)]

    def identity(self, unit: Unit) -> Statistics:
        """The statistics of the sequences of words themselves. The unit must be counted."""
        return self._counted[unit]

    def count(self, units: Sequence[Unit]) -> None:
        """See to it that the units' parts exist."""
        for unit in set(units) - self._counted.keys():
            if found := cache.find(self._of(unit), Statistics, self._job.report.say):
                self._counted[unit] = found
        missing = set(units) - self._counted.keys()
        if not missing:
            return
        units = sorted(missing, key=str)
        job, kept = self._job, f"{self._kept}/tallies-{'-'.join(map(_slug, units))}"
        tallies = [
            {unit: f"{kept}/{_slug(unit)}-{shard}.arrow" for unit in units}
            for shard in range(len(self.sentences))
        ]
        cuts = [
            Task(
                count_tasks.cut,
                *self.shard(shard),
                self.vocabulary_uri,
                outputs,
                len(self.parts(units[0])),
            )
            for shard, outputs in enumerate(tallies)
        ]
        job.report.collect(
            "Counting", job.checkpoints.run_tasks(job.executor, kept, cuts), len(cuts)
        )

        merges = [
            Task(
                count_tasks.merge_sequences, unit, [outputs[unit] for outputs in tallies], part, uri
            )
            for unit in units
            for part, uri in enumerate(self.parts(unit))
        ]
        merged = job.checkpoints.run_tasks(job.executor, f"{kept}/merged", merges)
        statistics = iter(self._job.report.collect("Merging", merged, len(merges)))
        for unit in units:
            total = sum((next(statistics) for _ in self.parts(unit)), Statistics())
            cache.complete(self._of(unit), total, Statistics)
            self._counted[unit] = total
        job.checkpoints.discard(kept)

    def contexts(self, window: int) -> list[str]:
        """The file of each shard of the search. The window must have been counted."""
        folder = f"{self._of(Unit(window))}/contexts"
        uris = [f"{folder}/{shard}.arrow" for shard in range(self.sharding.shards)]
        if window not in self._indexed and not cache.find(folder, int, self._job.report.say):
            self._index(window, uris)
            cache.complete(folder, len(uris), int)
        self._indexed.add(window)
        return uris

    def _index(self, window: int, uris: list[str]) -> None:
        """Write each shard's contexts to its file."""
        job, parts, sharding = self._job, self.parts(Unit(window)), self.sharding
        distinct = self.identity(Unit(window)).patterns.total()
        times = min(math.ceil(distinct / _WINDOWS_PER_ROUND), _MOST_ROUNDS)
        rounds = ranges_of(len(uris), math.ceil(len(uris) / times))
        kept = f"{self._kept}/spread-{window}"

        def index(shards: range) -> Iterator[None]:
            done, here = f"{kept}/{shards.start}.done", f"{kept}/{shards.start}"
            if files.exists(done):
                yield from [None] * (len(parts) + _GATHERS)
                return
            spread = [f"{here}/{part}.arrow" for part in range(len(parts))]
            spreads = [
                Task(count_tasks.spread, part, sharding, shards, uri)
                for part, uri in zip(parts, spread, strict=True)
            ]
            yield from job.checkpoints.run_tasks(job.executor, here, spreads)
            gathers = [
                Task(
                    count_tasks.gather,
                    spread,
                    sharding,
                    {s: (s - shards.start, uris[s]) for s in _share(shards, task)},
                )
                for task in range(_GATHERS)
            ]
            yield from job.checkpoints.run_tasks(job.executor, f"{here}/gathered", gathers)
            files.write(done, b"")
            job.checkpoints.discard(here)

        results = chain.from_iterable(map(index, rounds))
        job.report.collect("Indexing", results, len(rounds) * (len(parts) + _GATHERS))
        job.checkpoints.discard(kept)

    def _of(self, unit: Unit) -> str:
        return f"{self.folder}/{_slug(unit)}"


def _share(shards: range, task: int) -> list[int]:
    """Each task's first is its largest. Tasks start at different places, to hold those in turn."""
    own = shards[task::_GATHERS]
    return [own[(task + i) % len(own)] for i in range(len(own))]


def _slug(unit: Unit) -> str:
    return str(unit).replace(":", "-")
