"""The search on the pool: each actor works through its share of every block's shards.

A call names the version of the state that it is about. An actor that has another version, because
it was restarted or a new stage has begun, answers None and is then sent a snapshot. No call changes
anything when it is repeated.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property, partial, reduce
from typing import Protocol, TypeVar

import numpy as np
from numpy.typing import NDArray

from syntope_core.arrays import Bools, Int32s
from syntope_core.io import buckets
from syntope_core.wordclasses.search.alphabet import Alphabet
from syntope_core.wordclasses.search.backend import SearchBackend, backend_for
from syntope_core.wordclasses.search.contexts import ContextShard
from syntope_core.wordclasses.search.hash_table import ScratchTable
from syntope_core.wordclasses.search.indexing import N_BLOCKS, Sharding
from syntope_core.wordclasses.search.messages import (
    Choices,
    Moves,
    SearchState,
    Snapshot,
    TraceScores,
    Update,
    Version,
)
from syntope_core.wordclasses.search.problem import Problem
from syntope_core.wordclasses.search.tallies import PatternCounts, add_up
from syntope_workers.runtime.calls import ActorCache, ActorCall
from syntope_workers.runtime.executor import Pool

T = TypeVar("T")
Answer = TypeVar("Answer", covariant=True)


class _Question(Protocol[Answer]):
    """Something that the driver asks each actor about its shards of a block."""

    def answer(self, backend: SearchBackend, shards: Iterator[ContextShard]) -> Answer: ...


@dataclass(frozen=True)
class _Choose:
    """Asks for the best class of each word that is visited."""

    visited_bits: NDArray[np.uint8]  # one bit for each word of the block

    def answer(self, backend: SearchBackend, shards: Iterator[ContextShard]) -> Choices:
        is_visited = np.unpackbits(self.visited_bits).view(bool)
        visited = (shard[is_visited[shard.words // N_BLOCKS]] for shard in shards)
        return Choices.concatenate([backend.choose(shard) for shard in visited])


@dataclass(frozen=True)
class _CountChanges:
    """Asks what a block's moves do to the counts of patterns."""

    moves: Moves

    def answer(self, backend: SearchBackend, shards: Iterator[ContextShard]) -> PatternCounts:
        return backend.count_changes(shards, self.moves)


class _ScoreTrace:
    """Asks how good the current classes are."""

    def answer(self, backend: SearchBackend, shards: Iterator[ContextShard]) -> TraceScores:
        return backend.trace_scores()


@dataclass(frozen=True)
class _Rebuild:
    """What an actor needs to build its tables afresh."""

    problem_uri: str
    snapshot: Snapshot


@dataclass(frozen=True)
class PooledWorkers:
    """`SearchWorkers` on a pool of actors. This object lives in the driver."""

    pool: Pool
    problem_uri: str  # a file, which the driver and the actors all map
    sharding: Sharding
    shard_uris: list[str]
    _scratch: ScratchTable = field(default_factory=ScratchTable)

    @cached_property
    def problem(self) -> Problem:
        return Problem.from_arrow(buckets.read(self.problem_uri))

    def count_patterns(
        self, class_of_word: Int32s, alphabet: Alphabet, window_sizes: list[int]
    ) -> PatternCounts:
        waiting = []
        for actor in self._actors:
            uris = [uri for block in range(N_BLOCKS) for uri in self._share(actor, block)]
            call = ActorCall(_count_patterns, uris, class_of_word, alphabet, window_sizes)
            waiting.append(self.pool.submit(actor, call))
        # The parts are large, so the driver adds them up one at a time, in a table that it drops.
        scratch = ScratchTable()
        parts = (wait() for wait in waiting)
        return reduce(lambda total, part: add_up([total, part], alphabet, scratch), parts)

    def choose(self, state: SearchState, is_visited: Bools) -> Choices:
        return Choices.concatenate(self._ask_all(state, _Choose(np.packbits(is_visited))))

    def count_changes(self, state: SearchState, moves: Moves) -> PatternCounts:
        # The actors got the last update when they chose these moves.
        parts = self._ask_all(replace(state, last_update=None), _CountChanges(moves))
        return add_up(parts, Alphabet(state.stage.n_classes), self._scratch)

    def trace_scores(self, state: SearchState) -> TraceScores:
        return self._ask_all(state, _ScoreTrace())[0]

    @property
    def _actors(self) -> range:
        """The actors that take part. Any further ones would have no shard."""
        return range(min(self.pool.size, self.sharding.shards_per_block))

    def _share(self, actor: int, block: int) -> list[str]:
        """The files of an actor's shards of a block."""
        shards = self.sharding.shards_in(block)[actor :: len(self._actors)]
        return [self.shard_uris[shard] for shard in shards]

    def _ask_all(self, state: SearchState, question: _Question[T]) -> list[T]:
        """Every actor's answer. Actors that are not at the state's version are asked twice."""

        def submit(actor: int, catch_up: Update | _Rebuild | None) -> Callable[[], T | None]:
            uris = self._share(actor, state.version.block)
            call = ActorCall(_answer_at_version, state.version, catch_up, question, uris)
            return self.pool.submit(actor, call)

        waiting = [submit(actor, state.last_update) for actor in self._actors]
        answers = [wait() for wait in waiting]
        stale = [actor for actor in self._actors if answers[actor] is None]
        if stale:
            rebuild = _Rebuild(self.problem_uri, self._snapshot(state))
            waiting = [submit(actor, rebuild) for actor in stale]
            for actor, wait in zip(stale, waiting, strict=True):
                answers[actor] = wait()
        return answers  # type: ignore[return-value]  # with a snapshot, an actor always answers

    def _snapshot(self, state: SearchState) -> Snapshot:
        alphabet = Alphabet(state.stage.n_classes)
        window_sizes = self.problem.window_sizes(state.stage)
        patterns = self.count_patterns(state.class_of_word, alphabet, window_sizes)
        return Snapshot(replace(state, last_update=None), patterns)


def _answer_at_version(
    actor: ActorCache,
    version: Version,
    catch_up: Update | _Rebuild | None,
    question: _Question[T],
    uris: list[str],
) -> T | None:
    """Bring the actor's tables to a version, and answer. None if `catch_up` is not enough."""
    if isinstance(catch_up, _Rebuild):
        problem = Problem.from_arrow(buckets.read(catch_up.problem_uri))
        actor.search = backend_for(actor.device)(problem, catch_up.snapshot, actor.device)
    elif catch_up and actor.search and actor.search.version == catch_up.before:
        actor.search.apply(catch_up)
    if not actor.search or actor.search.version != version:
        actor.search = None  # frees the old tables while the patterns are counted afresh
        return None
    return question.answer(actor.search, _shards(actor, uris))


def _count_patterns(
    actor: ActorCache,
    uris: list[str],
    class_of_word: Int32s,
    alphabet: Alphabet,
    window_sizes: list[int],
) -> PatternCounts:
    return backend_for(actor.device).count_patterns(
        _shards(actor, uris), class_of_word, alphabet, window_sizes, actor.device
    )


def _shards(actor: ActorCache, uris: list[str]) -> Iterator[ContextShard]:
    """The shards one at a time, from the actor's cache or else from their files."""
    return (actor.shard(uri, partial(_load_shard, device=actor.device)) for uri in uris)


def _load_shard(uri: str, device: str) -> tuple[ContextShard, int]:
    """A shard on the device, and its size in bytes."""
    batch = buckets.read(uri)
    return backend_for(device).upload(ContextShard.from_arrow(batch), device), batch.nbytes
