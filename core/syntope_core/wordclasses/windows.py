"""Counted windows: runs of N neighbouring symbols in a sentence.

This is the fast twin of `Sequences`. All windows have one width, so they can be moved into small
groups, and each group can be tallied within the CPU's cache. As in `Sequences`, rows are compared
symbol by symbol, and hashes only decide where a row goes.

In the shapes of the arrays, R is the number of rows. The kernels index with unsigned integers
where they can, which spares Numba its check for a negative index.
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
_ROWS_IN_CACHE = 4096  # so many rows and their hash table take about 200 KB
_FREE = np.uint64(2**64 - 1)  # marks an empty slot of a hash table, and is above every hash


@dataclass(frozen=True)
class Windows:
    """Rows of N symbols, each with a count."""

    symbols: Int32s  # (R, N)
    counts: Int64s  # (R,)

    def __post_init__(self) -> None:
        # Numba compiles a kernel again for each type of array, so all get the same type.
        object.__setattr__(self, "symbols", frozen(self.symbols, np.int32))
        object.__setattr__(self, "counts", frozen(self.counts, np.int64))

    @classmethod
    def cut(cls, tokens: Int32s, lengths: Int64s, window: int, boundary: int) -> Self:
        """Cut sentences into windows, each with a count of 1.

        The sentences lie end to end in `tokens`, and have the given `lengths`. A sentence gets
        `boundary` at each end. If it is then still shorter than a window, it counts once, whole.
        """
        symbols = np.empty((windows_per_sentence(lengths, window).sum(), window), np.int32)
        _cut(frozen(tokens, np.int32), frozen(lengths, np.int64), boundary, symbols)
        return cls(symbols, np.ones(len(symbols), np.int64))

    @classmethod
    def from_arrow(cls, batch: pa.RecordBatch) -> Self:
        """Read a batch that `to_arrow` wrote."""
        return cls(as_rows(batch["symbols"]), batch["count"].to_numpy())

    @classmethod
    def merge(cls, batches: Sequence[pa.RecordBatch]) -> Self:
        """The sum of several tallies."""
        symbols = np.concatenate([as_rows(batch["symbols"]) for batch in batches])
        counts = np.concatenate([batch["count"].to_numpy() for batch in batches], dtype=np.int64)
        return cls(symbols, counts).tally()

    @property
    def width(self) -> int:
        """N, the number of symbols in a window."""
        return int(self.symbols.shape[1])

    def tally(self) -> Self:
        """Each distinct window once, with its counts added up.

        The result is sorted by hash, so it does not depend on the order of the rows.
        """
        bits = (len(self.counts) // _ROWS_IN_CACHE).bit_length()
        symbols, counts, offsets = self.grouped(1 << bits, by_bag=False)
        n_distinct = _tally(symbols, counts, offsets, bits)
        return type(self)(symbols[:n_distinct], counts[:n_distinct])

    def bags(self) -> Self:
        """The tally of the windows with their order erased. A bag lists its symbols sorted."""
        symbols = self.symbols.copy()
        _sort_rows(symbols.view(np.uint32))  # read as unsigned, padding is largest and stays last
        return type(self)(symbols, self.counts).tally()

    def split_by_bag(self, parts: int) -> list[pa.RecordBatch]:
        """Divide the rows among `parts` batches, keeping all the orderings of a bag together.

        The bags of each part can then be counted without looking at the other parts.
        """
        symbols, counts, offsets = self.grouped(parts, by_bag=True)
        batch = type(self)(symbols, counts).to_arrow()
        return [batch[start:end] for start, end in pairwise(offsets)]

    def to_arrow(self) -> pa.RecordBatch:
        """A batch with the columns `symbols` and `count`. Counts take 32 bits if they fit."""
        narrow = np.uint32 if self.counts.max(initial=0) < 2**32 else np.int64
        return pa.record_batch(
            {"symbols": as_lists(self.symbols), "count": self.counts.astype(narrow)}
        )

    def grouped(self, groups: int, by_bag: bool) -> tuple[Int32s, Int64s, Int64s]:
        """Copies of the symbols and counts, grouped by hash, and the offsets of the groups."""
        # NumPy asks for huge pages and Numba does not, so the large arrays are made out here.
        symbols = np.empty_like(self.symbols)
        counts = np.empty_like(self.counts)
        group_of_row = np.empty(len(counts), np.uint32)
        offsets = _group(self.symbols, self.counts, groups, by_bag, group_of_row, symbols, counts)
        return symbols, counts, offsets


def windows_per_sentence(lengths: Int64s, window: int) -> Int64s:
    """How many windows each sentence has, with its two boundaries. That is at least one."""
    return np.maximum(lengths + 2 - (window - 1), 1)


def as_lists(rows: Int32s) -> pa.FixedSizeListArray:
    """An array of shape (R, N) as an Arrow column of R lists."""
    return pa.FixedSizeListArray.from_arrays(rows.ravel(), rows.shape[1])


def as_rows(lists: pa.FixedSizeListArray) -> Int32s:
    """An Arrow column of R lists as a read-only array of shape (R, N)."""
    return frozen(lists.flatten().to_numpy().reshape(-1, lists.type.list_size), np.int32)


@kernel
def _cut(tokens: Int32s, lengths: Int64s, boundary: int, symbols: Int32s) -> None:
    """Write the windows of each sentence into `symbols`.

    tokens    (tokens,)     the sentences, end to end
    lengths   (sentences,)  how many tokens each sentence has
    symbols   (R, N)        the output, where R is the sum of `windows_per_sentence`
    """
    window = symbols.shape[1]
    row = 0  # of the sentence's first window
    first = 0  # the index of the sentence's first token
    for length in lengths:
        rows = max(length + 3 - window, 1)
        for at in range(window):
            for i in range(rows):
                place = i + at - 1  # in the sentence; the boundaries are at -1 and `length`
                if 0 <= place < length:
                    symbols[np.uint64(row + i), at] = tokens[np.uint64(first + place)]
                else:
                    symbols[row + i, at] = boundary if place <= length else PADDING
        row += rows
        first += length


@inlined
def hash_of_row(symbols: Int32s, row: int) -> np.uint64:
    """A hash of one row of `symbols` (R, N) that depends on its order, and is never `_FREE`.

    The multiplier is 2⁶⁴ over the golden ratio, as in Fibonacci hashing.
    """
    state = np.uint64(0)
    for at in range(symbols.shape[1]):
        state = (state + np.uint64(symbols[row, at])) * np.uint64(0x9E3779B97F4A7C15)
    return min(mix(state), _FREE - np.uint64(1))


@inlined
def _bag_hash(symbols: Int32s, row: int) -> np.uint64:
    """A hash of one row of `symbols` (R, N) that ignores order: the sum of its symbols' hashes."""
    state = np.uint64(0)
    for at in range(symbols.shape[1]):
        state += mix(symbols[row, at])
    return state


