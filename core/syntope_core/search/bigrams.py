"""Brown's criterion, the likelihood of a class-bigram model, for every class at once.

Brown et al., "Class-Based n-gram Models of Natural Language", 1992. Up to a constant it is
Σ n·log n over pairs of classes, less the same sum over the classes' places in those pairs.
"""

import numpy as np

from syntope_core.arrays import Floats, Int32s, Int64s
from syntope_core.compiled import inlined, kernel
from syntope_core.information import entropy
from syntope_core.search.entropy import xlogx
from syntope_core.search.keys import Alphabet, Tallies, field

# What the table holds for each count n: n itself, n·log n, and what one more would add to that.
_COUNT, _TERM, _STEP = range(3)


class Bigrams:
    """The table of class pairs. Its counts are whole numbers, which float64 holds exactly."""

    def __init__(self, alphabet: Alphabet) -> None:
        self.alphabet = alphabet
        # Both ways round, [0, a, :, b] and [1, b, :, a], so that every loop runs along a row.
        self._table = np.zeros((2, alphabet.size, 3, alphabet.size))
        self._places = np.zeros(alphabet.size)

    @property
    def pairs(self) -> Floats:
        return self._table[0, :, _COUNT]

    def add(self, changes: Tallies) -> None:
        _add(self._table, self._places, changes.keys, changes.counts, self.alphabet.bits)

    def entries(self) -> Tallies:
        first, second = np.nonzero(self.pairs)
        counts = self.pairs[first, second].astype(np.int64)
        return Tallies.single(first | second << self.alphabet.bits, counts)

    def mutual_information(self) -> float:
        """2·H(class) − H(pair), in nats: the criterion, for one pair of neighbours."""
        return 2 * entropy(self._places) - entropy(self.pairs)

    def add_gains(self, frames: Tallies, current: Int32s, scores: Floats) -> None:
        """Add to (words, K) the likelihood with each word in each class, up to a constant."""
        _add_gains(
            self._table,
            self._places,
            frames.offsets,
            frames.keys,
            frames.counts,
            current,
            self.alphabet.bits,
            scores,
        )


@inlined
def _add_pair(table: Floats, places: Floats, key: int, count: int, fill: int, bits: int) -> None:
    """Add a pair, with the class `fill` in any holes."""
    hole, a, b = (1 << bits) - 1, field(key, 0, bits), field(key, 1, bits)
    a, b = fill if a == hole else a, fill if b == hole else b
    n = table[0, a, _COUNT, b] + count
    term = xlogx(n)
    table[0, a, _COUNT, b] = table[1, b, _COUNT, a] = n
    table[0, a, _TERM, b] = table[1, b, _TERM, a] = term
    table[0, a, _STEP, b] = table[1, b, _STEP, a] = xlogx(n + 1) - term
    places[a] += count
    places[b] += count


@kernel
def _add(table: Floats, places: Floats, keys: Int64s, counts: Int64s, bits: int) -> None:
    for i in range(len(keys)):
        _add_pair(table, places, keys[i], counts[i], 0, bits)


@kernel
def _add_gains(
    table: Floats,
    places: Floats,
    offsets: Int64s,
    keys: Int64s,
    counts: Int64s,
    current: Int32s,
    bits: int,
    scores: Floats,
) -> None:
    """Each word is taken out of the table, tried in every class, and put back."""
    hole, classes = (1 << bits) - 1, scores.shape[1]
    gains, twins = np.empty(classes), np.empty(classes)
    beside = np.zeros((2, len(places)))  # the word's pairs after, and before, each class
    for word in range(len(current)):
        frames = range(offsets[word], offsets[word + 1])
        for i in frames:
            _add_pair(table, places, keys[i], -counts[i], current[word], bits)
        for k in range(classes):
            gains[k] = beside[0, k] = beside[1, k] = 0
            twins[k] = table[0, k, _COUNT, k]

        doubled = uses = 0
        for i in frames:
            a, b, n = field(keys[i], 0, bits), field(keys[i], 1, bits), counts[i]
            uses += n * ((a == hole) + (b == hole))
            if a == b:
                doubled = n
                continue
            side, other = np.uint64(a == hole), np.uint64(min(a, b))
            beside[side, other] = n
            if n == 1:
                for k in range(classes):
                    gains[k] += table[side, other, _STEP, k]
            else:
                for k in range(classes):
                    grown = xlogx(table[side, other, _COUNT, k] + n)
                    gains[k] += grown - table[side, other, _TERM, k]

        for k in range(classes):
            others = places[k] + beside[0, k] + beside[1, k]  # its neighbours left with its pairs
            scores[word, k] += gains[k] - (xlogx(others + uses) - xlogx(others))
        for k in range(classes):
            # Up to three frames land on the pair (k, k), where their gains do not add.
            after, before, n = beside[0, k], beside[1, k], twins[k]
            if doubled + after * before:
                together = xlogx(n + after + before + doubled) + xlogx(n)
                scores[word, k] += together - xlogx(n + after) - xlogx(n + before)
        for i in frames:
            _add_pair(table, places, keys[i], counts[i], current[word], bits)
