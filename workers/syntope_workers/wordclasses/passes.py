"""Wide passes on the pool: any actor can count any parts, and score any shard.

The driver writes the classes and the counts of their patterns to files. An actor builds its tables
from those when it first needs them, and never changes them, so every call can be repeated.
"""

import uuid
from dataclasses import dataclass
from functools import cached_property, reduce

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from syntope_core.arrays import Bools, Int32s
from syntope_core.io import buckets
from syntope_core.wordclasses.search import recounting
from syntope_core.wordclasses.search.alphabet import Alphabet
from syntope_core.wordclasses.search.backend import SearchBackend, backend_for
from syntope_core.wordclasses.search.hash_table import ScratchTable
from syntope_core.wordclasses.search.messages import (
    Choices,
    SearchState,
    Snapshot,
    Version,
)
from syntope_core.wordclasses.search.problem import Problem
from syntope_core.wordclasses.search.schedule import Stage
from syntope_core.wordclasses.search.tallies import PatternCounts, Tallies, add_up
from syntope_core.wordclasses.windows import Windows
from syntope_workers.runtime.calls import ActorCache, ActorCall
from syntope_workers.runtime.executor import Pool, map_on_pool
from syntope_workers.wordclasses.contexts import IndexedContexts, on_device
from syntope_workers.wordclasses.score import group_parts, read_classes, write_classes


@dataclass(frozen=True)
class _TableFiles:
    """What an actor builds its tables from."""

    problem_uri: str
    classes_uri: str
    patterns_uri: str  # a bucket for each of the `window_sizes`
    window_sizes: list[int]
    stage: Stage


@dataclass(frozen=True)
class WideWorkers:
    """What all the wide passes of one search share. This object lives in the driver."""

    pool: Pool
    problem_uri: str
    part_uris: list[str]  # of the corpus's distinct windows
    contexts: IndexedContexts  # in one block
    alphabet: Alphabet
    window_sizes: list[int]
    folder: str  # for the files that actors build their tables from

    @property
    def most_actors(self) -> int:
        return max(len(group_parts(self.part_uris)), len(self.contexts.files))

    def freeze(self, class_of_word: Int32s) -> "PooledTables":
        """Count the patterns of the whole corpus under these classes."""
        classes_uri = write_classes(class_of_word, self.folder)
        calls = [
            ActorCall(_count_patterns, uris, classes_uri, self.alphabet, self.window_sizes)
            for uris in group_parts(self.part_uris)
        ]
        # The counts can be large, so the driver adds them up as they come.
        scratch = ScratchTable()
        patterns = reduce(
            lambda total, part: add_up([total, part], self.alphabet, scratch),
            map_on_pool(self.pool, calls),
        )
        return PooledTables(self, classes_uri, patterns)


@dataclass(frozen=True)
class PooledTables:
    """`FrozenTables` on a pool of actors."""

    workers: WideWorkers
    classes_uri: str
    patterns: PatternCounts

    def choose(self, stage: Stage, is_visited: Bools) -> Choices:
        contexts = self.workers.contexts
        calls = (
            ActorCall(
                _choose,
                self._files(stage),
                file.uri,
                np.packbits(is_visited[contexts.sharding.words_in(shard, block=0)]),
            )
            for shard, file in enumerate(contexts.files)
        )
        return Choices.concatenate(list(map_on_pool(self.workers.pool, calls)))

    def _files(self, stage: Stage) -> _TableFiles:
        sizes = list(self.patterns)
        return _TableFiles(
            self.workers.problem_uri, self.classes_uri, self._patterns_uri, sizes, stage
        )

    @cached_property
    def _patterns_uri(self) -> str:
        uri = f"{self.workers.folder}/patterns-{uuid.uuid4().hex}.arrow"
        tallies = self.patterns.values()
        buckets.write(uri, [pa.record_batch({"key": t.keys, "count": t.counts}) for t in tallies])
        return uri


def _count_patterns(
    actor: ActorCache, uris: list[str], classes_uri: str, alphabet: Alphabet, sizes: list[int]
) -> PatternCounts:
    parts = (Windows.from_arrow(buckets.read(uri)) for uri in uris)
    return recounting.count_patterns(parts, read_classes(classes_uri), alphabet, sizes)


def _choose(
    actor: ActorCache, files: _TableFiles, shard_uri: str, visited_bits: NDArray[np.uint8]
) -> Choices:
    """The choices of a shard's words. There is a bit for each, which says whether to score it."""
    shard = on_device(buckets.read(shard_uri), actor.device)
    is_visited = np.unpackbits(visited_bits, count=len(shard.words)).view(bool)
    return _tables(actor, files).choose(shard[is_visited])


def _tables(actor: ActorCache, files: _TableFiles) -> SearchBackend:
    """The actor's tables, which it first builds if it has none, or others."""
    if actor.search_source != files:
        actor.search = actor.search_source = None  # frees the old tables first
        patterns = {
            size: Tallies.one_group(batch["key"].to_numpy(), batch["count"].to_numpy())
            for size, batch in zip(
                files.window_sizes, buckets.read_each(files.patterns_uri), strict=True
            )
        }
        state = SearchState(files.stage, Version(0, 0, 0), read_classes(files.classes_uri))
        problem = Problem.from_arrow(buckets.read_shared(files.problem_uri))
        actor.search = backend_for(actor.device)(problem, Snapshot(state, patterns), actor.device)
        actor.search_source = files
    backend: SearchBackend = actor.search
    return backend
