"""From a corpus's windows of words to the tally of their patterns of classes."""

import numpy as np

from syntope_core.arrays import Int32s, Int64s, frozen
from syntope_core.compiled import kernel
from syntope_core.wordclasses.windows import PADDING, Windows

# If a pattern fits in so many bits, there is room in the CPU's cache for a count of every one.
_DENSE_BITS = 21


def patterns_of(windows: Windows, class_of_symbol: Int32s) -> Windows:
    """Each distinct pattern of the windows once, with its count. Padding stays padding."""
    window = windows.symbols.shape[1]
    bits = (int(class_of_symbol.max()) - PADDING).bit_length()
    if bits * window > _DENSE_BITS:
        classes = class_of_symbol[windows.symbols]
        classes[windows.symbols == PADDING] = PADDING
        return Windows(classes, windows.counts).tally()

    totals = np.zeros(1 << bits * window, np.int64)
    _add_by_key(windows.symbols, windows.counts, frozen(class_of_symbol, np.int32), bits, totals)
    keys = np.flatnonzero(totals)
    fields = (keys[:, None] >> bits * np.arange(window)) & ((1 << bits) - 1)
    return Windows(fields + PADDING, totals[keys])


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
