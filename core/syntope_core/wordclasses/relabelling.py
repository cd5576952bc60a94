"""From a corpus's sequences of words to the tally of their patterns of classes."""

from collections.abc import Iterable
from itertools import chain

import numpy as np

from syntope_core.arrays import Int32s, Int64s, frozen
from syntope_core.compiled import kernel
from syntope_core.wordclasses.parts import StoredPart
from syntope_core.wordclasses.sequences import Sequences
from syntope_core.wordclasses.trigram_keys import Fields
from syntope_core.wordclasses.trigrams import BLOCK, StoredTrigrams, UInt32s, decode_block
from syntope_core.wordclasses.windows import PADDING, Windows

# If a pattern fits in so many bits, there is room in the CPU's cache for a count of every one.
_DENSE_BITS = 21


def patterns_of(parts: Iterable[StoredPart], class_of_symbol: Int32s) -> Sequences:
    """Each distinct pattern of some parts of one unit, with its count. They are visited in turn."""
    classes = frozen(class_of_symbol, np.int32)
    bits = (int(classes.max()) - PADDING).bit_length()
    first = next(parts := iter(parts))
    parts = chain([first], parts)
    if isinstance(first, Sequences) or bits * first.width > _DENSE_BITS:
        tallies = [_tally(part, classes) for part in parts]
        return Sequences.total(tallies) if tallies[1:] else tallies[0]

    totals = np.zeros(1 << bits * first.width, np.int64)
    for part in parts:
        if isinstance(part, StoredTrigrams):
            _add_codes(part.codes, part.overflows, part.fields, classes, bits, totals)
        windows = part.wide if isinstance(part, StoredTrigrams) else part
        _add_by_key(windows.symbols, windows.counts, classes, bits, totals)
    keys = np.flatnonzero(totals)
    fields = (keys[:, None] >> bits * np.arange(first.width)) & ((1 << bits) - 1)
    return Sequences.from_windows(Windows(fields + PADDING, totals[keys]))


def _tally(part: StoredPart, class_of_symbol: Int32s) -> Sequences:
    if isinstance(part, Sequences):
        return part.relabel(class_of_symbol).tally()
    windows = part.windows() if isinstance(part, StoredTrigrams) else part
    classes = class_of_symbol[windows.symbols]
    classes[windows.symbols == PADDING] = PADDING
    return Sequences.from_windows(Windows(classes, windows.counts).tally())


@kernel
def _add_by_key(
    symbols: Int32s, counts: Int64s, classes: Int32s, bits: int, totals: Int64s
) -> None:
    """Add each window's count to the total of its pattern.

    symbols   (R, N)             the windows, and `counts` (R,) how often each occurs
    classes   (V + 1,)           each symbol's class
    totals    (2**(bits·N),)     added to. A pattern's index has `bits` bits for each position, the
                                 first lowest, which hold 0 for padding and else the class plus 1
    """
    for row in range(len(counts)):
        key = 0
        for at in range(symbols.shape[1]):
            symbol = symbols[row, at]
            if symbol != PADDING:
                key |= (classes[np.uint32(symbol)] - PADDING) << bits * at
        totals[np.uint64(key)] += counts[row]


@kernel
def _add_codes(
    codes: UInt32s, overflows: Int64s, fields: Fields, classes: Int32s, bits: int, totals: Int64s
) -> None:
    """The same as `_add_by_key`, for the keys of one tally's `StoredTrigrams`."""
    counts, columns = np.empty(BLOCK, np.int64), np.empty((3, BLOCK), np.uint32)
    key, at = -1, 0
    for start in range(0, len(codes), BLOCK):
        block = codes[start : start + BLOCK]
        key, at = decode_block(block, overflows, fields, key, at, counts, columns)
        for i in range(len(block)):
            pattern = 0
            for place in range(3):
                pattern |= (classes[columns[place, i]] - PADDING) << bits * place
            totals[np.uint64(pattern)] += counts[i]
