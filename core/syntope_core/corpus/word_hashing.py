"""Loops over the bytes of many words: hashing them, finding them in a table, and ordering them."""

from typing import NamedTuple, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from syntope_core.arrays import Bytes, Int32s, Int64s, UInt64s, frozen
from syntope_core.compiled import inlined, kernel, mix


class Spellings(NamedTuple):
    """Words as the two buffers of an Arrow array of strings."""

    offsets: Int64s  # [words + 1]: where each word starts in `text`
    text: Bytes  # UTF-8

    @classmethod
    def from_arrow(cls, words: pa.LargeStringArray) -> Self:
        words = words.cast(pa.large_string())
        _, offsets, text = words.buffers()
        return cls(
            frozen(np.frombuffer(offsets, np.int64)[words.offset :][: len(words) + 1], np.int64),
            frozen(np.frombuffer(text or b"", np.uint8), np.uint8),
        )


def hashes(words: pa.LargeStringArray) -> UInt64s:
    """A hash of each word, which is the same on every machine."""
    result = np.empty(len(words), np.uint64)
    _hash(Spellings.from_arrow(words), result)
    return result


def buckets_of(words: pa.LargeStringArray, n_buckets: int) -> UInt64s:
    """Each word's bucket: the upper half of its hash, scaled. So buckets keep the hashes' order."""
    return (hashes(words) >> np.uint64(32)) * np.uint64(n_buckets) >> np.uint64(32)


def table_of(words: pa.LargeStringArray) -> Int32s:
    """A half-empty table with open addressing. A slot holds the number of a word, or -1."""
    slots = np.full(2 * len(words) + 1, -1, np.int32)
    _insert(_first_slots(words, len(slots)), slots)
    return slots


def find(wanted: pa.LargeStringArray, words: pa.LargeStringArray, slots: Int32s) -> Int32s:
    """The number of each wanted word among `words`, whose table is `slots`, or -1."""
    found = np.empty(len(wanted), np.int32)
    _find(
        Spellings.from_arrow(wanted),
        _first_slots(wanted, len(slots)),
        Spellings.from_arrow(words),
        frozen(slots, np.int32),
        found,
    )
    return found


def order(words: pa.LargeStringArray, counts: Int64s, keys: UInt64s) -> Int64s:
    """The rows by falling count, then by their `hashes` or `prefixes`, and then by spelling."""
    rows = np.argsort(keys)
    rows = rows[np.argsort(-counts[rows], kind="stable")]
    ties_with_next = (np.diff(counts[rows]) == 0) & (np.diff(keys[rows]) == 0)
    places = np.flatnonzero(np.r_[ties_with_next, False] | np.r_[False, ties_with_next])
    tied = rows[places]
    table = pa.table({"count": counts[tied], "word": words.take(tied)})
    rows[places] = tied[pc.sort_indices(table, [("count", "descending"), ("word", "ascending")])]
    return rows


def prefixes(words: pa.LargeStringArray) -> UInt64s:
    """Each word's first eight bytes, as a number that sorts alike."""
    result = np.empty(len(words), np.uint64)
    _prefixes(Spellings.from_arrow(words), result)
    return result


def _first_slots(words: pa.LargeStringArray, n_slots: int) -> UInt64s:
    """Where the search for each word starts: the lower half of its hash, scaled to the table."""
    return (hashes(words) & np.uint64(0xFFFFFFFF)) * np.uint64(n_slots) >> np.uint64(32)


@kernel
def _hash(words: Spellings, result: UInt64s) -> None:
    """Set `result` [words] to each word's FNV-1a hash, mixed once more."""
    offsets, text = words
    for word in range(len(result)):
        value = np.uint64(0xCBF29CE484222325)
        for at in range(np.uint64(offsets[word]), np.uint64(offsets[word + 1])):
            value = (value ^ np.uint64(text[at])) * np.uint64(0x100000001B3)
        result[word] = mix(value)


@kernel
def _insert(first_slots: UInt64s, slots: Int32s) -> None:
    """Put each word's number in the first free slot from `first_slots` [words] on."""
    for word in range(len(first_slots)):
        slot = np.int64(first_slots[word])
        while slots[slot] >= 0:
            slot = np.int64(slot + 1 if slot + 1 < len(slots) else 0)
        slots[slot] = word


@inlined
def _compare(
    text: Bytes, start: int, end: int, other_text: Bytes, other_start: int, other_end: int
) -> int:
    """A number below, at or above 0, as one word comes before another, is it, or comes after."""
    for i in range(min(end - start, other_end - other_start)):
        difference = np.int64(text[np.uint64(start + i)]) - other_text[np.uint64(other_start + i)]
        if difference:
            return int(difference)
    return (end - start) - (other_end - other_start)


@kernel
def _find(
    wanted: Spellings, first_slots: UInt64s, words: Spellings, slots: Int32s, found: Int32s
) -> None:
    """Set `found` [wanted] to each wanted word's number in `slots`, or -1."""
    for n in range(len(found)):
        start, end = wanted.offsets[n], wanted.offsets[n + 1]
        slot = np.int64(first_slots[n])
        while slots[slot] >= 0:
            word = slots[slot]
            first, last = words.offsets[word], words.offsets[word + 1]
            if not _compare(wanted.text, start, end, words.text, first, last):
                break
            slot = np.int64(slot + 1 if slot + 1 < len(slots) else 0)
        found[n] = slots[slot]


@kernel
def _prefixes(words: Spellings, prefixes: UInt64s) -> None:
    """Set `prefixes` [words] to each word's first eight bytes, the first of them highest."""
    offsets, text = words
    for word in range(len(prefixes)):
        prefix = np.uint64(0)
        for i in range(min(offsets[word + 1] - offsets[word], 8)):
            prefix |= np.uint64(text[np.uint64(offsets[word] + i)]) << np.uint64(56 - 8 * i)
        prefixes[word] = prefix
