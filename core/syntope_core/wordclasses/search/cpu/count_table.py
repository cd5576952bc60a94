"""A table of how often each pattern, bag or pair of classes occurs in the corpus."""

import numpy as np

from syntope_core.arrays import Int64s
from syntope_core.compiled import inlined, kernel, table_size
from syntope_core.wordclasses.search.entropy import QUANTA_PER_NAT, xlogx
from syntope_core.wordclasses.search.hash_table import first_slot
from syntope_core.wordclasses.search.tallies import Tallies

DENSE_BITS = 21  # 16 MB, which a last-level cache still holds: trigrams of up to 124 classes


class CountTable:
    """Counts by key, with their Σ n·log n.

    For keys of up to DENSE_BITS, `counts` is indexed by the key and `keys` is empty. For wider
    ones, the two arrays are an open-addressing hash table, with −1 as the key of a free slot.
    """

    def __init__(self, key_bits: int) -> None:
        is_dense = key_bits <= DENSE_BITS
        self.keys: Int64s = np.full(0 if is_dense else table_size(0), -1, np.int64)
        self.counts: Int64s = np.zeros(1 << key_bits if is_dense else len(self.keys), np.int64)
        self._slots_used = 0
        self._quanta = 0  # Σ n·log n

    @property
    def sum_xlogx(self) -> float:
        return self._quanta / QUANTA_PER_NAT

    def entries(self) -> Tallies:
        """The keys whose counts are not 0."""
        slots = np.flatnonzero(self.counts)
        return Tallies.one_group(self.keys[slots] if len(self.keys) else slots, self.counts[slots])

    def add(self, changes: Tallies) -> None:
        """Add to the counts. A hash table first grows if it could become more than half full."""
        if len(self.keys) and 2 * (self._slots_used + len(changes.keys)) > len(self.keys):
            self._rehash(n_further_keys=len(changes.keys))
        new_slots, quanta = _add_changes(self.keys, self.counts, changes.keys, changes.counts)
        self._slots_used += new_slots
        self._quanta += quanta

    def _rehash(self, n_further_keys: int) -> None:
        """Move to a new hash table with room to spare, leaving behind the keys with no count."""
        live = self.entries()
        self.keys = np.full(table_size(len(live.keys) * 5 // 4 + n_further_keys), -1, np.int64)
        self.counts = np.zeros(len(self.keys), np.int64)
        self._slots_used, self._quanta = _add_changes(
            self.keys, self.counts, live.keys, live.counts
        )


@inlined
def probe(keys: Int64s, mask: int, key: int) -> np.uint64:
    """Where a key is, or would go, in the hash table `keys[: mask + 1]`."""
    slot = first_slot(key, mask)
    # The xor is 0 for the key itself and negative for a free slot, so one test covers both.
    while keys[slot] ^ key > 0:
        slot = (slot + np.uint64(1)) & np.uint64(mask)
    return slot


@inlined
def locate(keys: Int64s, key: int) -> np.uint64:
    """A key's place in the `counts` of a table with these `keys`. An absent key finds 0 there."""
    return probe(keys, len(keys) - 1, key) if len(keys) else np.uint64(key)


@kernel
def _add_changes(
    keys: Int64s, counts: Int64s, changed_keys: Int64s, changes: Int64s
) -> tuple[int, int]:
    """Add `changes` (n,) to the counts of `changed_keys` (n,), in a table's `keys` and `counts`.

    Returns how many slots were newly taken, and the change in Σ n·log n, in quanta.
    """
    new_slots = 0
    quanta = 0
    for i in range(len(changed_keys)):
        slot = locate(keys, changed_keys[i])
        if len(keys) and keys[slot] < 0:
            keys[slot] = changed_keys[i]
            new_slots += 1
        quanta -= round(xlogx(counts[slot]) * QUANTA_PER_NAT)
        counts[slot] += changes[i]
        quanta += round(xlogx(counts[slot]) * QUANTA_PER_NAT)
    return new_slots, quanta
