"""An estimate of the memory that a search needs, beyond the contexts that it is free to drop."""

from collections.abc import Sequence

from syntope_core.wordclasses.search.keys import Alphabet
from syntope_core.wordclasses.search.problem import Problem
from syntope_core.wordclasses.search.schedule import Stage

# In bytes. An actor has tables of patterns and of bags, the old ones while they grow, and a
# snapshot. The driver has two actors' counts and their sum, and the pairs that it merges by.
_ACTOR_A_PATTERN, _DRIVER_A_PATTERN = 160, 128
_ACTOR_A_PAIR, _DRIVER_A_PAIR = 16, 40
_ACTOR_A_WORD, _ACTOR_A_SPELLING = 80, 8
_A_CONTEXT = 36  # while its shard is gathered, which is when a shard takes the most


def of(problem: Problem, stages: Sequence[Stage]) -> tuple[int, int]:
    """The bytes that the job holds once, and those that each actor holds."""
    symbols, distinct = Alphabet(stages[0].classes).size, problem.identity.patterns.total()
    patterns = min(symbols ** problem.windows(stages[-1])[-1], distinct)
    spellings = symbols * int(problem.features.rows.max()) if problem.features else 0
    # A word's contexts cannot be split, and the first word is in about this share of all.
    share = min(problem.window * int(problem.counts[0]) / int(problem.counts.sum()), 1)

    once = _DRIVER_A_PATTERN * patterns + _DRIVER_A_PAIR * symbols**2
    actor = _ACTOR_A_PATTERN * patterns + _ACTOR_A_PAIR * symbols**2
    actor += _ACTOR_A_WORD * len(problem.counts) + _ACTOR_A_SPELLING * spellings
    return once + round(_A_CONTEXT * share * distinct), actor
