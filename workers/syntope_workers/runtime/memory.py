"""The memory plan: how --memory is shared out among a job's processes, and what each step needs.

Every estimate that depends on --memory is in this module. The plan is kept by choosing the number
of workers, the size of the vocabulary and how much an actor caches; the system does not enforce it.
The allowances are what `benchmarks/scale.py` and `benchmarks/novels.py` measured, rounded up.

    --memory = Ray and the driver + the vocabulary + workers × (a worker + its room for shards)
"""

import math
import sys
from dataclasses import dataclass
from typing import Self

from syntope_core.errors import InputError

MB = 1 << 20
WORKER = 600 * MB
RAY_AND_DRIVER = 800 * MB
OBJECT_STORE = 200 * MB
SMALLEST_WITH_RAY = RAY_AND_DRIVER + WORKER
DEFAULT_ROOM_FOR_SHARDS = 1024 * MB  # of each actor, without --memory

# The allowances above already hold so many words, and so many bytes of a search's tables.
_WORDS_INCLUDED = 250_000
_TABLES_INCLUDED = 100 * MB
_DRIVER_PER_WORD = 350  # bytes, at the driver's peak


@dataclass(frozen=True)
class MemoryPlan:
    """How many workers a job may have, and how much each of its actors may cache."""

    workers: int | None  # None for one on each of a cluster's CPUs
    room_for_shards: int  # in bytes, for each actor
    is_bounded: bool = False  # whether the user gave --memory

    @classmethod
    def for_job(cls, memory: int | None, workers: int | None, with_ray: bool) -> Self:
        """As many of the workers as fit in `memory` bytes, with the rest shared among them."""
        if memory is None:
            return cls(workers, DEFAULT_ROOM_FOR_SHARDS)
        for_workers = memory - _for_vocabulary(memory) - (RAY_AND_DRIVER if with_ray else 0)
        if for_workers < WORKER:
            needed = _in_megabytes(memory - for_workers + WORKER)
            without_ray = f", or {_in_megabytes(WORKER)} with --ray off" if with_ray else ""
            raise InputError(f"--memory is too small: this job needs {needed}{without_ray}")
        # On a cluster all workers may land on one machine, so the same bound applies.
        workers = min(workers or sys.maxsize, for_workers // WORKER)
        return cls(workers, for_workers // workers - WORKER, is_bounded=True)

    def reserve(self, once: int, per_actor: int, what: str, remedy: str) -> Self:
        """The plan for a pool after setting some bytes aside, with fewer actors if need be.

        If not even one actor fits, the error says `what` needs the memory, and offers the `remedy`.
        """
        if not self.is_bounded or not self.workers:
            return self
        available = self.workers * (WORKER + self.room_for_shards) - max(once - _TABLES_INCLUDED, 0)
        each = WORKER + max(per_actor - _TABLES_INCLUDED, 0)
        if available < each:
            more = _in_megabytes(1.5 * (each - available))  # a third will go to the vocabulary
            raise InputError(f"{what} need more --memory: add {more}, or {remedy}")
        workers = min(self.workers, available // each)
        return type(self)(workers, available // workers - each, is_bounded=True)

    def require(self, per_actor: int, what: str) -> None:
        """Refuse something that an actor cannot cut any smaller, and has no room for."""
        if self.is_bounded and per_actor > self.room_for_shards:
            more = _in_megabytes(per_actor - self.room_for_shards)
            raise InputError(
                f"{what} needs {more} more for each worker; raise --memory, or lower --workers"
            )


def _in_megabytes(size: float) -> str:
    """Rounded up, and written as --memory reads it, where MB is a million bytes."""
    return f"{math.ceil(size / 1e6)} MB"


def room_for_shards_on(device: str, plan: MemoryPlan) -> int:
    """An actor with a GPU keeps its shards there, in half of that GPU's free memory."""
    if device != "cuda":
        return plan.room_for_shards
    import torch

    return torch.cuda.mem_get_info()[0] // 2


# The vocabulary


def _for_vocabulary(memory: int) -> int:
    """The vocabulary gets a third of the memory beyond the least that a job needs."""
    return max(memory - SMALLEST_WITH_RAY, 0) // 3


def most_words(memory: int | None) -> int:
    """The largest vocabulary. It goes by --memory alone, so no other option changes the counts."""
    if memory is None:
        return sys.maxsize
    return _WORDS_INCLUDED + _for_vocabulary(memory) // _DRIVER_PER_WORD


# The search for word classes

# In bytes. An actor has tables of patterns and of bags, the old ones while they grow, and a
# snapshot. The driver has two actors' counts and their sum, and the pairs that it merges by.
_ACTOR_PER_PATTERN = 160
_DRIVER_PER_PATTERN = 128
_ACTOR_PER_PAIR = 16
_DRIVER_PER_PAIR = 40
_ACTOR_PER_WORD = 80
_ACTOR_PER_SPELLING_COUNT = 8
_PER_CONTEXT = 36  # while its shard is gathered, which is when a shard takes the most
_TORCH = 250_000_000
_PER_WORD_VECTOR_NUMBER = 20


@dataclass(frozen=True)
class SearchSize:
    """The numbers that decide how much memory a search needs, beyond contexts that it can drop."""

    n_classes: int  # at the end
    n_symbols: int  # the most classes of any stage, with the special symbols
    n_patterns: int  # at most
    n_words: int
    n_spelling_values: int
    largest_context: float  # how many distinct windows hold the most frequent word
    n_vector_numbers: int  # words × dimensions with --vectors, and else 0


def plan_search(plan: MemoryPlan, size: SearchSize) -> MemoryPlan:
    """What is left for the actors' contexts, beside all else that a search could hold."""
    pairs = size.n_symbols**2
    once = (
        _DRIVER_PER_PATTERN * size.n_patterns
        + _DRIVER_PER_PAIR * pairs
        + round(_PER_CONTEXT * size.largest_context)
    )
    per_actor = (
        _ACTOR_PER_PATTERN * size.n_patterns
        + _ACTOR_PER_PAIR * pairs
        + _ACTOR_PER_WORD * size.n_words
        + _ACTOR_PER_SPELLING_COUNT * size.n_symbols * size.n_spelling_values
    )
    tables = f"the tables of {size.n_classes:,} classes"
    if not size.n_vector_numbers:
        return plan.reserve(once, per_actor, tables, "use fewer classes or a shorter --unit")
    per_actor += _TORCH + _PER_WORD_VECTOR_NUMBER * size.n_vector_numbers
    return plan.reserve(once, per_actor, f"the word vectors and {tables}", "leave out --vectors")


# Decompositions

# A slab's number is held about a dozen times over, in float64, while it is analysed.
_PER_SLAB_NUMBER = 100
_SMALLEST_SLAB, _LARGEST_SLAB = 1 << 20, 1 << 24  # numbers
_PER_LAYER_NUMBER = 40  # an actor holds a layer's u and v about five times over, in float64


def coordinates_per_slab(plan: MemoryPlan, rows: int) -> int:
    """How many coordinates of a grid with so many rows an actor can decompose at once."""
    plan.require((rows - _SMALLEST_SLAB) * _PER_SLAB_NUMBER, "one coordinate of this grid")
    numbers = min(max(plan.room_for_shards // _PER_SLAB_NUMBER, _SMALLEST_SLAB), _LARGEST_SLAB)
    return max(numbers // rows, 1)


def require_room_for_layer(plan: MemoryPlan, numbers: int) -> None:
    """`independence` gives an actor all the numbers of one layer's inputs and outputs."""
    plan.require(numbers * _PER_LAYER_NUMBER, "one layer of these inputs and outputs")
