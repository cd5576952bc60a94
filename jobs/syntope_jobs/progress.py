"""How a job tells its user what it is doing."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import TypeVar

T = TypeVar("T")
Advance = Callable[[float], None]


def ticking(results: Iterable[T], advance: Advance) -> Iterator[T]:
    for result in results:
        advance(1)
        yield result


class Progress:
    """Says nothing. The command line's subclass draws bars."""

    def say(self, message: str) -> None:
        pass

    def warn(self, message: str) -> None:
        pass

    @contextmanager
    def step(self, label: str, total: float, unit: str) -> Iterator[Advance]:
        """A step of about `total` units of work. What it yields reports so many more as done."""
        yield lambda done: None
