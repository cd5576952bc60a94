"""From a tally of patterns, as scoring counts them, to the keys and pairs that a search uses."""

import numpy as np

from syntope_core.wordclasses.search.alphabet import Alphabet
from syntope_core.wordclasses.search.hash_table import ScratchTable
from syntope_core.wordclasses.search.tallies import Tallies, sum_of
from syntope_core.wordclasses.sequences import Sequences


def as_keys(patterns: Sequences, window: int, alphabet: Alphabet) -> Tallies:
    """The patterns packed into keys, with padding after those that are shorter than the window."""
    keys = np.zeros(len(patterns), np.int64)
    for at in range(window):
        classes = patterns.symbols.take(patterns.starts + at, mode="clip").astype(np.int64)
        keys |= np.where(at < patterns.lengths, classes, alphabet.padding) << (alphabet.bits * at)
    return Tallies.one_group(keys, patterns.counts)


def pairs_in(patterns: Tallies, window: int, alphabet: Alphabet) -> Tallies:
    """The pairs of neighbours in a corpus's patterns, each counted once.

    That is a pattern's first pair alone, except in a sentence's last window, where it is all that
    hold no padding.
    """
    bits = alphabet.bits
    is_last = (patterns.keys >> (bits * (window - 1))) >= alphabet.boundary
    pairs = []
    for at in range(window - 1):
        keys = (patterns.keys >> (bits * at)) & ((1 << (2 * bits)) - 1)
        is_counted = (is_last | (at == 0)) & ((keys >> bits) != alphabet.padding)
        pairs.append(Tallies.one_group(keys[is_counted], patterns.counts[is_counted]))
    return sum_of(pairs, alphabet.size**2, ScratchTable())
