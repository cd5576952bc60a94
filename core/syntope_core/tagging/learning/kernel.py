"""How alike two words are: the covariance of a Gaussian process over words."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray
from scipy import sparse

from syntope_core.arrays import Float32s, Int64s, UInt64s, ranges_of
from syntope_core.tagging.labels import places_in
from syntope_core.tagging.learning.profile import CorpusProfile
from syntope_core.tagging.learning.vectors import USAGE_DIMENSIONS, borrow_vectors, unit_rows
from syntope_core.tagging.spelling import INNER_CAPITAL, find, letters_of, scramble, shapes

# The variance that each kind of likeness explains. These were fitted by gradient descent on the
# training parts of six MasakhaPOS languages and four treebanks together.
USAGE = 1.05
USAGE_SHARPNESS = 2.7
TRAITS = 0.62
CAPITALS = 6.0
SHAPE = 1.4
LENGTH = 0.3
FREQUENCY = 0.05
RARITY = 0.8
CONSTANT = 0.5
TRIGRAMS = 0.55
SUFFIXES = (0.35, 0.02, 0.01, 0.2)
PREFIXES = (0.04, 0.08, 0.01, 0.2)
DECOMPOSED_SUFFIXES = (0.1, 0.03, 0.01)  # in NFD, which parts Hangul syllables and tone marks
CLASSES = (0.01, 0.07, 0.06)
OWN_VARIANCE = 0.6  # what a word shares with no other

RARE_COUNT = 3  # a word with this count has half of the greatest rarity
_WORDS_AT_ONCE = 4096
_MOST_LENDERS = 50_000


@dataclass(frozen=True)
class WordTable:
    """The words of a profile, and after them any others that are labelled or to be tagged."""

    words: pl.Series
    counts: Int64s  # (words,) 0 for the others
    shares: Float32s  # (words,) of the corpus's tokens, counting the others as seen once
    capitals: Float32s  # (words,)
    classes: NDArray[np.int16]  # (words, inductions) -1 for the others
    vectors: NDArray[np.float16]  # (words, dimensions)


def word_table(profile: CorpusProfile, wanted: pl.Series) -> WordTable:
    """The profile's words and the wanted ones, which borrow from known words spelt like them."""
    distinct = wanted.unique().sort()
    others = distinct.filter(places_in(profile.words, distinct) < 0)
    described = np.zeros((0, profile.vectors.shape[1] + 1), np.float32)
    if len(others):
        step = -(-len(profile.words) // _MOST_LENDERS)
        lent = np.column_stack([profile.vectors[::step], profile.capitals[::step]])
        described = borrow_vectors(others, profile.words.gather_every(step), lent)
        described[:, :USAGE_DIMENSIONS] = unit_rows(described[:, :USAGE_DIMENSIONS])
    counts = np.pad(profile.counts, (0, len(others)))
    return WordTable(
        pl.concat([profile.words, others], rechunk=True),
        counts,
        (np.maximum(counts, 1) / profile.n_tokens).astype(np.float32),
        np.concatenate([np.maximum(profile.capitals, _inner_capitals(profile)), described[:, -1]]),
        np.pad(profile.classes, ((0, len(others)), (0, 0)), constant_values=-1),
        np.vstack([profile.vectors, described[:, :-1].astype(np.float16)]),
    )


def _inner_capitals(profile: CorpusProfile) -> Float32s:
    """(words,) the share of each word's tokens in the sample with a capital after a small letter.

    That is how a name is written after a prefix, as in Zulu.
    """
    forms = profile.sample_forms.alias("form").value_counts()
    has_one = forms["form"].str.contains(INNER_CAPITAL).to_numpy()
    rows = places_in(profile.words, profile.folding.words(forms["form"])) + 1
    counts, size = forms["count"].to_numpy(), len(profile.words) + 1
    totals = np.maximum(np.bincount(rows, counts, size), 1)
    return (np.bincount(rows, counts * has_one, size) / totals)[1:].astype(np.float32)


@dataclass(frozen=True)
class _Features:
    """Some words as the kernel sees them."""

    usage: Float32s  # (words, 64) compared by a Gaussian kernel
    dense: Float32s  # (words, features) compared by their dot product
    parts: Any  # sparse (words, keys) affixes, trigrams and classes, compared likewise
    keys: UInt64s  # sorted


def covariance(table: WordTable, rows: Int64s) -> Float32s:
    """(rows, rows), without OWN_VARIANCE."""
    features = _features(table, rows)
    linear = features.dense @ features.dense.T + (features.parts @ features.parts.T).toarray()
    return linear + _usage_kernel(features.usage, features.usage)


def predict(table: WordTable, rows: Int64s, basis: Int64s, weights: Float32s) -> Float32s:
    """(rows, tags): the covariance of some words with those of `basis`, times (basis, tags)."""
    known = _features(table, basis)
    dense_weights, part_weights = known.dense.T @ weights, known.parts.T @ weights
    scores = np.empty((len(rows), weights.shape[1]), np.float32)
    for run in ranges_of(len(rows), _WORDS_AT_ONCE):
        new = _features(table, rows[run.start : run.stop], known.keys)
        linear = new.dense @ dense_weights + new.parts @ part_weights
        scores[run.start : run.stop] = linear + _usage_kernel(new.usage, known.usage) @ weights
    return scores


def _usage_kernel(first: Float32s, second: Float32s) -> Float32s:
    kernel = first @ (USAGE_SHARPNESS * second.T)
    kernel += np.float32(np.log(USAGE) - USAGE_SHARPNESS)
    return np.exp(kernel, out=kernel)


def _features(table: WordTable, rows: Int64s, keys: UInt64s | None = None) -> _Features:
    """With `keys`, only those parts of words are kept."""
    words = table.words.gather(rows)
    letters = letters_of(words)
    lengths = np.maximum(letters.lengths, 1)
    vectors = table.vectors[rows].astype(np.float32)
    dense = [
        TRAITS**0.5 * vectors[:, USAGE_DIMENSIONS:],
        CAPITALS**0.5 * table.capitals[rows, None],
        SHAPE**0.5 * shapes(words),
        LENGTH**0.5 * _bumps(np.log(lengths), np.linspace(0, 2.6, 6), 0.4),
        FREQUENCY**0.5 * _bumps(np.log(table.shares[rows]), np.linspace(-11, -3, 6), 4),
        RARITY**0.5 * RARE_COUNT / (RARE_COUNT + np.maximum(table.counts[rows, None], 1)),
        np.full((len(rows), 1), CONSTANT**0.5),
    ]

    columns = [
        letters.suffixes(len(SUFFIXES)),
        letters.prefixes(len(PREFIXES)),
        letters_of(words.str.normalize("NFD")).suffixes(len(DECOMPOSED_SUFFIXES)),
        scramble(table.classes[rows]),
    ]
    scales = np.sqrt(SUFFIXES + PREFIXES + DECOMPOSED_SUFFIXES + CLASSES)
    named = np.hstack(columns)
    named += np.arange(len(scales), dtype=np.uint64)
    each = np.arange(len(rows))
    found = np.concatenate([named.ravel(), letters.trigrams()])
    owners = np.concatenate([each.repeat(len(scales)), each.repeat(letters.lengths)])
    values = np.concatenate(
        [np.tile(scales, len(rows)), np.sqrt(TRIGRAMS / lengths).repeat(letters.lengths)]
    )
    if keys is None:
        keys = np.unique(found)
    places = find(keys, found)
    kept = places < len(keys)
    cells = values[kept].astype(np.float32), (owners[kept], places[kept])
    parts = sparse.coo_array(cells, (len(rows), len(keys)))
    return _Features(vectors[:, :USAGE_DIMENSIONS], np.hstack(dense, dtype=np.float32), parts, keys)


def _bumps(values: NDArray[Any], centres: NDArray[Any], width: float) -> NDArray[Any]:
    """(values, centres) a soft binning."""
    return np.exp(-((values[:, None] - centres) ** 2) / width)
