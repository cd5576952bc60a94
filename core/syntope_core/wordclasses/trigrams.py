"""Counting windows of three by sorting their keys (see `trigram_keys`).

In sorted keys, equal windows are neighbours, and so are all the windows of a bag. The few windows
that no key holds are counted as `Windows`.

In a file, a key is a *code* of 32 bits: its distance from the key before, and then its count. A
number that is too large for its field leaves 0 there, and goes to a list of *overflows*.
"""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar, Self

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from syntope_core.arrays import Int32s, Int64s, frozen, histogram
from syntope_core.compiled import inlined, kernel
from syntope_core.wordclasses.information import Statistics
from syntope_core.wordclasses.sequences import Sequences
from syntope_core.wordclasses.trigram_keys import ORDER_BITS, Fields, bag_of, pack, window_of
from syntope_core.wordclasses.windows import Windows, as_lists, as_rows

UInt32s = NDArray[np.uint32]

_COUNT_BITS = 2  # of a code
BLOCK = 1024  # so many decoded windows stay in the fastest cache


@dataclass(frozen=True)
class Trigrams:
    """Each distinct window of three once, with its count."""

    n_words: int
    keys: Int64s  # (R,) rising
    counts: Int64s  # (R,)
    wide: Windows  # those that no key holds

    @classmethod
    def cut(cls, tokens: Int32s, lengths: Int64s, boundary: int) -> Self:
        """Count the windows that `Windows.cut` gives."""
        keys = np.empty(len(tokens), np.int64)
        wide = np.empty((len(tokens) + len(lengths), 3), np.int32)  # only its start is touched
        text = frozen(tokens, np.int32), frozen(lengths, np.int64)
        n_keys, n_wide = pack(*text, Fields.for_words(boundary), keys, wide)
        others = Windows(wide[:n_wide], np.ones(n_wide, np.int64))
        return cls(boundary, *_tally(keys[:n_keys], keys[:0], keys[:0]), others.tally())

    @classmethod
    def merge(cls, batches: Sequence[pa.RecordBatch]) -> Self:
        """The sum of several tallies that `split_by_bag` wrote."""
        stored = StoredTrigrams.from_arrow(pa.concat_batches(batches))
        keys, repeated, further = (np.empty(len(stored.codes), np.int64) for _ in range(3))
        n = _list_keys(stored.codes, stored.run_lengths, stored.overflows, keys, repeated, further)
        tally = _tally(keys, repeated[:n], further[:n])
        return cls(stored.fields.boundary, *tally, stored.wide.tally())

    def split_by_bag(self, parts: int) -> list[pa.RecordBatch]:
        """Divide the windows among `parts` batches, keeping all the orderings of a bag together.

        A batch has one row, and five or six bytes for each window. With k times as many parts, each
        of these is cut into k that follow one another.
        """
        firsts = Fields.for_words(self.n_words).first_keys(parts)
        offsets = np.append(np.searchsorted(self.keys, firsts), len(self.keys))
        codes = np.empty(len(self.keys), np.uint32)
        overflows = np.empty(2 * len(self.keys) + 1, np.int64)  # only its start is touched
        overflow_offsets = _encode(self.keys, self.counts, offsets, codes, overflows)
        wide_symbols, wide_counts, wide_offsets = self.wide.grouped(parts, by_bag=True)
        lists = pa.LargeListArray.from_arrays
        columns = {
            "n_words": np.full(parts, self.n_words),
            "codes": lists(offsets, codes),
            "overflows": lists(overflow_offsets, overflows[: overflow_offsets[-1]]),
            "wide_symbols": lists(wide_offsets, as_lists(wide_symbols)),
            "wide_counts": lists(wide_offsets, wide_counts),
        }
        batch = pa.record_batch(columns)
        return [batch[part : part + 1] for part in range(parts)]

    def statistics(self) -> Statistics:
        """The statistics of the windows under the identity."""
        bag_counts = np.empty(len(self.keys), np.int64)
        fields = Fields.for_words(self.n_words)
        n_bags, twice, thrice = _count_bags(self.keys, self.counts, fields, bag_counts)
        total = int(self.counts.sum())
        of_keys = Statistics(
            lengths=+Counter({3: total}),
            patterns=histogram(self.counts),
            bags=histogram(bag_counts[:n_bags]),
            repeats=+Counter({1: 3 * total - twice - thrice, 2: twice, 3: thrice}),
        )
        wide = map(Sequences.from_windows, [self.wide, self.wide.bags()])
        return of_keys + Statistics.from_tallies(*wide)


