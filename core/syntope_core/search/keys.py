"""Category patterns packed into 64-bit keys, one bit field for each position."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from syntope_core.arrays import Int64s, frozen
from syntope_core.compiled import inlined, kernel, table_size


@dataclass(frozen=True)
class Alphabet:
    """The values of a field: K classes that words move between, then four special ones."""

    classes: int

    @property
    def waiting(self) -> int:
        """The class of the words that have not been placed yet."""
        return self.classes

    @property
    def boundary(self) -> int:
        return self.classes + 1

    @property
    def padding(self) -> int:
        """Fills up a sentence that is shorter than a window."""
        return self.classes + 2

    @property
    def size(self) -> int:
        return self.classes + 3

    @cached_property
    def bits(self) -> int:
        """A field's width. All ones is a hole: the place of the word whose move is scored."""
        return self.size.bit_length()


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
    def single(cls, keys: Int64s, counts: Int64s) -> "Tallies":
        return cls(np.array([0, len(keys)]), keys, counts)

    @classmethod
    def total(cls, parts: "list[Tallies]", distinct: int) -> "Tallies":
        """The sum of several tallies, as one group."""
        keys = np.concatenate([part.keys for part in parts])
        return cls.single(keys, np.concatenate([part.counts for part in parts])).summed(distinct)

    def summed(self, distinct: int) -> "Tallies":
        """Each key once in its group, given that no group has more than `distinct` keys."""
        return Tallies(*_sum_by_key(self.offsets, self.keys, self.counts, distinct))


@dataclass(frozen=True)
class View:
    """What a criterion counts of a pattern: for each tuple of positions, the classes there."""

    positions: tuple[tuple[int, ...], ...]
    unordered: bool = False

    @property
    def width(self) -> int:
        return len(self.positions[0])

    def of(self, patterns: Tallies, alphabet: Alphabet) -> Tallies:
        keys = _project(patterns.keys, np.array(self.positions), self.unordered, alphabet.bits)
        each = len(self.positions)
        seen = Tallies(patterns.offsets * each, keys, np.repeat(patterns.counts, each))
        return seen.summed((alphabet.size + 1) ** self.width)


@inlined
def field(key: int, position: int, bits: int) -> int:
    return (key >> (bits * position)) & ((1 << bits) - 1)


@inlined
def sorted_fields(key: int, width: int, bits: int) -> int:
    """The key of a pattern's bag. A sorting network for four, with unused fields kept last."""
    last = (1 << bits) - 1
    key |= -1 << (bits * width)
    a, b = key & last, field(key, 1, bits)
    c, d = field(key, 2, bits), field(key, 3, bits)
    a, b, c, d = min(a, b), max(a, b), min(c, d), max(c, d)
    a, c, b, d = min(a, c), max(a, c), min(b, d), max(b, d)
    b, c = min(b, c), max(b, c)
    return (a | b << bits | c << 2 * bits | d << 3 * bits) & ((1 << bits * width) - 1)


@inlined
def slot_of(slots: Int64s, mask: int, key: int) -> np.uint64:
    """Where a key is, or would go, in an open-addressing table whose free slots hold -1."""
    slot = (np.uint64(key) * np.uint64(0x9E3779B97F4A7C15)) >> np.uint64(32) & np.uint64(mask)
    while slots[slot] ^ key > 0:  # neither the key itself nor a free slot
        slot = (slot + np.uint64(1)) & np.uint64(mask)
    return slot


@kernel
def _project(keys: Int64s, positions: Int64s, unordered: bool, bits: int) -> Int64s:
    each, width = positions.shape
    projected = np.empty(len(keys) * each, np.int64)
    for i in range(len(keys)):
        for j in range(each):
            key = 0
            for at in range(width):
                key |= field(keys[i], positions[j, at], bits) << (bits * at)
            projected[i * each + j] = sorted_fields(key, width, bits) if unordered else key
    return projected


@kernel
def _sum_by_key(
    offsets: Int64s, keys: Int64s, counts: Int64s, distinct: int
) -> tuple[Int64s, Int64s, Int64s]:
    new_offsets = np.zeros(len(offsets), np.int64)
    new_keys, sums = np.empty(len(keys), np.int64), np.empty(len(keys), np.int64)
    slots = np.full(2 * table_size(min(len(keys), distinct)), -1, np.int64)
    totals = np.zeros(len(slots), np.int64)
    found = 0
    for group in range(len(offsets) - 1):
        # Whether a key is new is a coin toss, so the loop does not branch on it.
        mask = min(len(slots), 8 * table_size(offsets[group + 1] - offsets[group])) - 1
        for i in range(np.uint64(offsets[group]), np.uint64(offsets[group + 1])):
            slot = slot_of(slots, mask, keys[i])
            new_keys[np.uint64(found)] = slot  # a slot for now, its key below
            found += slots[slot] < 0
            slots[slot] = keys[i]
            totals[slot] += counts[i]
        for i in range(np.uint64(new_offsets[group]), np.uint64(found)):
            slot = np.uint64(new_keys[i])
            new_keys[i], sums[i] = slots[slot], totals[slot]
            slots[slot], totals[slot] = -1, 0
        new_offsets[group + 1] = found
    return new_offsets, new_keys[:found], sums[:found]
