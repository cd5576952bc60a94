"""Counted sequences of integer symbols: words or classes, windows or whole sentences.

A tally holds each distinct sequence once, with its count. Sequences are always compared symbol by
symbol. Hashes only decide which part a sequence goes to and where in a tally it stands, so no size
of vocabulary or sentence can make two different sequences count as one.

In the shapes of the arrays, R is the number of rows and S the number of symbols.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import pyarrow as pa

from syntope_core.arrays import Int32s, Int64s, UInt64s, frozen, offsets_of
from syntope_core.compiled import inlined, kernel, mix, table_size
from syntope_core.io import buckets
from syntope_core.units import Unit
from syntope_core.wordclasses.windows import PADDING, Windows


@dataclass(frozen=True)
class Sequences:
    """Rows of symbols, of any lengths, each with a count.

    Row i is `symbols[starts[i]:ends[i]]`, and was seen `counts[i]` times. Rows may overlap and need
    not cover `symbols`, so choosing some of the rows copies no symbols.
    """

    symbols: Int32s  # (S,)
    starts: Int64s  # (R,)
    ends: Int64s  # (R,)
    counts: Int64s  # (R,)

    def __post_init__(self) -> None:
        # Numba compiles a kernel again for each type of array, so all get the same type.
        object.__setattr__(self, "symbols", frozen(self.symbols, np.int32))
        for name in ("starts", "ends", "counts"):
            object.__setattr__(self, name, frozen(getattr(self, name), np.int64))

    @classmethod
    def consecutive(cls, symbols: Int32s, offsets: Int64s, counts: Int64s) -> Self:
        """Rows that lie end to end in `symbols`, between the R + 1 `offsets`."""
        return cls(symbols, offsets[:-1], offsets[1:], counts)

    @classmethod
    def cut(cls, tokens: Int32s, lengths: Int64s, unit: Unit, boundary: int) -> Self:
        """Cut sentences into sequences of the given unit, each with a count of 1.

        The sentences lie end to end in `tokens`, and have the given `lengths`. `boundary` is the
        symbol that windows put at each end of a sentence.
        """
        if unit.window:
            return cls.from_windows(Windows.cut(tokens, lengths, unit.window, boundary))
        return cls.consecutive(tokens, offsets_of(lengths), np.ones(len(lengths), np.int64))

    @classmethod
    def from_windows(cls, windows: Windows) -> Self:
        """The same rows and counts as the windows have, without their padding."""
        rows = windows.symbols
        starts = np.arange(0, rows.size, rows.shape[1])
        ends = starts + rows.shape[1]
        short = np.flatnonzero(rows[:, -1] == PADDING)
        ends[short] -= np.count_nonzero(rows[short] == PADDING, axis=1)
        return cls(rows.ravel(), starts, ends, windows.counts)

    @classmethod
    def from_arrow(cls, batch: pa.RecordBatch) -> Self:
        """Read a batch that `Sequences.to_arrow` or `Windows.to_arrow` wrote."""
        rows = batch["symbols"]
        if isinstance(rows, pa.FixedSizeListArray):
            return cls.from_windows(Windows.from_arrow(batch))
        return cls.consecutive(
            rows.values.to_numpy(), rows.offsets.to_numpy(), batch["count"].to_numpy()
        )

    @classmethod
    def merge(cls, batches: Sequence[pa.RecordBatch]) -> Self:
        """The sum of several tallies, sorted by hash so that their order does not matter."""
        total = cls.from_arrow(pa.concat_batches(batches)).tally()
        return total.take(np.argsort(_hashes(total.symbols, total.starts, total.ends)))

    @classmethod
    def total(cls, tallies: Sequence["Sequences"]) -> Self:
        """The sum of several tallies, with the rows in the order in which they first appear."""
        return cls.from_arrow(pa.concat_batches([tally.to_arrow() for tally in tallies])).tally()

    def __len__(self) -> int:
        return len(self.counts)

    @property
    def lengths(self) -> Int64s:
        return self.ends - self.starts

    def take(self, rows: Int64s) -> Self:
        """The rows with the given indices."""
        return type(self)(self.symbols, self.starts[rows], self.ends[rows], self.counts[rows])

    def relabel(self, mapping: Int32s) -> Self:
        """Replace each symbol by `mapping[symbol]`. A partition turns words into patterns."""
        return type(self)(mapping[self.symbols], self.starts, self.ends, self.counts)

    def tally(self) -> Self:
        """Each distinct sequence once, with its counts added up."""
        hashes = _hashes(self.symbols, self.starts, self.ends)
        rows, counts = _tally(self.symbols, self.starts, self.ends, self.counts, hashes)
        return type(self)(self.symbols, self.starts[rows], self.ends[rows], counts)

    def bags(self) -> Self:
        """The tally of the sequences with their order erased. A bag lists its symbols sorted."""
        symbols, offsets = self.flat()
        _sort_rows(symbols, offsets)
        return self.consecutive(symbols, offsets, self.counts).tally()

    def split_by_bag(self, parts: int) -> list[pa.RecordBatch]:
        """Divide the rows among `parts` batches, keeping all the orderings of a bag together.

        The bags of each part can then be counted without looking at the other parts.
        """
        part = _bag_hashes(self.symbols, self.starts, self.ends) % np.uint64(parts)
        return [self.take(rows).to_arrow() for rows in buckets.group(part, parts)]

    def flat(self) -> tuple[Int32s, Int64s]:
        """A new array with the rows end to end, and the R + 1 offsets between them."""
        offsets = offsets_of(self.lengths)
        return _gather(self.symbols, self.starts, offsets), offsets

    def to_arrow(self) -> pa.RecordBatch:
        """A batch with the columns `symbols` and `count`."""
        symbols, offsets = self.flat()
        rows = pa.LargeListArray.from_arrays(offsets, symbols)
        return pa.record_batch({"symbols": rows, "count": self.counts})

    def spelled(self, names: pa.Array) -> pa.LargeListArray:
        """The rows as lists of `names[symbol]`."""
        symbols, offsets = self.flat()
        return pa.LargeListArray.from_arrays(offsets, names.take(symbols))


@kernel
def _hashes(symbols: Int32s, starts: Int64s, ends: Int64s) -> UInt64s:
    """A hash of each row that depends on the order of its symbols. Returns (R,).

    symbols        (S,)  the rows' symbols
    starts, ends   (R,)  where each row lies in `symbols`
    """
    hashes = np.empty(len(starts), np.uint64)
    for row in range(len(starts)):
        state = np.uint64(0)
        for at in range(starts[row], ends[row]):
            state = mix(state + np.uint64(symbols[at]))
        hashes[row] = state
    return hashes


@kernel
def _bag_hashes(symbols: Int32s, starts: Int64s, ends: Int64s) -> UInt64s:
    """A hash of each row that ignores order: the sum of its symbols' hashes. Returns (R,).

    symbols        (S,)  the rows' symbols
    starts, ends   (R,)  where each row lies in `symbols`
    """
    hashes = np.zeros(len(starts), np.uint64)
    for row in range(len(starts)):
        for at in range(starts[row], ends[row]):
            hashes[row] += mix(symbols[at])
    return hashes


@inlined
def _equal(symbols: Int32s, starts: Int64s, ends: Int64s, a: int, b: int) -> bool:
    """Whether rows `a` and `b` have the same symbols. The arrays are as in `_hashes`."""
    length = ends[a] - starts[a]
    if length != ends[b] - starts[b]:
        return False
    same = True
    for i in range(length):
        same &= symbols[starts[a] + i] == symbols[starts[b] + i]
    return same


@kernel
def _tally(
    symbols: Int32s, starts: Int64s, ends: Int64s, counts: Int64s, hashes: UInt64s
) -> tuple[Int64s, Int64s]:
    """Add up the counts of equal rows, in a hash table with linear probing.

    symbols        (S,)  the rows' symbols
    starts, ends   (R,)  where each row lies in `symbols`
    counts         (R,)  each row's count
    hashes         (R,)  each row's hash

    Returns, for each distinct sequence, the index of its first row and its total count.
    """
    # The table's size is a power of two, so `& mask` is the remainder after dividing by the size.
    mask = table_size(len(starts)) - 1
    slots = np.zeros(mask + 1, np.uint32)  # 0 if free, else 1 + an index into `rows`
    rows = np.empty(len(starts), np.int64)
    totals = np.empty(len(starts), np.int64)
    found = 0
    for row in range(len(starts)):
        slot = np.int64(hashes[row] & np.uint64(mask))
        while slots[slot] and not _equal(symbols, starts, ends, rows[slots[slot] - 1], row):
            slot = (slot + 1) & mask
        if slots[slot]:
            totals[slots[slot] - 1] += counts[row]
        else:
            rows[found] = row
            totals[found] = counts[row]
            found += 1
            slots[slot] = found
    return rows[:found], totals[:found]


@kernel
def _gather(symbols: Int32s, starts: Int64s, offsets: Int64s) -> Int32s:
    """Copy the rows end to end into a new array, of shape (offsets[-1],).

    symbols   (S,)      the rows' symbols
    starts    (R,)      where each row starts in `symbols`
    offsets   (R + 1,)  where each row starts in the result, and where the last one ends
    """
    gathered = np.empty(offsets[-1], np.int32)
    for row in range(len(starts)):
        for i in range(offsets[row + 1] - offsets[row]):
            gathered[offsets[row] + i] = symbols[starts[row] + i]
    return gathered


@kernel
def _sort_rows(symbols: Int32s, offsets: Int64s) -> None:
    """Sort the symbols of each row, in place.

    symbols   (S,)      the rows, end to end
    offsets   (R + 1,)  where each row starts, and where the last one ends

    This is Shell's sort with the gaps 1, 4, 13, 40 and so on. On a row as short as a window it is a
    plain insertion sort, and it is still quick on a very long sentence.
    """
    for row in range(len(offsets) - 1):
        start, end = offsets[row], offsets[row + 1]
        gap = 1
        while 3 * gap + 1 < end - start:
            gap = 3 * gap + 1
        while gap:
            for i in range(start + gap, end):
                symbol = symbols[i]
                at = i
                while at - gap >= start and symbols[at - gap] > symbol:
                    symbols[at] = symbols[at - gap]
                    at -= gap
                symbols[at] = symbol
            gap //= 3
