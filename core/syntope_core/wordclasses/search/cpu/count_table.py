"""Class tables: how often each pattern, bag or pair of classes occurs in the corpus."""

import numpy as np

from syntope_core.arrays import Int64s
from syntope_core.compiled import inlined, kernel, table_size
from syntope_core.wordclasses.search.entropy import xlogx
from syntope_core.wordclasses.search.keys import Tallies, slot_of

DENSE_BITS = 21  # 16 MB, which a last-level cache still holds: trigrams of up to 124 classes
# Σ c·log c is kept in units of 2⁻²⁰ nats. Integer sums do not depend on the order of updates, so
# a table that was rebuilt equals one that was kept up to date.
QUANTA = float(1 << 20)


@inlined
def locate(keys: Int64s, key: int) -> np.uint64:
    """A key's place in `counts`, which holds 0 there if the key is absent."""
    return slot_of(keys, len(keys) - 1, key) if len(keys) else np.uint64(key)


class Table:
    """Counts by key: an array indexed by the key where that is small, else a hash table."""

    def __init__(self, key_bits: int) -> None:
        dense = key_bits <= DENSE_BITS
        self.keys: Int64s = np.full(0 if dense else table_size(0), -1, np.int64)
        self.counts: Int64s = np.zeros(1 << key_bits if dense else len(self.keys), np.int64)
        self._used = 0
        self._quanta = 0

    @property
    def sum_xlogx(self) -> float:
        return self._quanta / QUANTA

    def entries(self) -> Tallies:
        slots = np.flatnonzero(self.counts)
        return Tallies.single(self.keys[slots] if len(self.keys) else slots, self.counts[slots])

    def add(self, changes: Tallies) -> None:
        if len(self.keys) and 2 * (self._used + len(changes.keys)) > len(self.keys):
            self._rehash(room=len(changes.keys))
        used, quanta = _add(self.keys, self.counts, changes.keys, changes.counts)
        self._used += used
        self._quanta += quanta

    def _rehash(self, room: int) -> None:
        live = self.entries()
        self.keys = np.full(table_size(len(live.keys) * 5 // 4 + room), -1, np.int64)
        self.counts = np.zeros(len(self.keys), np.int64)
        self._used, self._quanta = _add(self.keys, self.counts, live.keys, live.counts)


@kernel
def _add(keys: Int64s, counts: Int64s, changed: Int64s, changes: Int64s) -> tuple[int, int]:
    used = quanta = 0
    for i in range(len(changed)):
        slot = locate(keys, changed[i])
        if len(keys) and keys[slot] < 0:
            keys[slot] = changed[i]
            used += 1
        quanta -= round(xlogx(counts[slot]) * QUANTA)
        counts[slot] += changes[i]
        quanta += round(xlogx(counts[slot]) * QUANTA)
    return used, quanta
