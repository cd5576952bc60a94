"""What a search for classes needs of its workers: how much memory, and which device.

The sizes are what `benchmarks/scale.py` and `benchmarks/novels.py` measured, rounded up.
"""

from dataclasses import dataclass

from syntope_workers.runtime.devices import Device
from syntope_workers.runtime.memory import MemoryPlan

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


def search_device(wanted: Device) -> Device:
    """One GPU would take the place of all its machine's cores, so a search uses one on request."""
    return "cuda" if wanted == "cuda" else "cpu"
