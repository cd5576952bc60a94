"""Where shard functions run. This module is the interface, and its in-process form."""

import os
import shutil
from collections import Counter, deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass, field
from functools import partial
from typing import Any, Literal, Protocol, TypeVar

from syntope_core.errors import InputError
from syntope_workers.runtime.memory import Shares

T = TypeVar("T")
Device = Literal["auto", "cpu", "cuda"]
Calls = Iterable[tuple[Any, ...]]


@dataclass
class Seat:
    """What an actor keeps between calls. It is only a cache: a restarted actor starts empty."""

    device: str  # as torch names it
    budget: int  # the most bytes of shards to keep
    state: Any = None  # of a search
    models: dict[Any, Any] = field(default_factory=dict)
    _shards: dict[str, Any] = field(default_factory=dict)
    _held: int = 0

    def __post_init__(self) -> None:
        if self.device == "cuda":  # shards are then kept there, and not in the machine's memory
            import torch

            self.budget = torch.cuda.mem_get_info()[0] // 2

    def shard(self, uri: str, load: Callable[[str], tuple[T, int]]) -> T:
        """What `load` makes of a file, kept if its size in bytes still fits.

        The first shards stay and the rest are streamed. A sweep visits shards in a circle, where
        evicting the oldest would always evict the one that is needed next.
        """
        if uri in self._shards:
            return self._shards[uri]
        shard, size = load(uri)
        if self._held + size <= self.budget:
            self._shards[uri] = shard
            self._held += size
        return shard


class Pool(Protocol):
    """Actors that each have a Seat."""

    size: int

    def submit(self, actor: int, function: Callable[..., T], *arguments: Any) -> Callable[[], T]:
        """Start `function(seat, *arguments)`. Calling what this returns waits for the result."""


class Executor(Protocol):
    shares: Shares
    nodes: Counter[str]  # how many calls each node has answered

    def map(self, function: Callable[..., T], calls: Calls, device: Device = "cpu") -> Iterator[T]:
        """The results in order. `calls` is read only a little ahead of them."""

    def pool(self, device: Device, shares: Shares | None = None) -> AbstractContextManager[Pool]:
        """The actors hold the workers' CPUs, so `map` must wait until the pool is closed."""


def in_order(started: Iterable[Callable[[], T]], most: int) -> Iterator[T]:
    """The results of calls that start as they are drawn, with at most so many in flight."""
    waiting: deque[Callable[[], T]] = deque()
    for call in started:
        waiting.append(call)
        if len(waiting) >= most:
            yield waiting.popleft()()
    while waiting:
        yield waiting.popleft()()


def deal(
    pool: Pool, function: Callable[..., T], calls: Iterable[tuple[int, tuple[Any, ...]]]
) -> Iterator[T]:
    """Run (shard, arguments) calls on a pool. A shard's calls all go to one actor."""
    started = (pool.submit(shard % pool.size, function, *arguments) for shard, arguments in calls)
    return in_order(started, 4 * pool.size)


def local_gpus() -> int:
    """The GPUs that torch can use here. Without an NVIDIA driver, torch is not even imported."""
    if not (os.path.exists("/dev/nvidiactl") or shutil.which("nvidia-smi")):
        return 0
    import torch

    return torch.cuda.device_count()


def task_device(device: str) -> str:
    """Ray's GPUs are only numbers, so torch has the last word. Ray hides those of other tasks."""
    return "cuda" if device != "cpu" and local_gpus() else "cpu"


def require_local_gpu(device: Device) -> None:
    if device == "cuda" and not local_gpus():
        raise InputError("--device cuda: torch finds no GPU on this machine; use --device cpu")


@dataclass
class InProcess:
    """The same shard functions, called one after another, without Ray."""

    shares: Shares
    nodes: Counter[str] = field(default_factory=Counter)

    def map(self, function: Callable[..., T], calls: Calls, device: Device = "cpu") -> Iterator[T]:
        return (function(*arguments) for arguments in calls)

    @contextmanager
    def pool(self, device: Device, shares: Shares | None = None) -> Iterator[Pool]:
        yield _OneSeat(Seat(task_device(device), (shares or self.shares).budget))


@dataclass
class _OneSeat:
    seat: Seat
    size: int = 1

    def submit(self, actor: int, function: Callable[..., T], *arguments: Any) -> Callable[[], T]:
        return partial(function, self.seat, *arguments)
