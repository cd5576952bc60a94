"""Counting patterns straight from a corpus's distinct windows, with no index by word."""

from collections.abc import Iterable

import numpy as np
from numpy.typing import NDArray

from syntope_core.arrays import Int32s, Int64s
from syntope_core.compiled import kernel
from syntope_core.wordclasses.search.alphabet import Alphabet
from syntope_core.wordclasses.search.hash_table import ScratchTable, add_count, drain, mask_for
from syntope_core.wordclasses.search.tallies import PatternCounts, Tallies, add_up, sum_of
from syntope_core.wordclasses.windows import Windows


def count_patterns(
    parts: Iterable[Windows], class_of_word: Int32s, alphabet: Alphabet, window_sizes: list[int]
) -> PatternCounts:
    """The counts of patterns in some parts of a corpus. A size is 2, or that of the windows."""
    # With two bytes for each word, twice as much of a large vocabulary stays in the CPU's cache.
    class_of_symbol = alphabet.class_of_symbol(class_of_word).astype(np.uint16)
    scratch = ScratchTable()
    counted = []
    for windows in parts:
        n_rows, window = windows.symbols.shape
        most_keys = min(n_rows, alphabet.size**window)
        slots, found = scratch.arrays(most_keys, most_keys)
        source = windows.symbols, windows.counts, class_of_symbol, alphabet.bits
        n_keys = _count_keys(*source, mask_for(most_keys), slots, found)
        patterns = Tallies.from_drained(np.array([0, n_keys]), found)
        by_size = {2: _pairs_in(patterns, window, alphabet, scratch), window: patterns}
        counted.append({size: by_size[size] for size in window_sizes})
    return add_up(counted, alphabet, scratch)


def _pairs_in(patterns: Tallies, window: int, alphabet: Alphabet, scratch: ScratchTable) -> Tallies:
    """The pairs of neighbours in patterns, each counted once.

    That is a pattern's first pair alone, except in a sentence's last window, where it is all that
    hold no padding.
    """
    bits = alphabet.bits
    is_last = (patterns.keys >> bits * (window - 1)) >= alphabet.boundary
    pairs = []
    for at in range(window - 1):
        keys = (patterns.keys >> bits * at) & ((1 << 2 * bits) - 1)
        is_counted = (is_last | (at == 0)) & ((keys >> bits) != alphabet.padding)
        pairs.append(Tallies.one_group(keys[is_counted], patterns.counts[is_counted]))
    return sum_of(pairs, alphabet.size**2, scratch)


@kernel
def _count_keys(
    symbols: Int32s,
    counts: Int64s,
    classes: NDArray[np.uint16],
    bits: int,
    mask: int,
    slots: Int64s,
    found: Int64s,
) -> int:
    """Add up the windows' counts by the key of their pattern. Returns how many are in `found`.

    symbols   (windows, N)   the windows, and `counts` (windows,) how often each occurs
    classes   (V + 2,)       each symbol's class. Padding is −1, and so finds the last
    mask, slots, found       as in `hash_table`
    """
    end = 0
    for i in range(len(counts)):
        key = np.int64(0)
        for at in range(symbols.shape[1]):
            key |= np.int64(classes[symbols[i, at]]) << bits * at
        end = add_count(slots, mask, found, end, int(key), counts[i])
    return drain(slots, found, 0, end)
