"""Adding up counts by key, a group at a time, in a hash table that is used over and over."""

import numpy as np

from syntope_core.arrays import Int64s
from syntope_core.compiled import inlined

_SPARSE_UP_TO = 1 << 15  # slots: 512 KB


class Scratch:
    """The table, which each use leaves empty. Fresh memory would cost more than the sums."""

    def __init__(self) -> None:
        self._slots = np.empty((0, 2), np.int64)

    def room(self, in_a_group: int, in_all: int) -> tuple[Int64s, Int64s]:
        """(slots, 2) of key and count, and (2, entries) for the keys and counts that come out."""
        if (size := mask_for.py_func(in_a_group) + 1) > len(self._slots):  # type: ignore[attr-defined]
            self._slots = np.tile(np.array([-1, 0]), (size, 1))
        return self._slots, np.empty((2, in_all + 1), np.int64)


@inlined
def mask_for(entries: int) -> int:
    """A collision is a mispredicted branch, so a table that fits the cache is kept nearly empty."""
    size = 8
    while size < 2 * entries or size < min(16 * entries, _SPARSE_UP_TO):
        size *= 2
    return size - 1


@inlined
def add(slots: Int64s, mask: int, found: Int64s, end: int, key: int, count: int) -> int:
    """`found[0, :end]` lists the slots in use. Returns its new end."""
    slot = (np.uint64(key) * np.uint64(0x9E3779B97F4A7C15)) >> np.uint64(32) & np.uint64(mask)
    while slots[slot, 0] ^ key > 0:  # neither the key itself nor a free slot
        slot = (slot + np.uint64(1)) & np.uint64(mask)
    found[0, np.uint64(end)] = slot
    end += slots[slot, 0] < 0  # whether a key is new is a coin toss, so this does not branch
    slots[slot, 0] = key
    slots[slot, 1] += count
    return end


@inlined
def drain(slots: Int64s, found: Int64s, start: int, end: int) -> int:
    """Turn listed slots into their keys and counts, and free them. Sums of 0 are dropped."""
    kept = np.uint64(start)
    for i in range(np.uint64(start), np.uint64(end)):
        slot = np.uint64(found[0, i])
        found[0, kept], found[1, kept] = slots[slot, 0], slots[slot, 1]
        kept += np.uint64(slots[slot, 1] != 0)
        slots[slot, 0], slots[slot, 1] = -1, 0
    return int(np.int64(kept))
