"""The worker's side of a recording: making a call, and returning what it took with its result."""

import pickle
import time
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, Generic, TypeVar, cast
from unittest.mock import patch

from syntope_core.corpus.vocabulary import Index
from syntope_core.io import buckets
from syntope_core.wordclasses import stored_classes
from syntope_workers.runtime.calls import ActorCache, ActorCall, Task

from . import store_requests
from .loading import Loading
from .meter import METER
from .recording import Call, Work

T = TypeVar("T")


@dataclass
class RecordedResult(Generic[T]):
    """A call's result, with its record and the preparations that it made."""

    result: T
    call: Call
    preparations: dict[str, Work]


@dataclass
class _Process:
    """What a worker's hooks have noted."""

    hooks: ExitStack = field(default_factory=ExitStack)  # which stay until the process ends
    loading: Loading = field(default_factory=Loading)
    needs: set[str] = field(default_factory=set)  # of the present call
    preparations: dict[str, Work] = field(default_factory=dict)  # likewise
    kept: set[str] = field(default_factory=set)  # the files that `_kept` has read


_PROCESS = _Process()


def run_task(task: Task[T], sent_at: float) -> RecordedResult[T]:
    return _record(task, sent_at, lambda timeline: task.run())


def run_call(actor: ActorCache, call: ActorCall[T], sent_at: float) -> RecordedResult[T]:
    return _record(call, sent_at, lambda line: call.run(cast(ActorCache, _Watched(actor, line))))


class _Timeline:
    """A call's work, cut wherever it turns to another shard."""

    def __init__(self) -> None:
        METER.take()
        self.work: dict[str | None, Work] = {}  # under None, what came before the first shard
        self._shard: str | None = None

    def turn_to(self, shard: str | None) -> None:
        work = METER.take()
        self.work[self._shard] = self.work.get(self._shard, Work()) + _of_a_worker(work)
        self._shard = shard

    def cut(self) -> Work:
        """Set the work so far on record, and return it."""
        self.turn_to(self._shard)
        return self.work[self._shard]

    def withdraw(self, work: Work) -> None:
        METER.count(work * -1)


def _of_a_worker(work: Work) -> Work:
    """A worker has nothing to wait for but the disk."""
    return replace(work, blocked=0, disk=work.disk + work.blocked)


def _record(
    call: Task[T] | ActorCall[T], sent_at: float, run: Callable[[_Timeline], T]
) -> RecordedResult[T]:
    if not _PROCESS.loading.seconds:
        # Ray may have started this process well before the call, which then did not wait for that.
        _PROCESS.loading.seconds = min(time.process_time(), time.monotonic() - sent_at)
        _add_hooks()
    _PROCESS.needs, _PROCESS.preparations = set(), {}
    timeline = _Timeline()
    result = run(timeline)
    timeline.turn_to(None)
    record = Call(
        function=_innermost_function(call),
        work=timeline.work.pop(None),
        shards=list(timeline.work.values()),
        needs=sorted(_PROCESS.needs),
        loading=_PROCESS.loading.seconds,
        sent=_pickled_size(call),
        returned=_pickled_size(result),
    )
    return RecordedResult(result, record, _PROCESS.preparations)


def _innermost_function(call: Task[Any] | ActorCall[Any]) -> str:
    """A call may only be a wrapper, with another as its first argument."""
    inner = call._args[0] if call._args else None
    if isinstance(inner, Task | ActorCall):
        return _innermost_function(inner)
    return call.function.__name__.lstrip("_")


def _pickled_size(value: object) -> int:
    """As Ray does, this leaves large arrays where they are."""
    arrays: list[pickle.PickleBuffer] = []
    rest = pickle.dumps(value, protocol=5, buffer_callback=arrays.append)
    return len(rest) + sum(memoryview(array).nbytes for array in arrays)


class _Watched:
    """Stands in for an `ActorCache`, to see a call turn to a shard, or build or use its tables."""

    _cache: ActorCache
    _timeline: _Timeline
    _before_building: Work | None

    def __init__(self, cache: ActorCache, timeline: _Timeline) -> None:
        vars(self).update(_cache=cache, _timeline=timeline, _before_building=None)

    def shard(self, uri: str, load: Callable[[str], tuple[T, int]]) -> T:
        self._timeline.turn_to(uri)
        return self._cache.shard(uri, load)

    def would_keep(self, uri: str, size: int) -> bool:
        self._timeline.turn_to(uri)
        return self._cache.would_keep(uri, size)

    def __getattr__(self, name: str) -> Any:
        if name == "search":
            _PROCESS.needs.add(repr(self._cache.search_source))
        return getattr(self._cache, name)

    def __setattr__(self, name: str, value: Any) -> None:
        """An actor frees its tables, builds others, and then notes what it built them from."""
        if name == "search" and value is None:
            vars(self)["_before_building"] = self._timeline.cut()
        elif name == "search_source" and value is not None and self._before_building:
            building = self._timeline.cut() + self._before_building * -1
            self._timeline.withdraw(building)
            _PROCESS.preparations[repr(value)] = building
            vars(self)["_before_building"] = None
        setattr(self._cache, name, value)


def _add_hooks() -> None:
    hooks = _PROCESS.hooks
    hooks.enter_context(store_requests.counting())
    hooks.enter_context(patch.object(buckets, "read_shared", _read_shared))
    for owner, name in [(Index, "load"), (stored_classes, "read")]:
        hooks.enter_context(patch.object(owner, name, partial(_kept, getattr(owner, name))))
    hooks.enter_context(_PROCESS.loading.watching())


def _kept(read: Callable[[str], T], uri: str) -> T:
    """A process reads this once, and keeps it for its later calls."""
    with METER.apart() as within:
        result = read(uri)
    if uri not in _PROCESS.kept:
        _PROCESS.kept.add(uri)
        _PROCESS.preparations[uri] = _of_a_worker(within[0])
    _PROCESS.needs.add(uri)
    return result


def _read_shared(uri: str) -> Any:
    """On S3, a process downloads such a file only once."""
    with METER.apart() as within:
        batch = buckets.read(uri)
    _PROCESS.needs.add(uri)
    _PROCESS.preparations[uri] = replace(within[0], cpu=0, blocked=0)
    METER.count(Work(cpu=within[0].cpu, blocked=within[0].blocked))
    return batch
