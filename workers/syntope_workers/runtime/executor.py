"""What a driver sends its calls to: the interface, and the form of it that needs no Ray.

`cluster.OnRay` is the other form. `placement` decides which of the two a job gets.
"""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass, field
from functools import partial
from typing import Protocol, TypeVar

from syntope_workers.runtime import devices, memory
from syntope_workers.runtime.calls import ActorCache, ActorCall, Shared, Task
from syntope_workers.runtime.devices import Device
from syntope_workers.runtime.memory import MemoryPlan

T = TypeVar("T")


class Pool(Protocol):
    """Actors, numbered from 0, that each keep an `ActorCache` between calls."""

    @property
    def size(self) -> int:
        """How many actors there are. It rises only within `grow` and `map`, and never falls."""

    @property
    def is_on_gpus(self) -> bool:
        """Whether each actor was given a GPU."""

    def grow(self, most_actors: int | None = None) -> None:
        """Take up CPUs that have come free or have joined, without waiting for them.

        `most_actors` raises the pool's bound. A new actor counts in `size` from the first `grow`
        that finds it ready.
        """

    def submit(self, actor: int, call: ActorCall[T]) -> Callable[[], T]:
        """Start a call on an actor. Calling the returned function waits for the result."""

    def map(
        self, calls: Iterable[ActorCall[T]], shards: Iterable[int] | None = None
    ) -> Iterator[T]:
        """The calls' results, in order. Each goes to an actor that is free, and the pool may grow.

        If `shards` gives each call's shard, the call goes to actor `shard % size` instead, which
        then needs to load that shard only once.
        """

    def feed(self, calls: Iterable[ActorCall[T]]) -> Iterator[T]:
        """As `map`, for calls that use the device only through `ActorCache.on_device`.

        If the actors have GPUs, the rest of each call runs on one of the cluster's CPUs. Several
        of those then prepare work for each GPU, and finish it, while the GPU runs.
        """

    def share(self, value: T) -> Shared[T]:
        """An argument for many calls that is sent to each machine once, and not with every call."""


class Executor(Protocol):
    """A job's workers."""

    memory: MemoryPlan
    nodes: Counter[str]  # how many calls each node has answered
    is_on_one_machine: bool  # the driver's, so that every worker sees its temporary folder

    def run(self, tasks: Iterable[Task[T]], device: Device = "cpu") -> Iterator[T]:
        """The tasks' results, in order. `tasks` is read as workers come free.

        While a pool is open, its actors run the tasks.
        """

    def pool(
        self, device: Device, plan: MemoryPlan | None = None, most_actors: int | None = None
    ) -> AbstractContextManager[Pool]:
        """Open a pool of at least one actor, and at most as many as the plan allows.

        It starts with `most_actors`, as far as CPUs are free. Without that bound it starts with a
        few, and `map` adds as many as it has calls for. Opening a pool within another replaces it.
        A pool that lasts asks an autoscaler for the nodes that it could use.
        """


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
    is_on_one_machine: bool = True

    def run(self, tasks: Iterable[Task[T]], device: Device = "cpu") -> Iterator[T]:
        return (task.run() for task in tasks)

    @contextmanager
    def pool(
        self, device: Device, plan: MemoryPlan | None = None, most_actors: int | None = None
    ) -> Iterator[Pool]:
        yield _PoolOfOne(new_actor_cache(device, plan or self.memory))


@dataclass
class _PoolOfOne:
    """A pool whose only actor is the driver itself. A call is made when its result is awaited."""

    cache: ActorCache
    size: int = 1

    @property
    def is_on_gpus(self) -> bool:
        return self.cache.device != "cpu"

    def grow(self, most_actors: int | None = None) -> None:
        pass

    def submit(self, actor: int, call: ActorCall[T]) -> Callable[[], T]:
        return partial(call.run, self.cache)

    def map(
        self, calls: Iterable[ActorCall[T]], shards: Iterable[int] | None = None
    ) -> Iterator[T]:
        return (call.run(self.cache) for call in calls)

    def feed(self, calls: Iterable[ActorCall[T]]) -> Iterator[T]:
        return self.map(calls)

    def share(self, value: T) -> Shared[T]:
        return lambda: value
