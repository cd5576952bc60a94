"""A recording: what a driver did, in order, and what each of its calls took.

It holds the work and what each part waited for, but no clock times, so it suits any number of
workers. Times are in seconds, and sizes in bytes.
"""

from dataclasses import dataclass, field, fields
from pathlib import Path
from typing import Literal, Self

from pydantic import TypeAdapter


@dataclass(frozen=True)
class Work:
    """What one stretch of one process took. Time spent waiting for a free core is left out."""

    cpu: float = 0
    blocked: float = 0  # the driver's waits for anything but calls, as for Ray to start
    disk: float = 0  # what only a local store takes: deleting files, and a worker's waits
    requests: float = 0  # that a store on S3 would have got
    round_trips: float = 0  # fewer than the requests, if some of those go side by side
    store_bytes: float = 0

    def __add__(self, other: "Work") -> "Work":
        return Work(*(getattr(self, name) + getattr(other, name) for name in _AMOUNTS))

    def __mul__(self, factor: float) -> "Work":
        return Work(*(getattr(self, name) * factor for name in _AMOUNTS))


_AMOUNTS = [amount.name for amount in fields(Work)]


@dataclass
class Call:
    """One task or actor call."""

    function: str
    work: Work  # apart from what follows
    shards: list[Work] = field(default_factory=list)  # on each shard from the actor's cache
    # What a worker does once, however many of its calls need it, such as building tables. The
    # names are keys of `Recording.preparations`.
    needs: list[str] = field(default_factory=list)
    loading: float = 0  # that its process had spent by its end on starting and on loading code
    sent: int = 0
    returned: int = 0


@dataclass
class DriverWork:
    """The driver works by itself. Calls that it has sent go on meanwhile."""

    step: str
    work: Work
    adding_up: float = 0  # further time, on the answers of the last round
    kind: Literal["work"] = "work"


@dataclass
class Result:
    """The driver waits for one result of a batch."""

    step: str
    batch: int
    number: int
    kind: Literal["result"] = "result"


@dataclass
class RoundEvent:
    """The driver sends a round's calls, or waits for all their answers."""

    step: str
    round: int
    kind: Literal["send", "await"]


@dataclass
class PoolEvent:
    """The driver opens a pool, lets it grow, or closes it."""

    kind: Literal["open", "grow", "close"]
    most_actors: int | None = None
    seconds: float = 0  # that opening took


Event = DriverWork | Result | RoundEvent | PoolEvent


@dataclass
class Batch:
    """Calls that do not depend on each other. The driver makes them as workers come free."""

    calls: list[Call] = field(default_factory=list)
    making: list[list[Event]] = field(default_factory=list)  # what the driver did to make each
    shards: list[int] | None = None  # if each call is bound to the actor that holds its shard
    opening: float = 0  # until the actors were ready
    is_for_s3_only: bool = False


@dataclass
class Round:
    """A question to every actor about its share of the shards, or to the first actor alone."""

    calls: list[Call] = field(default_factory=list)  # by actor
    is_for_all: bool = True


@dataclass(frozen=True)
class RayCosts:
    """What Ray adds to one actor call."""

    driver: float = 0  # of the driver's own time
    worker: float = 0  # the rest of the way there and back
    driver_per_byte: float = 0  # sent or returned
    worker_per_byte: float = 0


@dataclass
class Recording:
    """One run of a command."""

    command: list[str] = field(default_factory=list)
    workers: int = 1
    seconds: float = 0  # as measured
    cpu_while_waiting: float = 0  # the driver's, on Ray's calls and in its other threads
    events: list[Event] = field(default_factory=list)
    batches: list[Batch] = field(default_factory=list)
    rounds: list[Round] = field(default_factory=list)
    preparations: dict[str, Work] = field(default_factory=dict)

    def save(self, path: Path) -> None:
        path.write_bytes(TypeAdapter(Recording).dump_json(self))

    @classmethod
    def load(cls, path: Path) -> Self:
        return TypeAdapter(cls).validate_json(path.read_bytes())
