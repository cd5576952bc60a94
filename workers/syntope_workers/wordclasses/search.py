"""The exchange search on the pool: each actor works through its shards, a block at a time.

A call names the version of the state that it is about. An actor that has another version, because
it was restarted or a new stage has begun, answers None and is then sent a snapshot. No call changes
anything when it is repeated.
"""

import uuid
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from functools import partial, reduce
from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

from syntope_core.arrays import Bools, Int32s
from syntope_core.io import buckets
from syntope_core.wordclasses.search.alphabet import Alphabet
from syntope_core.wordclasses.search.backend import SearchBackend, backend_for
from syntope_core.wordclasses.search.contexts import ContextShard
from syntope_core.wordclasses.search.hash_table import ScratchTable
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
from syntope_core.wordclasses.search.sharding import N_BLOCKS
from syntope_core.wordclasses.search.tallies import PatternCounts, add_up
from syntope_workers.runtime.calls import ActorCache, ActorCall
from syntope_workers.runtime.executor import Pool
from syntope_workers.wordclasses.contexts import IndexedContexts, ShardFile, load_block

T = TypeVar("T")
# Something that the driver asks each actor about its shards of a block.
_Question = Callable[[SearchBackend, Iterator[ContextShard]], T]


def write_problem(problem: Problem, folder: str) -> str:
    """Write a problem to a file of its own for the actors, and return its URI."""
    uri = f"{folder}/problem-{uuid.uuid4().hex}.arrow"
    buckets.write(uri, [problem.to_arrow()])
    return uri


@dataclass(frozen=True)
class PooledWorkers:
    """`SearchWorkers` on a pool of actors. This object lives in the driver."""

    pool: Pool
    problem: Problem
    problem_uri: str  # from `write_problem`
    contexts: IndexedContexts
    _scratch: ScratchTable = field(default_factory=ScratchTable)

    def count_patterns(
        self, class_of_word: Int32s, alphabet: Alphabet, window_sizes: list[int]
    ) -> PatternCounts:
        waiting = []
        for actor in self._actors:
            call = ActorCall(
                _count_patterns, self._share(actor), class_of_word, alphabet, window_sizes
            )
            waiting.append(self.pool.submit(actor, call))
        # The parts are large, so the driver adds them up one at a time, in a table that it drops.
        scratch = ScratchTable()
        parts = (wait() for wait in waiting)
        return reduce(lambda total, part: add_up([total, part], alphabet, scratch), parts)

    def choose(self, state: SearchState, is_visited: Bools) -> Choices:
        question = partial(_choose, np.packbits(is_visited))
        return Choices.concatenate(self._ask_all(state, question))

    def count_changes(self, state: SearchState, moves: Moves) -> PatternCounts:
        # The actors got the last update when they chose these moves.
        parts = self._ask_all(replace(state, last_update=None), partial(_count_changes, moves))
        return add_up(parts, Alphabet(state.stage.n_classes), self._scratch)

    def trace_scores(self, state: SearchState) -> TraceScores:
        return self._ask_all(state, _trace_scores)[0]

    @property
    def _actors(self) -> range:
        """The actors that take part. Any further ones would have no shard."""
        return range(min(self.pool.size, len(self.contexts.files)))

    def _share(self, actor: int) -> list[ShardFile]:
        return self.contexts.files[actor :: len(self._actors)]

    def _ask_all(self, state: SearchState, question: _Question[T]) -> list[T]:
        """Every actor's answer. Actors that are not at the state's version are asked twice."""

        def submit(actor: int, catch_up: Update | Snapshot | None) -> Callable[[], T | None]:
            files = self._share(actor)
            call = ActorCall(
                _answer_at_version, self.problem_uri, state.version, catch_up, question, files
            )
            return self.pool.submit(actor, call)

        waiting = [submit(actor, state.last_update) for actor in self._actors]
        answers = [wait() for wait in waiting]
        stale = [actor for actor in self._actors if answers[actor] is None]
        if stale:
            snapshot = self._snapshot(state)
            waiting = [submit(actor, snapshot) for actor in stale]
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
    problem_uri: str,
    version: Version,
    catch_up: Update | Snapshot | None,
    question: _Question[T],
    files: list[ShardFile],
) -> T | None:
    """Bring the actor's tables to a version, and answer. None if `catch_up` is not enough."""

    def is_at(wanted: Version) -> bool:
        return actor.search_source == problem_uri and actor.search.version == wanted

    if isinstance(catch_up, Snapshot):
        problem = Problem.from_arrow(buckets.read_shared(problem_uri))
        actor.search = backend_for(actor.device)(problem, catch_up, actor.device)
        actor.search_source = problem_uri
    elif catch_up and is_at(catch_up.before):
        actor.search.apply(catch_up)
    if not is_at(version):
        # This frees the old tables while the patterns are counted afresh.
        actor.search = actor.search_source = None
        return None
    return question(actor.search, (load_block(actor, file, version.block) for file in files))


def _choose(
    visited_bits: NDArray[np.uint8], backend: SearchBackend, shards: Iterator[ContextShard]
) -> Choices:
    """The best class of each word that is visited. There is a bit for each word of the block."""
    is_visited = np.unpackbits(visited_bits).view(bool)
    visited = (shard[is_visited[shard.words // N_BLOCKS]] for shard in shards)
    return Choices.concatenate([backend.choose(shard) for shard in visited])


def _count_changes(
    moves: Moves, backend: SearchBackend, shards: Iterator[ContextShard]
) -> PatternCounts:
    return backend.count_changes(shards, moves)


def _trace_scores(backend: SearchBackend, shards: Iterator[ContextShard]) -> TraceScores:
    return backend.trace_scores()


def _count_patterns(
    actor: ActorCache,
    files: list[ShardFile],
    class_of_word: Int32s,
    alphabet: Alphabet,
    window_sizes: list[int],
) -> PatternCounts:
    shards = (load_block(actor, file, block) for file in files for block in range(N_BLOCKS))
    return backend_for(actor.device).count_patterns(
        shards, class_of_word, alphabet, window_sizes, actor.device
    )
