"""The search on the pool: each actor works through its share of every block's shards.

A call names the version of the state that it is about. An actor that has another, because it
was restarted or a new stage has begun, says so and is sent a snapshot. No call changes anything
when it is repeated.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property, partial, reduce
from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np

from syntope_core.arrays import Bools, Int32s
from syntope_core.io import buckets
from syntope_core.wordclasses.search.contexts import Shard
from syntope_core.wordclasses.search.cpu.backend import State, count_patterns
from syntope_core.wordclasses.search.hash_table import Scratch
from syntope_core.wordclasses.search.indexing import BLOCKS, Sharding
from syntope_core.wordclasses.search.keys import Alphabet
from syntope_core.wordclasses.search.problem import (
    Changes,
    Choices,
    Moves,
    Place,
    Problem,
    Snapshot,
    Turn,
    Update,
    Version,
    add_up,
)
from syntope_workers.runtime.calls import ActorCache, ActorCall
from syntope_workers.runtime.executor import Pool

if TYPE_CHECKING:
    from syntope_core.wordclasses.search.torch.backend import DeviceState

T = TypeVar("T")


@dataclass(frozen=True)
class PoolCrew:
    """The driver's side."""

    pool: Pool
    problem_uri: str  # a file, which the driver and the actors all map
    sharding: Sharding
    files: list[str]  # of each shard
    _scratch: Scratch = field(default_factory=Scratch)

    @cached_property
    def problem(self) -> Problem:
        return Problem.from_arrow(buckets.read(self.problem_uri))

    def count(self, classes: Int32s, alphabet: Alphabet, windows: list[int]) -> Changes:
        shares = [[uri for b in range(BLOCKS) for uri in self._share(a, b)] for a in self._actors]
        waiting = [
            self.pool.submit(actor, ActorCall(_count, uris, classes, alphabet, windows))
            for actor, uris in enumerate(shares)
        ]
        parts, scratch = (result() for result in waiting), Scratch()
        return reduce(lambda total, part: add_up([total, part], alphabet, scratch), parts)

    def choose(self, turn: Turn, awake: Bools) -> Choices:
        return Choices.joined(self._ask(turn, _choose, np.packbits(awake)))

    def recount(self, turn: Turn, moves: Moves) -> Changes:
        parts = self._ask(replace(turn, update=None), _recount, moves)
        return add_up(parts, Alphabet(turn.stage.classes), self._scratch)

    def place(self, turn: Turn) -> Place:
        return self._ask(turn, _place)[0]

    @property
    def _actors(self) -> range:
        return range(min(self.pool.size, self.sharding.lanes))

    def _share(self, actor: int, block: int) -> list[str]:
        return [self.files[s] for s in self.sharding.shards_of(block)[actor :: len(self._actors)]]

    def _ask(self, turn: Turn, work: Callable[..., T], *arguments: Any) -> list[T]:
        def call(actor: int, news: Update | tuple[str, Snapshot] | None) -> Callable[[], T | None]:
            uris = self._share(actor, turn.version.block)
            return self.pool.submit(
                actor, ActorCall(_at, turn.version, news, work, uris, *arguments)
            )

        answers = [result() for result in [call(actor, turn.update) for actor in self._actors]]
        if stale := [actor for actor in self._actors if answers[actor] is None]:
            windows = self.problem.windows(turn.stage)
            patterns = self.count(turn.classes, Alphabet(turn.stage.classes), windows)
            news = self.problem_uri, Snapshot(replace(turn, update=None), patterns)
            for actor, result in [(actor, call(actor, news)) for actor in stale]:
                answers[actor] = result()
        return answers  # type: ignore[return-value]  # with a snapshot, an actor always answers


def _at(
    actor: ActorCache,
    version: Version,
    news: Update | tuple[str, Snapshot] | None,
    work: Callable[..., T],
    uris: list[str],
    *arguments: Any,
) -> T | None:
    """Do work at a version of the state. None if the news is not enough to get there."""
    if isinstance(news, tuple):
        actor.search = _state(Problem.from_arrow(buckets.read(news[0])), news[1], actor.device)
    elif news and actor.search and actor.search.version == news.before:
        actor.search.apply(news)
    if not actor.search or actor.search.version != version:
        actor.search = None  # while the driver has the tables counted afresh
        return None
    return work(actor.search, _shards(actor, uris), *arguments)


def _state(problem: Problem, snapshot: Snapshot, device: str) -> "State | DeviceState":
    if device == "cpu":
        return State(problem, snapshot)
    from syntope_core.wordclasses.search.torch.backend import DeviceState

    return DeviceState(problem, snapshot, device)


def _choose(state: State, shards: Iterator[Shard], packed: np.ndarray) -> Choices:
    """`packed` has a bit for each word of the block: whether it is awake."""
    awake = np.unpackbits(packed).view(bool)
    return Choices.joined([state.choose(shard[awake[shard.words // BLOCKS]]) for shard in shards])


def _recount(state: State, shards: Iterator[Shard], moves: Moves) -> Changes:
    return state.recount(shards, moves)


def _place(state: State, shards: Iterator[Shard]) -> Place:
    return state.place()


def _count(
    actor: ActorCache, uris: list[str], classes: Int32s, alphabet: Alphabet, windows: list[int]
) -> Changes:
    if actor.device == "cpu":
        return count_patterns(_shards(actor, uris), classes, alphabet, windows)
    from syntope_core.wordclasses.search.torch import backend as state

    return state.count_patterns(_shards(actor, uris), classes, alphabet, windows, actor.device)


def _shards(actor: ActorCache, uris: list[str]) -> Iterator[Shard]:
    return (actor.shard(uri, partial(_load, device=actor.device)) for uri in uris)


def _load(uri: str, device: str) -> tuple[Shard, int]:
    batch = buckets.read(uri)
    shard = Shard.from_arrow(batch)
    if device != "cpu":
        from syntope_core.wordclasses.search.torch.backend import upload

        shard = upload(shard, device)
    return shard, batch.nbytes
