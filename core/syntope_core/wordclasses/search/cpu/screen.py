"""A quick estimate of every class for a word, from its neighbours alone and in single precision.

Annealing draws from it, and the other stages take their shortlists from it. With its default
weights it is Brown's criterion (Brown et al., "Class-Based n-gram Models of Natural Language",
1992): Σ n·log n over pairs of classes, less the same sum over the classes' places in those pairs.
"""

import math
from typing import NamedTuple

import numpy as np

from syntope_core.arrays import Float32s, Floats, Int32s, Int64s
from syntope_core.compiled import inlined, kernel
from syntope_core.wordclasses.search.contexts import Contexts
from syntope_core.wordclasses.search.keys import Alphabet, Tallies, field

_f = np.float32
_Class = int | np.uint64
_LANES = 8  # a row is padded to whole vectors
_ROOT_HALF = int(_f(math.sqrt(0.5)).view(np.int32))


class Weights(NamedTuple):
    """Of Σ n·log n over ordered pairs, over unordered pairs, and over places."""

    pairs: float = 1.0
    bags: float = 0.0
    places: float = -1.0


def padded(classes: int) -> int:
    return -(-classes // _LANES) * _LANES


@inlined
def growth(count: np.float32, n: np.float32) -> np.float32:
    """What n more add to count·log count, less n, to within 0.007·n. n is positive.

    That is n times the mean of the logarithm from count to count + n, which is the logarithm at
    the middle less a polynomial, fitted for the least error, in the half-width over the middle.
    No large terms cancel.
    """
    middle = count + _f(0.5) * n
    bits = _f(middle).view(np.int32)
    exponent = np.int32(np.int32(bits - _ROOT_HALF) >> 23)
    m = np.int32(bits - np.int32(exponent << 23)).view(np.float32)
    s, r = (m - _f(1)) / (m + _f(1)), _f(0.5) * n / middle
    s2, r2 = s * s, r * r
    log = _f(exponent) * _f(math.log(2)) + s * (_f(2) + s2 * (_f(0.66656) + s2 * _f(0.41209)))
    r4 = r2 * r2
    return n * (log - (r2 * _f(1 / 6) + r4 * (_f(0.0445) + r4 * r4 * _f(0.095686))))


class Screen:
    def __init__(self, alphabet: Alphabet) -> None:
        self.alphabet = alphabet
        self.pairs = np.zeros((alphabet.size, alphabet.size))
        # The same both ways round, [0, a, b] and [1, b, a], so that every loop runs along a row.
        self._sides = np.zeros((2, alphabet.size, padded(alphabet.size)), np.float32)
        self._places = np.zeros(padded(alphabet.size))

    def add(self, changes: Tallies) -> None:
        _add(
            self.pairs, self._sides, self._places, changes.keys, changes.counts, self.alphabet.bits
        )

    def add_gains(
        self, pairs: Contexts, classes: Int32s, weights: Weights, scores: Float32s
    ) -> None:
        """Add to (words, padded K) each word's estimate for each class, up to a constant."""
        spans = pairs.words, pairs.starts, pairs.ends, pairs.rows
        single = _f(weights.pairs), _f(weights.bags), _f(weights.places)
        _add_gains(self.pairs, self._sides, self._places, *spans, classes, *single, scores)


@inlined
def _add_pair(pairs: Floats, sides: Float32s, a: _Class, b: _Class, count: float) -> None:
    pairs[a, b] += count
    sides[0, a, b] = sides[1, b, a] = pairs[a, b]


@kernel
def _add(
    pairs: Floats, sides: Float32s, places: Floats, keys: Int64s, counts: Int64s, bits: int
) -> None:
    for i in range(len(keys)):
        a, b = field(keys[i], 0, bits), field(keys[i], 1, bits)
        _add_pair(pairs, sides, a, b, counts[i])
        places[a] += counts[i]
        places[b] += counts[i]


@inlined
def _on_diagonal(
    count: np.float32, n: np.float32, of_pairs: np.float32, of_bags: np.float32
) -> np.float32:
    """A pair within one class is its own reverse, and has half as many orders."""
    return of_pairs * growth(count, n) + of_bags * _f(0.5) * growth(count + count, n + n)


@kernel
def _add_gains(
    pairs: Floats,
    sides: Float32s,
    places: Floats,
    words: Int64s,
    starts: Int64s,
    ends: Int64s,
    rows: Int32s,
    classes: Int32s,
    of_pairs: np.float32,
    of_bags: np.float32,
    of_places: np.float32,
    scores: Float32s,
) -> None:
    """Each word is taken out of the table, tried in every class, and put back."""
    size, width = len(pairs), np.uint64(scores.shape[1])
    itself = np.uint64(size)
    beside = np.zeros((size + 1, 2))  # the word's pairs after, and before, each class
    met, sizes = np.empty(size + 2, np.uint64), places.astype(np.float32)
    for i in range(len(words)):
        word, distinct = words[i], np.uint64(0)
        own, classes[word] = np.uint64(classes[word]), size
        for row in range(np.uint64(starts[i]), np.uint64(ends[i])):
            a, b = rows[row, 0], rows[row, 1]
            other = met[distinct] = np.uint64(classes[np.uint64(a + b - word)])
            distinct += np.uint64((beside[other, 0] + beside[other, 1] == 0) & (other != itself))
            beside[other, np.uint64(a == word)] += rows[row, 2]
        classes[word], doubled, beside[itself, 1] = own, beside[itself, 1], 0

        uses = 2 * doubled
        _add_pair(pairs, sides, own, own, -doubled)
        for j in range(distinct):
            other = met[j]
            _add_pair(pairs, sides, other, own, -beside[other, 0])
            _add_pair(pairs, sides, own, other, -beside[other, 1])
            uses += beside[other, 0] + beside[other, 1]

        sizes[own] = places[own] - uses
        if uses:
            for k in range(width):
                scores[i, k] += of_places * growth(sizes[k], _f(uses))
        sizes[own] = places[own]
        if doubled:
            for k in range(min(width, np.uint64(size))):
                scores[i, k] += _on_diagonal(sides[0, k, k], _f(doubled), of_pairs, of_bags)

        for j in range(distinct):
            other = met[j]
            both = _f(beside[other, 0] + beside[other, 1])
            kept = scores[i, min(other, width - np.uint64(1))]
            for side in range(2):
                n = _f(beside[other, side])
                if n > 0:
                    for k in range(width):
                        scores[i, k] += of_pairs * growth(sides[side, other, k], n)
            if of_bags:
                for k in range(width):
                    scores[i, k] += of_bags * growth(sides[0, other, k] + sides[1, other, k], both)
            if other < width and (of_bags or both + doubled > 1):
                # All of them land on one pair, where their gains do not add.
                twins = _f(pairs[other, other] + doubled)
                scores[i, other] = kept + _on_diagonal(twins, both, of_pairs, of_bags)

        _add_pair(pairs, sides, own, own, doubled)
        for j in range(distinct):
            other = met[j]
            _add_pair(pairs, sides, other, own, beside[other, 0])
            _add_pair(pairs, sides, own, other, beside[other, 1])
            beside[other, 0] = beside[other, 1] = 0
