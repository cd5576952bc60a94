"""What a driver tells its user: the steps that it goes through, and its warnings."""

import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import TypeVar

from syntope_jobs.runs.progress import Advance, Progress, reporting_each

T = TypeVar("T")


class Report:
    """Shows progress as it happens, and keeps the warnings and timings for the run's manifest."""

    def __init__(self, progress: Progress) -> None:
        self.progress = progress
        self.warnings: list[str] = []
        self.timings: dict[str, float] = {}  # seconds, by step

    def say(self, message: str) -> None:
        """A line for the terminal and the log, which the manifest does not keep."""
        self.progress.say(message)

    def warn(self, *messages: str) -> None:
        """Each message is shown and kept only once, however often it is given."""
        for message in messages:
            if message not in self.warnings:
                self.warnings.append(message)
                self.progress.warn(message)

    @contextmanager
    def step(self, label: str, total: float, unit: str) -> Iterator[Advance]:
        """A step of about `total` units of work. Call what it yields with each amount done."""
        with self.timed(label), self.progress.step(label, total, unit) as advance:
            yield advance

    def collect(self, label: str, results: Iterable[T], total: int) -> list[T]:
        """Wait for the results of `total` calls, and show that as one step."""
        with self.step(label, total, "shards") as advance:
            return list(reporting_each(results, advance))

    @contextmanager
    def timed(self, label: str) -> Iterator[None]:
        began = time.perf_counter()
        yield
        self.timings[label] = round(self.timings.get(label, 0) + time.perf_counter() - began, 3)
