"""Counting patterns straight from a corpus's distinct windows, with no index by word."""

from collections.abc import Iterable

import numpy as np

from syntope_core.arrays import Int32s
from syntope_core.wordclasses.relabelling import patterns_of
from syntope_core.wordclasses.search.alphabet import Alphabet
from syntope_core.wordclasses.search.hash_table import ScratchTable
from syntope_core.wordclasses.search.tallies import PatternCounts, Tallies, add_up, sum_of
from syntope_core.wordclasses.windows import PADDING, Windows


def count_patterns(
    parts: Iterable[Windows], class_of_word: Int32s, alphabet: Alphabet, window_sizes: list[int]
) -> PatternCounts:
    """The counts of patterns in some parts of a corpus. A size is 2, or that of the windows."""
    class_of_symbol = alphabet.class_of_symbol(class_of_word)
    scratch = ScratchTable()
    counted = []
    for windows in parts:
        window = windows.symbols.shape[1]
        patterns = _packed(patterns_of(windows, class_of_symbol), alphabet)
        by_size = {2: _pairs_in(patterns, window, alphabet, scratch), window: patterns}
        counted.append({size: by_size[size] for size in window_sizes})
    return add_up(counted, alphabet, scratch)


def _packed(patterns: Windows, alphabet: Alphabet) -> Tallies:
    """The same patterns as keys."""
    fields = np.where(patterns.symbols == PADDING, alphabet.padding, patterns.symbols)
    place_values = 1 << alphabet.bits * np.arange(fields.shape[1])
    return Tallies.one_group(fields @ place_values, patterns.counts)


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