@kernel
def _group(
    symbols: Int32s,
    counts: Int64s,
    n_groups: int,
    by_bag: bool,
    group_of_row: NDArray[np.uint32],
    new_symbols: Int32s,
    new_counts: Int64s,
) -> Int64s:
    """Copy the rows into groups by their hash, or by their bag's hash. This is a counting sort.

    symbols        (R, N)  the rows
    counts         (R,)    each row's count
    group_of_row   (R,)    scratch space
    new_symbols    (R, N)  the output: the rows, group by group
    new_counts     (R,)    the output: their counts

    Returns (n_groups + 1,): where each group starts in the output, and where the last one ends.
    """
    offsets = np.zeros(n_groups + 1, np.int64)
    half = np.uint64(32)
    for row in range(len(counts)):
        value = _bag_hash(symbols, row) if by_bag else hash_of_row(symbols, row)
        # The hash's top 32 bits are read as a fraction of 1, and multiplied by the number of
        # groups. That needs no division, and puts higher hashes in later groups.
        group_of_row[row] = ((value >> half) * np.uint64(n_groups)) >> half
        offsets[group_of_row[row] + np.uint32(1)] += 1
    for i in range(n_groups):
        offsets[i + 1] += offsets[i]
    next_free = offsets.astype(np.uint64)
    for row in range(len(counts)):
        to = next_free[group_of_row[row]]
        next_free[group_of_row[row]] += np.uint64(1)
        new_counts[to] = counts[row]
        for at in range(symbols.shape[1]):
            new_symbols[to, at] = symbols[row, at]
    return offsets


