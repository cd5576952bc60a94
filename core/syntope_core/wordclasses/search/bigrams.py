"""The matrix that counts pairs of neighbouring classes."""

import numpy as np

from syntope_core.arrays import Floats
from syntope_core.wordclasses.information import entropy
from syntope_core.wordclasses.search.alphabet import Alphabet
from syntope_core.wordclasses.search.tallies import Tallies


def pair_matrix(bigrams: Tallies, alphabet: Alphabet) -> Floats:
    """[a, b] counts a before b. Counts are whole numbers, which float64 holds exactly."""
    pairs = np.zeros((alphabet.size, alphabet.size))
    second, first = np.divmod(bigrams.keys, 1 << alphabet.bits)
    pairs[first, second] = bigrams.counts
    return pairs


def mutual_information(pairs: Floats) -> float:
    """2·H(class) − H(pair), in nats: Brown's criterion, for one pair of neighbours."""
    return 2 * entropy(pairs.sum(axis=0) + pairs.sum(axis=1)) - entropy(pairs)
