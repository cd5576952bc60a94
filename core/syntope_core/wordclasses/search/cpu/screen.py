"""A quick estimate of every class for a word, from its neighbours alone and in single precision.

Annealing draws from it, and the other stages take their shortlists from it. With its default
weights it is Brown's criterion (Brown et al., "Class-Based n-gram Models of Natural Language",
1992): Σ n·log n over pairs of classes, less the same sum over the single classes in those pairs.
"""

import math

import numpy as np
from numpy import float32

from syntope_core.arrays import Float32s, Floats, Int32s, Int64s
from syntope_core.compiled import inlined, kernel
from syntope_core.wordclasses.search.alphabet import Alphabet
from syntope_core.wordclasses.search.contexts import Contexts
from syntope_core.wordclasses.search.cpu.fields import field
from syntope_core.wordclasses.search.criteria import ScreenWeights
from syntope_core.wordclasses.search.tallies import Tallies

_VECTOR_WIDTH = 8  # floats in a 256-bit register
_BITS_OF_ROOT_HALF = int(float32(math.sqrt(0.5)).view(np.int32))


def padded(n_classes: int) -> int:
    """The length of a row of scores: whole vectors, so that no loop ends with a scalar tail."""
    return math.ceil(n_classes / _VECTOR_WIDTH) * _VECTOR_WIDTH


@inlined
def estimated_growth(count: float32, n: float32) -> float32:
    """What n more add to count·log count, less n, to within 0.007·n. n must be positive.

    That is n times the mean of the logarithm from count to count + n. The mean is the logarithm at
    the middle less a polynomial in r, the half-width over the middle. Unlike the difference of two
    values of n·log n, this has no large terms that cancel. The coefficients were fitted for the
    least error.
    """
    middle = count + float32(0.5) * n
    # middle = m·2^exponent, as in `entropy.xlogx`. A float32 has 23 bits of fraction.
    bits = float32(middle).view(np.int32)
    exponent = np.int32(np.int32(bits - _BITS_OF_ROOT_HALF) >> 23)
    m = np.int32(bits - np.int32(exponent << 23)).view(np.float32)
    s = (m - float32(1)) / (m + float32(1))
    s2 = s * s
    log_m = s * (float32(2) + s2 * (float32(0.66656) + s2 * float32(0.41209)))
    log_middle = float32(exponent) * float32(math.log(2)) + log_m

    r = float32(0.5) * n / middle
    r2 = r * r
    r4 = r2 * r2
    shortfall = r2 * float32(1 / 6) + r4 * (float32(0.0445) + r4 * r4 * float32(0.095686))
    return n * (log_middle - shortfall)


class Screen:
    """The counts of pairs of classes, and the estimates that follow from them."""

    def __init__(self, alphabet: Alphabet) -> None:
        self._bits = alphabet.bits
        self.pairs = np.zeros((alphabet.size, alphabet.size))  # [a, b] counts a before b
        # The same in single precision and both ways round, as [0, a, b] and [1, b, a], so that
        # every loop over classes runs along a row.
        self._sides = np.zeros((2, alphabet.size, padded(alphabet.size)), float32)
        self._class_counts = np.zeros(padded(alphabet.size))  # at both places of a pair

    def add(self, changes: Tallies) -> None:
        """Add changes to the counts of pairs."""
        tables = self.pairs, self._sides, self._class_counts
        _add_pairs(*tables, changes.keys, changes.counts, self._bits)

    def add_estimates(
        self, pairs: Contexts, class_of_symbol: Int32s, weights: ScreenWeights, scores: Float32s
    ) -> None:
        """Add to `scores` (words, padded K) each word's estimates, up to a constant."""
        _add_estimates(
            self.pairs,
            self._sides,
            self._class_counts,
            self._class_counts.astype(float32),
            pairs.words,
            pairs.starts,
            pairs.ends,
            pairs.rows,
            class_of_symbol,
            float32(weights.pairs),
            float32(weights.bags),
            float32(weights.classes),
            np.zeros((len(self.pairs) + 1, 2)),
            scores,
        )


@inlined
def _add_pair(pairs: Floats, sides: Float32s, a: np.uint64, b: np.uint64, count: float) -> None:
    """Add to the count of a before b, in both of the screen's tables."""
    pairs[a, b] += count
    sides[0, a, b] = sides[1, b, a] = pairs[a, b]


@kernel
def _add_pairs(
    pairs: Floats, sides: Float32s, class_counts: Floats, keys: Int64s, counts: Int64s, bits: int
) -> None:
    """Add the `counts` (n,) of the pairs with these `keys` (n,) to the three tables of `Screen`."""
    for i in range(len(keys)):
        a = np.uint64(field(keys[i], 0, bits))
        b = np.uint64(field(keys[i], 1, bits))
        _add_pair(pairs, sides, a, b, np.float64(counts[i]))
        class_counts[a] += counts[i]
        class_counts[b] += counts[i]


