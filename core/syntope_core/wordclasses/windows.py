"""Counted windows: sequences of one width, which lets them be tallied within the cache.

Like `Sequences`, they are compared symbol by symbol, and hashes only route and order them.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Self

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from syntope_core.arrays import Int32s, Int64s, frozen
from syntope_core.compiled import inlined, kernel, mix, table_size

PADDING = -1  # fills up a sentence that is shorter than a window
_ROWS_IN_CACHE = 4096  # with their hash table, about 200 KB
_FREE = np.uint64(2**64 - 1)


@dataclass(frozen=True)
class Windows:
    symbols: Int32s  # (rows, N)
    counts: Int64s

    def __post_init__(self) -> None:
        object.__setattr__(self, "symbols", frozen(self.symbols, np.int32))
        object.__setattr__(self, "counts", frozen(self.counts, np.int64))

    @classmethod
    def cut(cls, tokens: Int32s, lengths: Int64s, window: int, boundary: int) -> Self:
        """The windows of sentences of the given lengths, laid end to end in `tokens`.

        A sentence gets `boundary` at each end. If it is then still shorter than a window, it
        counts once, whole.
        """
        symbols = np.empty((np.maximum(lengths + 3 - window, 1).sum(), window), np.int32)
        _cut(frozen(tokens, np.int32), frozen(lengths, np.int64), boundary, symbols)
        return cls(symbols, np.ones(len(symbols), np.int64))

    @classmethod
    def from_arrow(cls, batch: pa.RecordBatch) -> Self:
        return cls(as_rows(batch["symbols"]), batch["count"].to_numpy())

    @classmethod
    def merge(cls, batches: Sequence[pa.RecordBatch]) -> Self:
        """The sum of several tallies."""
        symbols = np.concatenate([as_rows(batch["symbols"]) for batch in batches])
        counts = np.concatenate([batch["count"].to_numpy() for batch in batches], dtype=np.int64)
        return cls(symbols, counts).tally()

    def tally(self) -> Self:
        """Each distinct window once, in the order of their hashes, which is that of any shuffle."""
        bits = (len(self.counts) // _ROWS_IN_CACHE).bit_length()
        symbols, counts, cuts = self._grouped(1 << bits, by_bag=False)
        found = _tally(symbols, counts, cuts, bits)
        return type(self)(symbols[:found], counts[:found])

    def bags(self) -> Self:
        """The tally of the windows with their order erased. A bag lists its symbols sorted."""
        symbols = self.symbols.copy()
        _sort_rows(symbols.view(np.uint32))  # unsigned, so that padding stays last
        return type(self)(symbols, self.counts).tally()

    def split_by_bag(self, parts: int) -> list[pa.RecordBatch]:
        """Parts such that all orderings of a bag are in one, so that each counts its own bags."""
        symbols, counts, cuts = self._grouped(parts, by_bag=True)
        batch = type(self)(symbols, counts).to_arrow()
        return [batch[start:end] for start, end in pairwise(cuts)]

    def to_arrow(self) -> pa.RecordBatch:
        narrow = np.uint32 if self.counts.max(initial=0) < 2**32 else np.int64
        return pa.record_batch(
            {"symbols": as_lists(self.symbols), "count": self.counts.astype(narrow)}
        )

    def _grouped(self, groups: int, by_bag: bool) -> tuple[Int32s, Int64s, Int64s]:
        # NumPy asks for huge pages and Numba does not, so large arrays are made out here.
        symbols, counts = np.empty_like(self.symbols), np.empty_like(self.counts)
        group = np.empty(len(counts), np.uint32)
        cuts = _group(self.symbols, self.counts, groups, by_bag, group, symbols, counts)
        return symbols, counts, cuts


def as_lists(rows: Int32s) -> pa.FixedSizeListArray:
    return pa.FixedSizeListArray.from_arrays(rows.ravel(), rows.shape[1])


def as_rows(lists: pa.FixedSizeListArray) -> Int32s:
    return frozen(lists.flatten().to_numpy().reshape(-1, lists.type.list_size), np.int32)


@kernel
def _cut(tokens: Int32s, lengths: Int64s, boundary: int, symbols: Int32s) -> None:
    window, row, first = symbols.shape[1], 0, 0
    for length in lengths:
        rows = max(length + 3 - window, 1)
        for at in range(window):
            for i in range(rows):
                place = i + at - 1
                if 0 <= place < length:
                    symbols[np.uint64(row + i), at] = tokens[np.uint64(first + place)]
                else:
                    symbols[row + i, at] = boundary if place <= length else PADDING
        row, first = row + rows, first + length


@inlined
def _hash(symbols: Int32s, row: int) -> np.uint64:
    state = np.uint64(0)
    for at in range(symbols.shape[1]):
        state = (state + np.uint64(symbols[row, at])) * np.uint64(0x9E3779B97F4A7C15)
    return min(mix(state), _FREE - np.uint64(1))


@inlined
def _bag_hash(symbols: Int32s, row: int) -> np.uint64:
    state = np.uint64(0)
    for at in range(symbols.shape[1]):
        state += mix(symbols[row, at])
    return state


@kernel
def _group(
    symbols: Int32s,
    counts: Int64s,
    groups: int,
    by_bag: bool,
    group: NDArray[np.uint32],
    new_symbols: Int32s,
    new_counts: Int64s,
) -> Int64s:
    """A counting sort by the high bits of a hash. Returns where each group starts."""
    cuts, half = np.zeros(groups + 1, np.int64), np.uint64(32)
    for row in range(len(counts)):
        value = _bag_hash(symbols, row) if by_bag else _hash(symbols, row)
        group[row] = ((value >> half) * np.uint64(groups)) >> half
        cuts[group[row] + np.uint32(1)] += 1
    for i in range(groups):
        cuts[i + 1] += cuts[i]
    free = cuts.astype(np.uint64)
    for row in range(len(counts)):
        to = free[group[row]]
        free[group[row]] += np.uint64(1)
        new_counts[to] = counts[row]
        for at in range(symbols.shape[1]):
            new_symbols[to, at] = symbols[row, at]
    return cuts


@kernel
def _tally(symbols: Int32s, counts: Int64s, cuts: Int64s, bits: int) -> int:
    """Move the distinct rows to the front, given groups by the first so many bits of their hash.

    A group goes through a table that keeps its hashes sorted (Amble and Knuth, "Ordered Hash
    Tables", 1974), and runs on past its end in place of wrapping round.
    """
    width, one, found, longest = symbols.shape[1], np.uint64(1), 0, 0
    for group in range(len(cuts) - 1):
        longest = max(longest, cuts[group + 1] - cuts[group])
    hashes = np.full(table_size(longest) + longest + 1, _FREE)
    rows, order = np.empty(len(hashes), np.uint32), np.empty(longest + 1, np.uint32)
    held, totals = np.empty((longest, width), np.int32), np.empty(longest, np.int64)

    for group in range(len(cuts) - 1):
        size, distinct, last = table_size(cuts[group + 1] - cuts[group]), 0, np.uint64(0)
        for row in range(np.uint64(cuts[group]), np.uint64(cuts[group + 1])):
            value = _hash(symbols, row)
            slot = ((value << np.uint64(bits) >> np.uint64(32)) * np.uint64(size)) >> np.uint64(32)
            while hashes[slot] < value or (
                hashes[slot] == value and _differ(held, rows[slot], symbols, row)
            ):
                slot += one
            if hashes[slot] == value:
                totals[rows[slot]] += counts[row]
                continue
            for at in range(width):
                held[np.uint64(distinct), at] = symbols[row, at]
            totals[np.uint64(distinct)], carried = counts[row], np.uint32(distinct)
            distinct += 1
            while value != _FREE:
                hashes[slot], value = value, hashes[slot]
                rows[slot], carried = carried, rows[slot]
                slot += one
            last = max(last, slot)

        listed = np.uint64(0)
        for place in range(last):
            order[listed] = rows[place]
            listed += np.uint64(hashes[place] != _FREE)
            hashes[place] = _FREE
        for i in range(distinct):
            counts[np.uint64(found + i)] = totals[order[i]]
            for at in range(width):
                symbols[np.uint64(found + i), at] = held[order[i], at]
        found += distinct
    return found


@inlined
def _differ(first: Int32s, i: int, second: Int32s, j: int) -> bool:
    difference = 0
    for at in range(first.shape[1]):
        difference |= first[i, at] ^ second[j, at]
    return difference != 0


@kernel
def _sort_rows(symbols: Int32s) -> None:
    """A bubble sort, since on a few symbols it is quickest not to branch."""
    for row in range(len(symbols)):
        for end in range(symbols.shape[1] - 1, 0, -1):
            for at in range(end):
                a, b = symbols[row, at], symbols[row, at + 1]
                symbols[row, at], symbols[row, at + 1] = min(a, b), max(a, b)
