"""How a job tells its user what it is doing."""

import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from datetime import timedelta
from typing import TypeVar

T = TypeVar("T")
Advance = Callable[[float], None]
_LOG_EVERY = 30  # seconds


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


def rate(speed: float, unit: str) -> str:
    return f"{speed / 1e6:,.1f} MB/s" if unit == "bytes" else f"{speed:,.1f} {unit}/s"


class Lines(Progress):
    """Progress as plain lines, for a log."""

    def __init__(self, write: Callable[[str], None]) -> None:
        self._write = write

    def say(self, message: str) -> None:
        self._write(message)

    def warn(self, message: str) -> None:
        self._write(f"warning: {message}")

    @contextmanager
    def step(self, label: str, total: float, unit: str) -> Iterator[Advance]:
        began, done = time.monotonic(), 0.0
        due = began + _LOG_EVERY

        def advance(more: float) -> None:
            nonlocal done, due
            done, now = done + more, time.monotonic()
            if now >= due and 0 < done < total:
                speed, due = done / (now - began), now + _LOG_EVERY
                left = timedelta(seconds=round((total - done) / speed))
                self.say(f"{label}: {done / total:.0%}, {rate(speed, unit)}, {left} left")

        yield advance
        seconds = time.monotonic() - began
        self.say(f"{label}: done in {seconds:.1f} s, {rate(done / max(seconds, 1e-3), unit)}")