@dataclass(frozen=True)
class StoredTrigrams:
    """One or more tallies, as `Trigrams.split_by_bag` wrote them."""

    fields: Fields
    codes: UInt32s  # (R,)
    run_lengths: Int64s  # how many of the codes each tally has
    overflows: Int64s  # with a spare place at the end
    wide: Windows
    width: ClassVar[int] = 3

    @classmethod
    def from_arrow(cls, batch: pa.RecordBatch) -> Self:
        symbols, counts = batch["wide_symbols"].flatten(), batch["wide_counts"].flatten()
        return cls(
            Fields.for_words(batch["n_words"][0].as_py()),
            frozen(batch["codes"].flatten().to_numpy(), np.uint32),
            frozen(batch["codes"].value_lengths().to_numpy(), np.int64),
            np.append(batch["overflows"].flatten().to_numpy(), 0),
            Windows(as_rows(symbols), counts.to_numpy()),
        )

    def windows(self) -> Windows:
        """The windows of a single tally."""
        n_keys = len(self.codes)
        counts = np.empty(n_keys + len(self.wide.counts), np.int64)
        symbols = np.empty((len(counts), 3), np.int32)
        _unpack(self.codes, self.overflows, self.fields, symbols, counts)
        symbols[n_keys:], counts[n_keys:] = self.wide.symbols, self.wide.counts
        return Windows(symbols, counts)


def _tally(keys: Int64s, repeated: Int64s, further: Int64s) -> tuple[Int64s, Int64s]:
    """The distinct keys, rising, and their counts. This overwrites `keys`.

    Each of the `keys` counts once, and each of the `repeated` ones `further` times more. Most keys
    are not repeated, and bare numbers sort several times as fast as pairs.
    """
    keys.sort()
    order = np.argsort(repeated)
    counts = np.empty(len(keys), np.int64)
    n_distinct = _count_runs(keys, np.append(repeated[order], -1), further[order], counts)
    return keys[:n_distinct], counts[:n_distinct]


@kernel
def _count_runs(keys: Int64s, repeated: Int64s, further: Int64s, counts: Int64s) -> int:
    """Move each distinct key to the front of the sorted `keys`, and return how many there are.

    repeated   (n + 1,)   some of the keys, sorted, and then -1
    further    (n,)       what each of those adds to its key's count
    counts     (keys,)    written
    """
    n_distinct = count = 0
    previous = -1
    for key in keys:  # whether a key is new cannot be predicted, so this loop has no branch
        is_new = key != previous
        n_distinct += is_new
        count = count * (not is_new) + 1
        keys[np.uint64(n_distinct - 1)] = previous = key
        counts[np.uint64(n_distinct - 1)] = count
    row = at = np.uint64(0)
    while repeated[at] >= 0:
        is_found = keys[row] == repeated[at]
        counts[row] += further[at] * is_found
        at += np.uint64(is_found)
        row += np.uint64(not is_found)
    return n_distinct


@kernel
def _count_bags(
    keys: Int64s, counts: Int64s, fields: Fields, bag_counts: Int64s
) -> tuple[int, int, int]:
    """Write each bag's count to `bag_counts`, from a tally's `keys` and `counts` (R,).

    Returns the number of bags, and how many windows have a symbol at least twice, and three times.
    """
    n_bags = count = twice = thrice = 0
    previous = -1
    for row in range(len(keys)):
        is_new = keys[row] >> ORDER_BITS != previous
        previous = keys[row] >> ORDER_BITS
        n_bags += is_new
        count = count * (not is_new) + counts[row]
        bag_counts[np.uint64(n_bags - 1)] = count
        small, middle, large = bag_of(keys[row], fields)
        twice += counts[row] * ((small == middle) | (middle == large))
        thrice += counts[row] * (small == large)
    return n_bags, twice, thrice