@kernel
def _tally(symbols: Int32s, counts: Int64s, offsets: Int64s, bits: int) -> int:
    """Add up the counts of equal rows, in place, and return how many distinct rows there are.

    symbols   (R, N)          the rows, grouped by the top `bits` bits of their hash
    counts    (R,)            each row's count
    offsets   (2**bits + 1,)  where each group starts, and where the last one ends

    Afterwards both arrays begin with the distinct rows and their totals, sorted by hash. Each group
    goes through a hash table that keeps its hashes in order (Amble and Knuth, "Ordered Hash
    Tables", 1974). A probe does not wrap round: the table has spare slots past its end.
    """
    width = symbols.shape[1]
    one = np.uint64(1)
    largest = 0
    for group in range(len(offsets) - 1):
        largest = max(largest, offsets[group + 1] - offsets[group])
    # The table. A slot has a hash, and an index into the group's `distinct_rows` and `totals`.
    hashes = np.full(table_size(largest) + largest + 1, _FREE)
    indices = np.empty(len(hashes), np.uint32)
    distinct_rows = np.empty((largest, width), np.int32)
    totals = np.empty(largest, np.int64)
    by_hash = np.empty(largest + 1, np.uint32)
    n_written = 0

    for group in range(len(offsets) - 1):
        size = table_size(offsets[group + 1] - offsets[group])
        n_distinct = 0
        end_of_used = np.uint64(0)
        for row in range(np.uint64(offsets[group]), np.uint64(offsets[group + 1])):
            value = hash_of_row(symbols, row)
            # The whole group has the same top bits. The next 32 are scaled to the table's size, as
            # in `_group`, so a higher hash never starts at an earlier slot.
            slot = ((value << np.uint64(bits) >> np.uint64(32)) * np.uint64(size)) >> np.uint64(32)
            while hashes[slot] < value or (
                hashes[slot] == value and _differ(distinct_rows, indices[slot], symbols, row)
            ):
                slot += one
            if hashes[slot] == value:
                totals[indices[slot]] += counts[row]
                continue
            for at in range(width):
                distinct_rows[np.uint64(n_distinct), at] = symbols[row, at]
            totals[np.uint64(n_distinct)] = counts[row]
            carried = np.uint32(n_distinct)
            n_distinct += 1
            # Insert the new row here, and push the higher hashes along as far as a free slot.
            while value != _FREE:
                hashes[slot], value = value, hashes[slot]
                indices[slot], carried = carried, indices[slot]
                slot += one
            end_of_used = max(end_of_used, slot)

        # List the used slots in order, and empty the table. To avoid a branch, a free slot is
        # listed too, and the next slot overwrites it.
        n_listed = np.uint64(0)
        for place in range(end_of_used):
            by_hash[n_listed] = indices[place]
            n_listed += np.uint64(hashes[place] != _FREE)
            hashes[place] = _FREE
        for i in range(n_distinct):
            counts[np.uint64(n_written + i)] = totals[by_hash[i]]
            for at in range(width):
                symbols[np.uint64(n_written + i), at] = distinct_rows[by_hash[i], at]
        n_written += n_distinct
    return n_written


@inlined
def _differ(first: Int32s, i: int, second: Int32s, j: int) -> bool:
    """Whether row `i` of `first` differs from row `j` of `second`. Both have N columns.

    The XOR of two symbols is 0 only if they are equal, so the OR of all the XORs needs no branch.
    """
    difference = 0
    for at in range(first.shape[1]):
        difference |= first[i, at] ^ second[j, at]
    return difference != 0


@kernel
def _sort_rows(symbols: Int32s) -> None:
    """Sort each row of `symbols` (R, N), in place.

    A bubble sort with `min` and `max` has no branches, which makes it quickest on a few symbols.
    """
    for row in range(len(symbols)):
        for end in range(symbols.shape[1] - 1, 0, -1):
            for at in range(end):
                a, b = symbols[row, at], symbols[row, at + 1]
                symbols[row, at], symbols[row, at + 1] = min(a, b), max(a, b)
