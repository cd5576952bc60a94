"""Adding up counts by key, a group of keys at a time, in a hash table that is used over and over.

A kernel calls `add_count` for each key of a group, and then `drain`. Both work on two arrays:

    slots   (table size, 2)   a key and its count, or −1 and 0 in a free slot
    found   (2, entries + 1)  while adding, row 0 lists the slots in use. After draining, row 0 has
                              the keys and row 1 their counts
"""

import numpy as np

from syntope_core.arrays import Int64s
from syntope_core.compiled import inlined

_SPARSE_UP_TO = 1 << 15  # slots: 512 KB, which a core's own cache holds


class ScratchTable:
    """The hash table's memory, which each use leaves empty. Fresh memory costs more than sums."""

    def __init__(self) -> None:
        self._slots = np.empty((0, 2), np.int64)

    def arrays(self, most_in_group: int, most_in_all: int) -> tuple[Int64s, Int64s]:
        """`slots` and `found`, for at most so many distinct keys in one group and in all groups."""
        size = mask_for(most_in_group) + 1
        if size > len(self._slots):
            self._slots = np.tile(np.array([-1, 0]), (size, 1))
        return self._slots, np.empty((2, most_in_all + 1), np.int64)


@inlined
def mask_for(entries: int) -> int:
    """The size of the table for so many keys, less 1. The size is a power of two.

    A collision costs a mispredicted branch, so a table that fits the cache is kept nearly empty.
    """
    size = 8
    while size < 2 * entries or size < min(16 * entries, _SPARSE_UP_TO):
        size *= 2
    return size - 1


@inlined
def first_slot(key: int, mask: int) -> np.uint64:
    """Where the search for a key begins. It is Fibonacci hashing: the factor is 2⁶⁴ / φ."""
    return (np.uint64(key) * np.uint64(0x9E3779B97F4A7C15)) >> np.uint64(32) & np.uint64(mask)


@inlined
def add_count(slots: Int64s, mask: int, found: Int64s, end: int, key: int, count: int) -> int:
    """Add to a key's count. `found[0, :end]` lists the slots in use. Returns the new `end`."""
    slot = first_slot(key, mask)
    # The xor is 0 for the key itself and negative for a free slot, so one test covers both.
    while slots[slot, 0] ^ key > 0:
        slot = (slot + np.uint64(1)) & np.uint64(mask)
    # A branch on whether the key is new would often be mispredicted. So the slot is always
    # written to the list, and the list grows only for a new key.
    found[0, np.uint64(end)] = slot
    end += slots[slot, 0] < 0
    slots[slot, 0] = key
    slots[slot, 1] += count
    return end


@inlined
def drain(slots: Int64s, found: Int64s, start: int, end: int) -> int:
    """Replace the slots listed in `found[0, start:end]` by their keys and counts, and free them.

    Keys whose counts add up to 0 are dropped. Returns the end of those that are kept.
    """
    kept = np.uint64(start)
    for i in range(np.uint64(start), np.uint64(end)):
        slot = np.uint64(found[0, i])
        found[0, kept] = slots[slot, 0]
        found[1, kept] = slots[slot, 1]
        kept += np.uint64(slots[slot, 1] != 0)
        slots[slot, 0] = -1
        slots[slot, 1] = 0
    return np.int64(kept)  # type: ignore[return-value]
