"""The search on the pool: each actor works through its share of every block's shards.

A call names the version of the state that it is about. An actor that has another, because it
was restarted or a new stage has begun, says so and is sent a snapshot. No call changes anything
when it is repeated.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeVar

import numpy as np

from syntope_core import buckets
from syntope_core.arrays import Bools, Int32s
from syntope_core.search.contexts import BLOCKS, Contexts, Sharding
from syntope_core.search.keys import Alphabet
from syntope_core.search.state import (
    Changes,
    Choices,
    Moves,
    Snapshot,
    State,
    Surroundings,
    Update,
    Version,
    add_up,
    count_patterns,
)
from syntope_workers.executor import Pool, Seat

T = TypeVar("T")
ShardFiles = dict[int, str]  # by window size


@dataclass(frozen=True)
class PoolCrew:
    """The driver's side."""

    pool: Pool
    sharding: Sharding
    files: dict[int, list[str]]  # each shard's contexts, by window size

    def count(self, classes: Int32s, alphabet: Alphabet, windows: list[int]) -> Changes:
        waiting = [
            self.pool.submit(
                actor,
                _count,
                [shard for block in range(BLOCKS) for shard in self._share(actor, block, windows)],
                classes,
                alphabet,
            )
            for actor in self._actors
        ]
        return add_up([result() for result in waiting], alphabet)

    def choose(self, state: State, update: Update | None, awake: Bools) -> Choices:
        block = np.packbits(awake[state.version.block :: BLOCKS])
        return Choices.joined(self._ask(state, update, _choose, block))

    def recount(self, state: State, moves: Moves) -> Changes:
        return add_up(self._ask(state, None, _recount, moves), state.alphabet)

    @property
    def _actors(self) -> range:
        return range(min(self.pool.size, self.sharding.lanes))

    def _share(self, actor: int, block: int, windows: list[int]) -> list[ShardFiles]:
        shards = self.sharding.shards_of(block)[actor :: len(self._actors)]
        return [{n: self.files[n][shard] for n in windows} for shard in shards]

    def _ask(
        self, state: State, update: Update | None, work: Callable[..., T], *arguments: Any
    ) -> list[T]:
        windows = state.problem.windows(state.stage)

        def call(actor: int, news: Update | Snapshot | None) -> Callable[[], T | None]:
            shards = self._share(actor, state.version.block, windows)
            return self.pool.submit(actor, _at, state.version, news, work, shards, *arguments)

        answers = [result() for result in [call(actor, update) for actor in self._actors]]
        if stale := [actor for actor in self._actors if answers[actor] is None]:
            snapshot = state.snapshot()
            for actor, result in [(actor, call(actor, snapshot)) for actor in stale]:
                answers[actor] = result()
        return answers  # type: ignore[return-value]  # with a snapshot, an actor always answers


def _at(
    seat: Seat,
    version: Version,
    news: Update | Snapshot | None,
    work: Callable[..., T],
    shards: list[ShardFiles],
    *arguments: Any,
) -> T | None:
    """Do work at a version of the state. None if the news is not enough to get there."""
    if isinstance(news, Snapshot):
        seat.state = State(news)
    elif news and seat.state and seat.state.version == news.before:
        seat.state.apply(news)
    if not seat.state or seat.state.version != version:
        return None
    return work(seat, shards, *arguments)


def _choose(seat: Seat, shards: list[ShardFiles], packed: np.ndarray) -> Choices:
    """`packed` has a bit for each word of the block: whether it is awake."""
    awake, choices = np.unpackbits(packed).view(bool), []
    for shard in (_load(seat, files) for files in shards):
        chosen = awake[shard[2].words // BLOCKS]
        choices.append(seat.state.choose({n: around.only(chosen) for n, around in shard.items()}))
    return Choices.joined(choices)


def _recount(seat: Seat, shards: list[ShardFiles], moves: Moves) -> Changes:
    changes = [seat.state.recount(_load(seat, shard), moves) for shard in shards]
    return add_up(changes, seat.state.alphabet)


def _count(seat: Seat, shards: list[ShardFiles], classes: Int32s, alphabet: Alphabet) -> Changes:
    total: list[Changes] = []
    for shard in shards:
        total = [add_up([*total, count_patterns(_load(seat, shard), classes, alphabet)], alphabet)]
    return total[0]


def _load(seat: Seat, shard: ShardFiles) -> Surroundings:
    return {n: seat.shard(uri, _map) for n, uri in shard.items()}


def _map(uri: str) -> tuple[Contexts, int]:
    batch = buckets.read(uri)
    return Contexts.from_arrow(batch), batch.nbytes
