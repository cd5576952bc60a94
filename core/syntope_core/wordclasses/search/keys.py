"""Category patterns packed into 64-bit keys, one bit field for each position."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from syntope_core.arrays import Int64s, frozen
from syntope_core.compiled import inlined, kernel
from syntope_core.wordclasses.search.hash_table import Scratch, add, drain, mask_for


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
    def of(cls, offsets: Int64s, found: Int64s) -> "Tallies":
        """From what a kernel has drained from its table."""
        return cls(offsets, *found[:, : offsets[-1]])

    @classmethod
    def total(cls, parts: "list[Tallies]", distinct: int, scratch: Scratch) -> "Tallies":
        """The sum of several tallies that have at most `distinct` keys, as one group."""
        if len(parts) == 1:
            return parts[0]
        keys = frozen(np.concatenate([part.keys for part in parts]), np.int64)
        counts = frozen(np.concatenate([part.counts for part in parts]), np.int64)
        most = min(len(keys), distinct)
        return cls.of(*_total(keys, counts, most, *scratch.room(most, most)))


@dataclass(frozen=True)
class View:
    """What a criterion counts of a pattern: for each run of positions, the classes there."""

    positions: tuple[tuple[int, ...], ...]
    unordered: bool = False

    @property
    def width(self) -> int:
        return len(self.positions[0])

    def of(self, patterns: Tallies, alphabet: Alphabet, scratch: Scratch) -> Tallies:
        most = (alphabet.size + 1) ** self.width
        sizes = np.minimum(np.diff(patterns.offsets) * len(self.positions), most)
        room = scratch.room(int(sizes.max(initial=0)), int(sizes.sum()))
        tallies = patterns.offsets, patterns.keys, patterns.counts
        firsts = np.array([positions[0] for positions in self.positions])
        return Tallies.of(
            *_project(*tallies, firsts, self.width, self.unordered, alphabet.bits, most, *room)
        )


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
def _project(
    offsets: Int64s,
    keys: Int64s,
    counts: Int64s,
    firsts: Int64s,
    width: int,
    unordered: bool,
    bits: int,
    most: int,
    slots: Int64s,
    found: Int64s,
) -> tuple[Int64s, Int64s]:
    ends = np.zeros(len(offsets), np.int64)
    for group in range(len(offsets) - 1):
        mask = mask_for(min((offsets[group + 1] - offsets[group]) * len(firsts), most))
        end = ends[group]
        for j in range(len(firsts)):
            for i in range(np.uint64(offsets[group]), np.uint64(offsets[group + 1])):
                key = (keys[i] >> bits * firsts[j]) & ((1 << bits * width) - 1)
                key = sorted_fields(key, width, bits) if unordered else key
                end = add(slots, mask, found, end, key, counts[i])
        ends[group + 1] = drain(slots, found, ends[group], end)
    return ends, found


@kernel
def _total(
    keys: Int64s, counts: Int64s, most: int, slots: Int64s, found: Int64s
) -> tuple[Int64s, Int64s]:
    mask, end = mask_for(most), 0
    for i in range(len(keys)):
        end = add(slots, mask, found, end, keys[i], counts[i])
    return np.array([0, drain(slots, found, 0, end)]), found