@kernel
def _encode(
    keys: Int64s, counts: Int64s, offsets: Int64s, codes: UInt32s, overflows: Int64s
) -> Int64s:
    """Write `codes` (R,) and `overflows` for each run of keys between `offsets` (runs + 1,).

    Returns the offsets of the runs among the overflows.
    """
    overflow_offsets = np.zeros(len(offsets), np.int64)
    n_overflows = np.uint64(0)
    for run in range(len(offsets) - 1):
        previous = -1
        for row in range(np.uint64(offsets[run]), np.uint64(offsets[run + 1])):
            distance, count, previous = keys[row] - previous, counts[row], keys[row]
            distance_fits, count_fits = distance < 1 << 32 - _COUNT_BITS, count < 1 << _COUNT_BITS
            codes[row] = distance * distance_fits << _COUNT_BITS | count * count_fits
            overflows[n_overflows] = distance
            n_overflows += np.uint64(not distance_fits)
            overflows[n_overflows] = count
            n_overflows += np.uint64(not count_fits)
        overflow_offsets[run + 1] = n_overflows
    return overflow_offsets


@inlined
def _decoded(code: np.uint32, previous: int, overflows: Int64s, at: int) -> tuple[int, int, int]:
    """A code's key and count, and the next place in `overflows`. Before a first key comes -1."""
    distance, count = int(code >> _COUNT_BITS), int(code & (1 << _COUNT_BITS) - 1)
    key = previous + distance + overflows[np.uint64(at)] * (distance == 0)
    at += distance == 0
    return key, count + overflows[np.uint64(at)] * (count == 0), at + (count == 0)


@kernel
def _list_keys(
    codes: UInt32s,
    run_lengths: Int64s,
    overflows: Int64s,
    keys: Int64s,
    repeated: Int64s,
    further: Int64s,
) -> int:
    """Decode several tallies into the arrays (R,) that `_tally` takes. Returns how many repeat."""
    row = n_repeated = np.uint64(0)
    at = 0
    for length in run_lengths:
        key = -1
        for _ in range(length):
            key, count, at = _decoded(codes[row], key, overflows, at)
            keys[row] = repeated[n_repeated] = key
            further[n_repeated] = count - 1
            n_repeated += np.uint64(count > 1)
            row += np.uint64(1)
    return int(n_repeated)


@inlined
def decode_block(
    codes: UInt32s,
    overflows: Int64s,
    fields: Fields,
    key: int,
    at: int,
    counts: Int64s,
    columns: UInt32s,
) -> tuple[int, int]:
    """Decode at most BLOCK codes into `counts` (BLOCK,) and the symbols `columns` (3, BLOCK).

    `key` and `at` are as in `_decoded`, and are returned for the next block. In blocks, the
    arithmetic on keys has a loop to itself, which is vectorised.
    """
    keys = np.empty(BLOCK, np.int64)
    for i in range(len(codes)):
        key, counts[i], at = _decoded(codes[i], key, overflows, at)
        keys[i] = key
    for i in range(len(codes)):
        columns[0, i], columns[1, i], columns[2, i] = window_of(keys[i], fields)
    return key, at


@kernel
def _unpack(
    codes: UInt32s, overflows: Int64s, fields: Fields, symbols: Int32s, counts: Int64s
) -> None:
    """Decode one tally into `symbols` (R, 3) and `counts` (R,)."""
    columns = np.empty((3, BLOCK), np.uint32)
    key, at = -1, 0
    for start in range(0, len(codes), BLOCK):
        block, rows = codes[start : start + BLOCK], symbols[start:]
        key, at = decode_block(block, overflows, fields, key, at, counts[start:], columns)
        for i in range(len(block)):
            rows[i, 0], rows[i, 1], rows[i, 2] = columns[0, i], columns[1, i], columns[2, i]
