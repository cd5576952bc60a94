"""A function together with its arguments, ready to be sent to a worker.

Building a `Task` or an `ActorCall` looks like calling its function, so mypy checks the arguments
and knows the type of the result. Every call must be safe to repeat: Ray repeats the calls of a
worker that died.
"""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, Concatenate, Generic, ParamSpec, TypeVar

P = ParamSpec("P")
T = TypeVar("T")
Shared = Callable[[], T]  # gives a worker the value that went to `Pool.share`
# Begins the report of a wait, by which a job counts its retries.
WORKER_DIED = "A worker died, and another will take its place."
Result = TypeVar("Result", covariant=True)


@dataclass
class ActorCache:
    """What an actor keeps between calls. It is only a cache: a restarted actor starts empty."""

    device: str  # as torch names it
    room_for_shards: int  # in bytes
    search: Any = None  # the backend of the search that the actor takes part in
    search_source: object = None  # names what that backend was built from
    models: dict[Any, Any] = field(default_factory=dict)
    _shards: dict[str, Any] = field(default_factory=dict)
    _bytes_held: int = 0

    def on_device(self, call: "ActorCall[T]") -> T:
        """Make a call where the device is. That is here, unless this is a `Feeder`."""
        return call.run(self)

    def would_keep(self, uri: str, size: int) -> bool:
        """Whether `shard` has this file of so many bytes already, or has room for it."""
        return uri in self._shards or self._bytes_held + size <= self.room_for_shards

    def set_room(self, room_for_shards: int) -> None:
        """Change the room. If the shards that are held no longer fit, they are dropped."""
        self.room_for_shards = room_for_shards
        if self._bytes_held > room_for_shards:
            self._shards.clear()
            self._bytes_held = 0

    def shard(self, uri: str, load: Callable[[str], tuple[T, int]]) -> T:
        """A file's content. `load` gives it with its size in bytes, and it is kept if it fits.

        The first shards stay and the rest are read again each time. A sweep visits the shards in a
        circle, where evicting the oldest would always evict the one that is needed next.
        """
        if uri in self._shards:
            return self._shards[uri]
        shard, size = load(uri)
        if self.would_keep(uri, size):
            self._shards[uri] = shard
            self._bytes_held += size
        return shard


class Task(Generic[Result]):
    """A call that any worker can make, since it needs nothing from earlier calls."""

    def __init__(self, function: Callable[P, Result], *args: P.args, **kwargs: P.kwargs) -> None:
        self.function: Callable[..., Result] = function
        self._args: tuple[Any, ...] = args
        self._kwargs: dict[str, Any] = kwargs

    def run(self) -> Result:
        return self.function(*self._args, **self._kwargs)


class ActorCall(Generic[Result]):
    """A call for an actor of the pool. The function's first argument is that actor's cache."""

    def __init__(
        self,
        function: Callable[Concatenate[ActorCache, P], Result],
        *args: P.args,
        **kwargs: P.kwargs,
    ) -> None:
        self.function: Callable[..., Result] = function
        self._args: tuple[Any, ...] = args
        self._kwargs: dict[str, Any] = kwargs

    def run(self, actor: ActorCache) -> Result:
        return self.function(actor, *self._args, **self._kwargs)
