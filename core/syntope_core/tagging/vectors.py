"""Dense vectors for words, from their classes, their neighbours and the words spelt like them."""

from collections.abc import Callable
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray
from scipy import sparse

from syntope_core.arrays import Float32s, Int64s, UInt64s, ranges_of
from syntope_core.tagging.spelling import find, letters_of

USAGE_DIMENSIONS = 64
TRAIT_DIMENSIONS = 96
_FITTED_WORDS = 20_000  # the principal axes are those of this many words
_WORDS_AT_ONCE = 20_000
_LONGEST_SUFFIX = 5
_LONGEST_PREFIX = 7
_BLENDING_ROUNDS = 3  # after the first, what a suffix said of a word reaches those with its prefix
_BACK_OFF = 4  # an affix's mean is drawn to that of the shorter affix, as if by so many words
_RARE_COUNT = 5  # at this count, a word's look-alikes have half of their full say


def one_hot(columns: NDArray[Any], n_columns: int) -> Any:
    """A sparse (len(columns), n_columns) matrix with a 1 in each row."""
    ones = np.ones(len(columns), np.float32)
    return sparse.csr_array((ones, columns, np.arange(len(columns) + 1)), (len(columns), n_columns))


def unit_rows(vectors: Float32s) -> Float32s:
    """Each row scaled to length 1. A row of zeros stays."""
    return vectors / np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), 1e-6)


def word_vectors(
    words: pl.Series, counts: Int64s, evidence: Any, sides: list[Any], group_of_word: Int64s
) -> tuple[Float32s, Float32s]:
    """Each word's usage (words, 64), of length 1, and its traits (words, 96).

    `evidence` is a sparse matrix of what the corpus says of each word itself. `sides` holds the
    sparse (words, groups) counts of its left and of its right neighbours.

    Usage is the evidence, for a rare word blended with that of the words with its affixes. Traits
    are those look-alikes' evidence and the neighbours' mean usage.
    """
    own = _principal_components(lambda rows: evidence[rows].toarray(), counts, USAGE_DIMENSIONS)
    letters = letters_of(words.str.normalize("NFD"))
    suffixes, prefixes = letters.suffixes(_LONGEST_SUFFIX), letters.prefixes(_LONGEST_PREFIX)
    rarity = (_RARE_COUNT / (_RARE_COUNT + counts)).astype(np.float32)[:, None]
    usage = own
    for _ in range(_BLENDING_ROUNDS):
        by_suffix, by_prefix = _mean_of_others(suffixes, usage), _mean_of_others(prefixes, usage)
        blend = own * (1 - 0.6 * rarity) + (by_suffix + by_prefix) * 1.5 * rarity
        usage = unit_rows(blend.astype(np.float32, copy=False))

    tokens = counts.astype(np.float32)[:, None]
    members = one_hot(group_of_word, sides[0].shape[1]).T
    group_usage = members @ (usage * tokens) / np.maximum(members @ tokens, 1)

    def traits(rows: Int64s) -> Float32s:
        # The weights were fitted on five treebanks, with those of the kernel.
        return np.hstack(
            [
                by_suffix[rows] * np.sqrt(0.2 + 0.95 * rarity[rows] ** 2),
                by_prefix[rows] * np.sqrt(0.9 + 0.35 * rarity[rows] ** 2),
                *(1.1 * (side[rows] @ group_usage) / (tokens[rows] + 1) for side in sides),
            ]
        )

    return usage, _principal_components(traits, counts, TRAIT_DIMENSIONS)


def borrow_vectors(words: pl.Series, known: pl.Series, vectors: NDArray[Any]) -> Float32s:
    """For words that the corpus lacks, the mean vector of the known words with their affixes."""
    new, old = letters_of(words.str.normalize("NFD")), letters_of(known.str.normalize("NFD"))
    total = np.zeros((len(words), vectors.shape[1]), np.float32)
    for new_keys, old_keys in (
        (new.suffixes(_LONGEST_SUFFIX), old.suffixes(_LONGEST_SUFFIX)),
        (new.prefixes(_LONGEST_PREFIX), old.prefixes(_LONGEST_PREFIX)),
    ):
        mean = np.zeros_like(total)
        for length in range(new_keys.shape[1]):
            affixes, affix_of_word = np.unique(new_keys[:, length], return_inverse=True)
            members = one_hot(find(affixes, old_keys[:, length]), len(affixes) + 1).T
            sums = (members @ vectors)[affix_of_word]
            sizes = members.sum(axis=1)[affix_of_word, None]
            mean = (sums + _BACK_OFF * mean) / (sizes + _BACK_OFF)
        total += mean / 2
    return total


def _mean_of_others(affixes: UInt64s, vectors: Float32s) -> Float32s:
    """The mean vector of the other words with each word's affixes, the longest counting most."""
    mean = np.zeros_like(vectors)
    for keys in affixes.T:
        _, affix_of_word, sizes = np.unique(keys, return_inverse=True, return_counts=True)
        sums = one_hot(affix_of_word, len(sizes)).T @ vectors
        mean *= _BACK_OFF
        mean += sums[affix_of_word]
        mean -= vectors
        mean /= (sizes[affix_of_word, None] - 1 + _BACK_OFF).astype(np.float32)
    return mean


def _principal_components(
    features: Callable[[Int64s], Float32s], counts: Int64s, dimensions: int
) -> Float32s:
    """(words, dimensions). `features` gives the rows of a matrix too large to hold at once."""
    fitted = np.arange(0, len(counts), -(-len(counts) // _FITTED_WORDS))
    weights = np.sqrt(np.minimum(counts[fitted], 20)).astype(np.float32)
    sample = features(fitted)
    mean = weights @ sample / weights.sum()
    sample = (sample - mean) * np.sqrt(weights)[:, None]
    axes = np.linalg.eigh((sample.T @ sample).astype(np.float64))[1][:, -dimensions:]
    axes = axes.astype(np.float32)
    parts = ranges_of(len(counts), _WORDS_AT_ONCE)
    return np.vstack([(features(np.arange(p.start, p.stop)) - mean) @ axes for p in parts])
