"""Counted windows of three, each packed into one 64-bit key, so that sorting counts them.

A key holds a window's bag, and then the order of its words. From the highest bits down:

    the largest id, scrambled | the middle id | the smallest id | three comparisons

So in sorted keys, equal windows are neighbours, and so are all the windows of a bag. A key is no
hash: the window can be read back from it. Frequent words have small ids, which lets the two smaller
ids do with narrow fields. A window with several very rare words does not fit, and nor does any
other order of its bag. Those few are counted as `Windows`.

In a key, the boundary is 0 and a word is its id plus 1. In a file, a key is a *code* of 32 bits:
its distance from the key before, and then its count. A number that is too large for its field
leaves 0 there, and goes to a list of *overflows*.
"""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from syntope_core.arrays import Int32s, Int64s, frozen, histogram
from syntope_core.compiled import inlined, kernel
from syntope_core.wordclasses.information import Statistics
from syntope_core.wordclasses.sequences import Sequences
from syntope_core.wordclasses.windows import PADDING, Windows, as_lists, as_rows

UInt32s = NDArray[np.uint32]

_ORDER_BITS = 3
_BAG_BITS = 63 - _ORDER_BITS  # keys are signed, so that no sum with an id becomes a float
# The largest id decides a window's part, with these bits of the middle one. They spread a frequent
# word's windows over eight parts.
_SPREAD = 7
_COUNT_BITS = 2  # of a code
_GOLDEN = (5**0.5 - 1) / 2


