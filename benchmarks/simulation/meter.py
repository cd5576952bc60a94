"""Measuring the work of this process's main thread, a stretch at a time."""

import os
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

from .recording import Work

_SCHEDULER_STATISTICS = os.open("/proc/self/schedstat", os.O_RDONLY)


def unhindered_time() -> float:
    """A clock that stands still while the main thread waits for a free core."""
    nanoseconds_in_queue = int(os.pread(_SCHEDULER_STATISTICS, 64, 0).split()[1])
    return time.monotonic() - nanoseconds_in_queue / 1e9


def is_main_thread() -> bool:
    return threading.current_thread() is threading.main_thread()


@dataclass
class Meter:
    """Cuts the process's time into stretches, and counts each stretch's requests."""

    # The first stretch began with the process, which has hardly waited for anything since.
    _cpu_at_start: float = 0
    _time_at_start: float = field(default_factory=lambda: unhindered_time() - time.process_time())
    _counted: Work = field(default_factory=Work)

    def count(self, work: Work) -> None:
        self._counted += work

    def take(self) -> Work:
        """End the stretch, and return its work."""
        cpu, now = time.process_time(), unhindered_time()
        elapsed = max(now - self._time_at_start, 0)
        busy = min(cpu - self._cpu_at_start, elapsed)  # other threads may have used another core
        work = self._counted + Work(cpu=busy, blocked=elapsed - busy)
        self._cpu_at_start, self._time_at_start, self._counted = cpu, now, Work()
        return work

    @contextmanager
    def apart(self) -> Iterator[list[Work]]:
        """Keep a block's work out of the stretch. It is put into the list when the block ends."""
        before = self.take()
        within: list[Work] = []
        try:
            yield within
        finally:
            within.append(self.take())
            self.count(before)


METER = Meter()
