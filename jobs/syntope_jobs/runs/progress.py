"""How a job tells its user what it is doing."""

import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from datetime import timedelta
from typing import TypeVar

T = TypeVar("T")
Advance = Callable[[float], None]  # reports that so many more units of a step are done
_LOG_EVERY = 30  # seconds between a log's lines about one step


def reporting_each(results: Iterable[T], advance: Advance) -> Iterator[T]:
    """Pass the results on, and report each as one unit of work."""
    for result in results:
        advance(1)
        yield result


class Progress:
    """The receiver of a job's messages and progress. This base class shows nothing.

    `Lines` writes text, `Journal` writes to the store, and the command line's subclass draws bars.
    """

    def say(self, message: str) -> None:
        pass

    def warn(self, message: str) -> None:
        pass

    @contextmanager
    def step(self, label: str, total: float, unit: str) -> Iterator[Advance]:
        """A step of about `total` units of work. Yields the function that reports progress."""
        yield lambda done: None


def rate(speed: float, unit: str) -> str:
    """A speed in units a second, as it is shown. Bytes are shown as MB."""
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
        """Write a line now and then with the time left, and one when the step is done."""
        began = time.monotonic()
        done = 0.0
        next_line_at = began + _LOG_EVERY

        def advance(more: float) -> None:
            nonlocal done, next_line_at
            done += more
            now = time.monotonic()
            if now >= next_line_at and 0 < done < total:
                next_line_at = now + _LOG_EVERY
                speed = done / (now - began)
                time_left = timedelta(seconds=round((total - done) / speed))
                self.say(f"{label}: {done / total:.0%}, {rate(speed, unit)}, {time_left} left")

        yield advance
        seconds = time.monotonic() - began
        self.say(f"{label}: done in {seconds:.1f} s, {rate(done / max(seconds, 1e-3), unit)}")
