"""How --memory is shared out among the processes of a job.

The allowances are what `benchmarks/scale.py` and `benchmarks/novels.py` measured, rounded up.
"""

import math
import sys
from dataclasses import dataclass
from typing import Self

from syntope_core.errors import InputError

MB = 1 << 20
WORKER, RAY_AND_DRIVER, OBJECT_STORE = 600 * MB, 800 * MB, 200 * MB
SMALLEST_WITH_RAY = RAY_AND_DRIVER + WORKER
DEFAULT_BUDGET = 1024 * MB
# The allowances hold so many words, and so many bytes of class tables, with no more room.
_WORDS_INCLUDED, _TABLES_INCLUDED = 250_000, 100 * MB
_BYTES_A_WORD = 350  # in the driver, at its peak


def _for_words(memory: int) -> int:
    return max(memory - SMALLEST_WITH_RAY, 0) // 3


def _written(size: float) -> str:
    """As --memory reads it, where MB is a million bytes."""
    return f"{math.ceil(size / 1e6)} MB"


def most_words(memory: int | None) -> int:
    """The largest vocabulary. It goes by --memory alone, so no other option changes the counts."""
    return sys.maxsize if memory is None else _WORDS_INCLUDED + _for_words(memory) // _BYTES_A_WORD


@dataclass(frozen=True)
class Shares:
    workers: int | None  # None for one on each of a cluster's CPUs
    budget: int  # bytes of shards that each actor may keep
    is_bounded: bool = False

    @classmethod
    def of(cls, memory: int | None, workers: int | None, with_ray: bool) -> Self:
        if memory is None:
            return cls(workers, DEFAULT_BUDGET)
        left = memory - RAY_AND_DRIVER * with_ray - _for_words(memory)
        if left < WORKER:
            raise InputError(
                f"--memory is too small: this job needs {_written(memory - left + WORKER)}"
                + f", or {_written(WORKER)} with --ray off" * with_ray
            )
        # On a cluster all workers may land on one machine, so the same bound applies.
        workers = min(workers or sys.maxsize, left // WORKER)
        return cls(workers, left // workers - WORKER, is_bounded=True)

    def less(self, once: int, actor: int, what: str, remedy: str) -> Self:
        """For a pool, when the job holds more once, and more in each actor: fewer if need be."""
        if not self.is_bounded or not self.workers:
            return self
        left = self.workers * (WORKER + self.budget) - max(once - _TABLES_INCLUDED, 0)
        each = WORKER + max(actor - _TABLES_INCLUDED, 0)
        if left < each:
            more = _written(1.5 * (each - left))  # a third of it will be kept for words
            raise InputError(f"{what} need more --memory: add {more}, or {remedy}")
        workers = min(self.workers, left // each)
        return type(self)(workers, left // workers - each, is_bounded=True)
