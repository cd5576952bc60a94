"""Dense vectors for words, from their classes, their neighbours and the words spelt like them."""

from collections.abc import Callable
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray
from scipy import sparse

from syntope_core.arrays import Float32s, Int64s, UInt64s
from syntope_core.tagging.spelling import find, letters_of

USAGE_DIMENSIONS = 64
TRAIT_DIMENSIONS = 96
_WORDS_IN_A_BLOCK = 20_000  # which are described at once. The principal axes are those of one block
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


def blocks_of(n_words: int) -> list[slice]:
    """The words in n blocks, each of every n-th word. So all have frequent and rare words alike."""
    n_blocks = -(-n_words // _WORDS_IN_A_BLOCK)
    return [slice(first, None, n_blocks) for first in range(n_blocks)]


def word_vectors(
    words: pl.Series,
    counts: Int64s,
    evidence: Callable[[slice], Float32s],
    sides: Callable[[slice], list[Any]],
    members: Any,
) -> NDArray[np.float16]:
    """(words, 64 + 96) each word's usage, of length 1, and then its traits.

    For a block of words, `evidence` gives what the corpus says of each itself, and `sides` the
    sparse (words, groups) counts of its left and of its right neighbours. The sparse matrix
    `members` (groups, words) has a 1 for each word of a group.

    Usage is the evidence, for a rare word blended with that of the words with its affixes. Traits
    are those look-alikes' evidence and the neighbours' mean usage.
    """
    own = np.empty((len(words), USAGE_DIMENSIONS), np.float32)
    _write_principal_components(evidence, counts, own)
    rarity = (_RARE_COUNT / (_RARE_COUNT + counts)).astype(np.float32)[:, None]
    usage, by_suffix, by_prefix = _blend(words, own, rarity)

    tokens = counts.astype(np.float32)[:, None]
    group_usage = members @ (usage * tokens) / np.maximum(members @ tokens, 1)

    def traits(rows: slice) -> Float32s:
        # The weights were fitted on five treebanks, with those of the kernel.
        return np.hstack(
            [
                by_suffix[rows] * np.sqrt(0.2 + 0.95 * rarity[rows] ** 2),
                by_prefix[rows] * np.sqrt(0.9 + 0.35 * rarity[rows] ** 2),
                *(1.1 * (side @ group_usage) / (tokens[rows] + 1) for side in sides(rows)),
            ]
        )

    vectors = np.empty((len(words), USAGE_DIMENSIONS + TRAIT_DIMENSIONS), np.float16)
    vectors[:, :USAGE_DIMENSIONS] = usage
    _write_principal_components(traits, counts, vectors[:, USAGE_DIMENSIONS:])
    return vectors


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


def _blend(words: pl.Series, own: Float32s, rarity: Float32s) -> tuple[Float32s, ...]:
    """Each word's usage, and the mean usage of the others with its suffixes and its prefixes."""
    letters = letters_of(words.str.normalize("NFD"))
    suffixes, prefixes = letters.suffixes(_LONGEST_SUFFIX), letters.prefixes(_LONGEST_PREFIX)
    usage, by_suffix, by_prefix = own.copy(), np.empty_like(own), np.empty_like(own)
    for _ in range(_BLENDING_ROUNDS):
        _write_mean_of_others(suffixes, usage, by_suffix)
        _write_mean_of_others(prefixes, usage, by_prefix)
        for rows in blocks_of(len(words)):
            borrowed = (by_suffix[rows] + by_prefix[rows]) * 1.5 * rarity[rows]
            usage[rows] = unit_rows(own[rows] * (1 - 0.6 * rarity[rows]) + borrowed)
    return usage, by_suffix, by_prefix


def _write_mean_of_others(affixes: UInt64s, vectors: Float32s, mean: Float32s) -> None:
    """The mean vector of the other words with each word's affixes, the longest counting most."""
    mean[:] = 0
    for keys in affixes.T:
        _, affix_of_word, sizes = np.unique(keys, return_inverse=True, return_counts=True)
        mean *= _BACK_OFF
        mean += (one_hot(affix_of_word, len(sizes)).T @ vectors)[affix_of_word]
        mean -= vectors
        mean /= (sizes[affix_of_word, None] - 1 + _BACK_OFF).astype(np.float32)


def _write_principal_components(
    features: Callable[[slice], Float32s], counts: Int64s, components: NDArray[Any]
) -> None:
    """Fill (words, dimensions). `features` gives a block of a matrix too large to hold at once."""
    blocks = blocks_of(len(counts))
    weights = np.sqrt(np.minimum(counts[blocks[0]], 20)).astype(np.float32)
    sample = features(blocks[0])
    mean = weights @ sample / weights.sum()
    sample = (sample - mean) * np.sqrt(weights)[:, None]
    axes = np.linalg.eigh((sample.T @ sample).astype(np.float64))[1]
    axes = axes[:, -components.shape[1] :].astype(np.float32)
    for rows in blocks:
        components[rows] = (features(rows) - mean) @ axes