class _Fields(NamedTuple):
    """How the keys of one vocabulary are laid out."""

    boundary: int  # the symbol, which is the number of words
    small_bits: int
    middle_bits: int
    large_bits: int
    scrambler: int  # an odd number, so multiplying by it can be undone
    unscrambler: int

    @classmethod
    def for_words(cls, n_words: int) -> Self:
        large = n_words.bit_length()
        small = min(large, (_BAG_BITS - large) * 4 // 9)
        middle = min(large, _BAG_BITS - large - small)
        scrambler = int(_GOLDEN * 2**large) | 1
        return cls(n_words, small, middle, large, scrambler, pow(scrambler, -1, 2**large))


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
        n_keys, n_wide = _pack(*text, _Fields.for_words(boundary), keys, wide)
        others = Windows(wide[:n_wide], np.ones(n_wide, np.int64))
        return cls(boundary, *_tally(keys[:n_keys], keys[:0], keys[:0]), others.tally())

    @classmethod
    def merge(cls, batches: Sequence[pa.RecordBatch]) -> Self:
        """The sum of several tallies that `to_arrow` wrote."""
        stored = _Stored(pa.concat_batches(batches))
        keys, counts = stored.keys_and_counts()
        repeated = np.flatnonzero(counts > 1)
        tally = _tally(keys, keys[repeated], counts[repeated] - 1)
        return cls(stored.n_words, *tally, stored.wide.tally())

    def split_by_bag(self, parts: int) -> list[pa.RecordBatch]:
        """Divide the windows among `parts` batches, keeping all the orderings of a bag together."""
        fields = _Fields.for_words(self.n_words)
        shift = fields.middle_bits + fields.small_bits + _ORDER_BITS
        firsts = (np.arange(parts) << fields.large_bits) // parts << shift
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

    def to_arrow(self) -> pa.RecordBatch:
        """A batch of one row, which takes five or six bytes for each window."""
        return self.split_by_bag(1)[0]

    def statistics(self) -> Statistics:
        """The statistics of the windows under the identity."""
        bag_counts = np.empty(len(self.keys), np.int64)
        fields = _Fields.for_words(self.n_words)
        n_bags, twice, thrice = _count_bags(self.keys, self.counts, fields, bag_counts)
        total = int(self.counts.sum())
        of_keys = Statistics(
            lengths=Counter({3: total}),
            patterns=histogram(self.counts),
            bags=histogram(bag_counts[:n_bags]),
            repeats=Counter({1: 3 * total - twice - thrice, 2: twice, 3: thrice}),
        )
        wide = map(Sequences.from_windows, [self.wide, self.wide.bags()])
        return of_keys + Statistics.from_tallies(*wide)


def is_packed(batch: pa.RecordBatch) -> bool:
    """Whether `Trigrams.to_arrow` wrote the batch."""
    return "codes" in batch.schema.names


def unpacked(batch: pa.RecordBatch) -> Windows:
    """The windows of a batch that `Trigrams.to_arrow` wrote."""
    stored = _Stored(batch)
    wide = stored.wide
    keys, counts = stored.keys_and_counts(spare=len(wide.counts))
    symbols = np.empty((len(counts), 3), np.int32)
    _unpack(keys, _Fields.for_words(stored.n_words), symbols)
    symbols[len(keys) :], counts[len(keys) :] = wide.symbols, wide.counts
    return Windows(symbols, counts)


@dataclass(frozen=True)
class _Stored:
    """One or more rows that `Trigrams.to_arrow` wrote."""

    batch: pa.RecordBatch

    @property
    def n_words(self) -> int:
        return int(self.batch["n_words"][0].as_py())

    @property
    def wide(self) -> Windows:
        symbols, counts = self.batch["wide_symbols"].flatten(), self.batch["wide_counts"].flatten()
        return Windows(as_rows(symbols), counts.to_numpy())

    def keys_and_counts(self, spare: int = 0) -> tuple[Int64s, Int64s]:
        """The keys of all rows, and their counts, which have `spare` places after them."""
        codes = self.batch["codes"]
        keys = np.empty(len(codes.flatten()), np.int64)
        counts = np.empty(len(keys) + spare, np.int64)
        _decode(
            frozen(codes.flatten().to_numpy(), np.uint32),
            frozen(codes.value_lengths().to_numpy(), np.int64),
            np.append(self.batch["overflows"].flatten().to_numpy(), 0),
            keys,
            counts,
        )
        return keys, counts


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
def _pack(
    tokens: Int32s, lengths: Int64s, fields: _Fields, keys: Int64s, wide: Int32s
) -> tuple[int, int]:
    """Write each window's key, or else its symbols. Returns how many `keys` and `wide` rows.

    tokens    (tokens,)     the sentences, end to end
    lengths   (sentences,)  how many tokens each sentence has
    keys      (enough,)     written
    wide      (enough, 3)   written
    """
    boundary, small_bits, middle_bits, large_bits, scrambler, _ = fields
    n_keys = n_wide = start = 0
    for length in lengths:
        if not length:
            wide[n_wide, 0], wide[n_wide, 1], wide[n_wide, 2] = boundary, boundary, PADDING
            n_wide += 1
            continue
        x, y = 0, tokens[start] + 1
        for at in range(start + 1, start + length + 1):
            z = tokens[np.uint64(at)] + 1 if at < start + length else 0
            small, large = min(x, y, z), max(x, y, z)
            middle = x + y + z - small - large
            if small >> small_bits | middle >> middle_bits:
                for place, value in enumerate((x, y, z)):
                    wide[n_wide, place] = value - 1 if value else boundary
                n_wide += 1
            else:
                scrambled = _spread(large, middle, fields, 1) * scrambler & (1 << large_bits) - 1
                bag = (scrambled << middle_bits | middle) << small_bits | small
                order = (x > y) + 2 * (y > z) + 4 * (x > z)
                keys[np.uint64(n_keys)] = bag << _ORDER_BITS | order
                n_keys += 1
            x, y = y, z
        start += length
    return n_keys, n_wide


@inlined
def _spread(large: int, middle: int, fields: _Fields, sign: int) -> int:
    """Move the largest id by some eighths of its range, or with a `sign` of -1 move it back."""
    return large + sign * ((middle & _SPREAD) << fields.large_bits >> 3)


@inlined
def _bag_of(key: int, fields: _Fields) -> tuple[int, int, int]:
    """A key's smallest, middle and largest value."""
    small = key >> _ORDER_BITS & (1 << fields.small_bits) - 1
    rest = key >> _ORDER_BITS + fields.small_bits
    middle = rest & (1 << fields.middle_bits) - 1
    large = _spread((rest >> fields.middle_bits) * fields.unscrambler, middle, fields, -1)
    return small, middle, large & (1 << fields.large_bits) - 1


@kernel
def _unpack(keys: Int64s, fields: _Fields, symbols: Int32s) -> None:
    """Write the window of each of the `keys` (R,) to `symbols` (R, 3)."""
    for row in range(len(keys)):
        key = keys[row]
        small, middle, large = _bag_of(key, fields)
        xy, yz, xz = key & 1, key >> 1 & 1, key >> 2 & 1
        # Two comparisons tell whether a place has the smallest, the middle or the largest value.
        x = small + (xy | xz) * (middle - small) + (xy & xz) * (large - middle)
        z = large - (yz | xz) * (large - middle) - (yz & xz) * (middle - small)
        y = small + middle + large - x - z
        symbols[row, 0] = x - 1 if x else fields.boundary
        symbols[row, 1] = y - 1 if y else fields.boundary
        symbols[row, 2] = z - 1 if z else fields.boundary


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
    keys: Int64s, counts: Int64s, fields: _Fields, bag_counts: Int64s
) -> tuple[int, int, int]:
    """Write each bag's count to `bag_counts`, from a tally's `keys` and `counts` (R,).

    Returns the number of bags, and how many windows have a symbol at least twice, and three times.
    """
    n_bags = count = twice = thrice = 0
    previous = -1
    for row in range(len(keys)):
        is_new = keys[row] >> _ORDER_BITS != previous
        previous = keys[row] >> _ORDER_BITS
        n_bags += is_new
        count = count * (not is_new) + counts[row]
        bag_counts[np.uint64(n_bags - 1)] = count
        small, middle, large = _bag_of(keys[row], fields)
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


@kernel
def _decode(
    codes: UInt32s, run_lengths: Int64s, overflows: Int64s, keys: Int64s, counts: Int64s
) -> None:
    """The inverse of `_encode`. `overflows` has a spare place at its end."""
    row = at = np.uint64(0)
    for length in run_lengths:
        key = -1
        for _ in range(length):
            distance, count = codes[row] >> _COUNT_BITS, codes[row] & (1 << _COUNT_BITS) - 1
            key += distance + overflows[at] * (distance == 0)
            at += np.uint64(distance == 0)
            keys[row], counts[row] = key, count + overflows[at] * (count == 0)
            at += np.uint64(count == 0)
            row += np.uint64(1)
