"""Passing on to the driver that a worker in another process had to compile a kernel.

Each call comes back with what was announced while it ran, and the driver announces that in turn.
"""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import TypeVar

from syntope_core import compilation
from syntope_workers.runtime.calls import ActorCache, ActorCall, Task
from syntope_workers.runtime.devices import Device
from syntope_workers.runtime.executor import Executor, Pool
from syntope_workers.runtime.memory import MemoryPlan

T = TypeVar("T")


class RelayingExecutor:
    """An `Executor` around another, whose workers' compilations are announced in the driver."""

    def __init__(self, executor: Executor) -> None:
        self._executor = executor
        self.memory = executor.memory
        self.nodes: Counter[str] = executor.nodes

    def run(self, tasks: Iterable[Task[T]], device: Device = "cpu") -> Iterator[T]:
        wrapped = (Task(_run_task, task) for task in tasks)
        return (_relay(answer) for answer in self._executor.run(wrapped, device))

    @contextmanager
    def pool(
        self, device: Device, plan: MemoryPlan | None = None, most_actors: int | None = None
    ) -> Iterator[Pool]:
        with self._executor.pool(device, plan, most_actors) as pool:
            yield _RelayingPool(pool)


@dataclass
class _RelayingPool:
    """The same around a `Pool`."""

    pool: Pool

    @property
    def size(self) -> int:
        return self.pool.size

    def grow(self, most_actors: int | None = None) -> None:
        self.pool.grow(most_actors)

    def map(self, calls: Iterable[ActorCall[T]], shards: Iterable[int] | None) -> Iterator[T]:
        wrapped = (ActorCall(_run_call, call) for call in calls)
        return (_relay(answer) for answer in self.pool.map(wrapped, shards))

    def submit(self, actor: int, call: ActorCall[T]) -> Callable[[], T]:
        wait = self.pool.submit(actor, ActorCall(_run_call, call))
        return lambda: _relay(wait())


def _run_task(task: Task[T]) -> tuple[T, list[bool]]:
    announcements: list[bool] = []
    with compilation.listening(announcements.append):
        return task.run(), announcements


def _run_call(actor: ActorCache, call: ActorCall[T]) -> tuple[T, list[bool]]:
    announcements: list[bool] = []
    with compilation.listening(announcements.append):
        return call.run(actor), announcements


def _relay(answer: tuple[T, list[bool]]) -> T:
    result, announcements = answer
    for is_kept in announcements:
        compilation.announce(is_kept)
    return result