@inlined
def _diagonal_gain(
    count: float32, n: float32, pair_weight: float32, bag_weight: float32
) -> float32:
    """What n more pairs within one class add to the score.

    Such a pair is its own reverse. So as a bag it counts double, at half the weight.
    """
    as_bag = bag_weight * float32(0.5) * estimated_growth(count + count, n + n)
    return pair_weight * estimated_growth(count, n) + as_bag


@kernel
def _add_estimates(
    pairs: Floats,
    sides: Float32s,
    class_counts: Floats,
    class_counts_32: Float32s,
    words: Int64s,
    starts: Int64s,
    ends: Int64s,
    rows: Int32s,
    classes: Int32s,
    pair_weight: float32,
    bag_weight: float32,
    class_weight: float32,
    beside: Floats,
    scores: Float32s,
) -> None:
    """Take each word out of the tables, try it in every class, and put it back.

    pairs, sides, class_counts         the tables of `Screen`, which end as they began
    class_counts_32                    a copy of `class_counts` in single precision
    words, starts, ends, rows          the `Contexts` of windows of two
    classes   (V + 2,)                 each symbol's class
    beside    (alphabet's size + 1, 2) scratch, all 0: how often one word comes after each class,
                                       and before it. The last row stands for the word itself
    scores    (words, padded K)        added to
    """
    n_symbols = len(pairs)
    width = np.uint64(scores.shape[1])
    itself = np.uint64(n_symbols)
    neighbours = np.empty(n_symbols + 2, np.uint64)  # the distinct classes beside one word
    for i in range(len(words)):
        # Count the word's neighbours by class.
        word = words[i]
        own = np.uint64(classes[word])
        classes[word] = n_symbols
        n_neighbours = np.uint64(0)
        for row in range(np.uint64(starts[i]), np.uint64(ends[i])):
            first, second = rows[row, 0], rows[row, 1]
            other = np.uint64(classes[np.uint64(first + second - word)])
            neighbours[n_neighbours] = other  # without a branch: the list grows only if it is new
            is_new = (beside[other, 0] + beside[other, 1] == 0) & (other != itself)
            n_neighbours += np.uint64(is_new)
            beside[other, np.uint64(first == word)] += rows[row, 2]
        classes[word] = own
        doubled = beside[itself, 1]  # how often the word follows itself
        beside[itself, 1] = 0

        # Take the word out.
        uses = 2 * doubled
        _add_pair(pairs, sides, own, own, -doubled)
        for j in range(n_neighbours):
            other = neighbours[j]
            _add_pair(pairs, sides, other, own, -beside[other, 0])
            _add_pair(pairs, sides, own, other, -beside[other, 1])
            uses += beside[other, 0] + beside[other, 1]

        # The term for single classes, and that for the pairs of the word with itself.
        class_counts_32[own] = class_counts[own] - uses
        if uses:
            for k in range(width):
                scores[i, k] += class_weight * estimated_growth(class_counts_32[k], float32(uses))
        class_counts_32[own] = class_counts[own]
        if doubled:
            for k in range(min(width, np.uint64(n_symbols))):
                within = sides[0, k, k]
                scores[i, k] += _diagonal_gain(within, float32(doubled), pair_weight, bag_weight)

        # The terms for the pairs with each class of neighbours.
        for j in range(n_neighbours):
            other = neighbours[j]
            both_sides = float32(beside[other, 0] + beside[other, 1])
            score_before = scores[i, min(other, width - np.uint64(1))]
            for side in range(2):
                n = float32(beside[other, side])
                if n > 0:
                    for k in range(width):
                        scores[i, k] += pair_weight * estimated_growth(sides[side, other, k], n)
            if bag_weight:
                for k in range(width):
                    bag = sides[0, other, k] + sides[1, other, k]
                    scores[i, k] += bag_weight * estimated_growth(bag, both_sides)
            if other < width and (bag_weight or both_sides + doubled > 1):
                # If the word joins these neighbours' own class, the pairs on both sides land on
                # one cell, where their gains do not add. So that one score is computed again.
                within = float32(pairs[other, other] + doubled)
                gain = _diagonal_gain(within, both_sides, pair_weight, bag_weight)
                scores[i, other] = score_before + gain

        # Put the word back.
        _add_pair(pairs, sides, own, own, doubled)
        for j in range(n_neighbours):
            other = neighbours[j]
            _add_pair(pairs, sides, other, own, beside[other, 0])
            _add_pair(pairs, sides, own, other, beside[other, 1])
            beside[other, 0] = beside[other, 1] = 0
