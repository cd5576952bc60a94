"""Keys of patterns with their counts, and sums of such tallies."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from syntope_core.arrays import Int64s, frozen
from syntope_core.compiled import kernel
from syntope_core.wordclasses.search.alphabet import Alphabet
from syntope_core.wordclasses.search.hash_table import ScratchTable, add_count, drain, mask_for


@dataclass(frozen=True)
class Tallies:
    """Keys with counts, in consecutive groups: group i is `offsets[i]:offsets[i + 1]`."""

    offsets: Int64s
    keys: Int64s
    counts: Int64s

    def __post_init__(self) -> None:
        for name in ("offsets", "keys", "counts"):
            object.__setattr__(self, name, frozen(getattr(self, name), np.int64))

    @classmethod
    def one_group(cls, keys: Int64s, counts: Int64s) -> Self:
        return cls(np.array([0, len(keys)]), keys, counts)

    @classmethod
    def from_drained(cls, offsets: Int64s, found: Int64s) -> Self:
        """From the keys and counts that a kernel has drained from its hash table into `found`."""
        keys, counts = found[:, : offsets[-1]]
        return cls(offsets, keys, counts)


# For each size of window, the counts of its patterns, or changes to those counts.
PatternCounts = dict[int, Tallies]


def add_up(parts: list[PatternCounts], alphabet: Alphabet, scratch: ScratchTable) -> PatternCounts:
    """The sum of several counts, which all have the same sizes of window."""
    return {
        window: sum_of([part[window] for part in parts], alphabet.size**window, scratch)
        for window in parts[0]
    }


def sum_of(parts: list[Tallies], n_possible_keys: int, scratch: ScratchTable) -> Tallies:
    """The sum of some tallies of one group each. A single one is returned as it is."""
    if len(parts) == 1:
        return parts[0]
    keys = frozen(np.concatenate([part.keys for part in parts]), np.int64)
    counts = frozen(np.concatenate([part.counts for part in parts]), np.int64)
    most_keys = min(len(keys), n_possible_keys)
    slots, found = scratch.arrays(most_keys, most_keys)
    n_keys = _sum_by_key(keys, counts, mask_for(most_keys), slots, found)
    return Tallies.from_drained(np.array([0, n_keys]), found)


@kernel
def _sum_by_key(keys: Int64s, counts: Int64s, mask: int, slots: Int64s, found: Int64s) -> int:
    """Add up `counts` (entries,) by `keys` (entries,). Returns how many keys are in `found`.

    `mask`, `slots` and `found` are those of `hash_table`.
    """
    end = 0
    for i in range(len(keys)):
        end = add_count(slots, mask, found, end, keys[i], counts[i])
    return drain(slots, found, 0, end)
