"""What a driver sends its calls to: the interface, and the form of it that needs no Ray.

`cluster.OnRay` is the other form. `placement` decides which of the two a job gets.
"""

from collections import Counter, deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass, field
from functools import partial
from itertools import count
from typing import Protocol, TypeVar

from syntope_workers.runtime import devices, memory
from syntope_workers.runtime.calls import ActorCache, ActorCall, Task
from syntope_workers.runtime.devices import Device
from syntope_workers.runtime.memory import MemoryPlan

T = TypeVar("T")
_CALLS_QUEUED_PER_ACTOR = 4  # so that an actor never waits for the driver


class Pool(Protocol):
    """Actors, numbered from 0, that each keep an `ActorCache` between calls."""

    size: int

    def submit(self, actor: int, call: ActorCall[T]) -> Callable[[], T]:
        """Start a call on an actor. Calling the returned function waits for the result."""


class Executor(Protocol):
    """A job's workers."""

    memory: MemoryPlan
    nodes: Counter[str]  # how many calls each node has answered

    def run(self, tasks: Iterable[Task[T]], device: Device = "cpu") -> Iterator[T]:
        """The tasks' results, in order. `tasks` is read only a little ahead of the results."""

    def pool(self, device: Device, plan: MemoryPlan | None = None) -> AbstractContextManager[Pool]:
        """Start the actors. They hold the workers' CPUs, so `run` must wait until they end."""


def results_in_order(started: Iterable[Callable[[], T]], most_at_once: int) -> Iterator[T]:
    """The results of calls that start as they are drawn from `started`."""
    waiting: deque[Callable[[], T]] = deque()
    for wait in started:
        waiting.append(wait)
        if len(waiting) >= most_at_once:
            yield waiting.popleft()()
    while waiting:
        yield waiting.popleft()()


def map_on_pool(
    pool: Pool, calls: Iterable[ActorCall[T]], shards: Iterable[int] | None = None
) -> Iterator[T]:
    """The calls' results, in order. The actors take the calls in turn.

    If `shards` gives each call's shard, all the calls about one shard go to the same actor, which
    then needs to load it only once.
    """
    numbered = zip(calls, count() if shards is None else shards, strict=False)
    started = (pool.submit(shard % pool.size, call) for call, shard in numbered)
    return results_in_order(started, _CALLS_QUEUED_PER_ACTOR * pool.size)


def call_on_pool(pool: Pool, call: ActorCall[T]) -> T:
    """The result of a single call, which the first actor makes."""
    return pool.submit(0, call)()


def new_actor_cache(wanted_device: str, plan: MemoryPlan) -> ActorCache:
    """The empty cache of an actor in this process."""
    device = devices.task_device(wanted_device)
    return ActorCache(device, memory.room_for_shards_on(device, plan))


@dataclass
class InProcess:
    """The executor of `--ray off`: it makes the same calls, one after another, in the driver."""

    memory: MemoryPlan
    nodes: Counter[str] = field(default_factory=Counter)

    def run(self, tasks: Iterable[Task[T]], device: Device = "cpu") -> Iterator[T]:
        return (task.run() for task in tasks)

    @contextmanager
    def pool(self, device: Device, plan: MemoryPlan | None = None) -> Iterator[Pool]:
        yield _PoolOfOne(new_actor_cache(device, plan or self.memory))


@dataclass
class _PoolOfOne:
    """A pool whose only actor is the driver itself. A call is made when its result is awaited."""

    cache: ActorCache
    size: int = 1

    def submit(self, actor: int, call: ActorCall[T]) -> Callable[[], T]:
        return partial(call.run, self.cache)
