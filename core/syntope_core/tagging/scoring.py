"""The scores of tokens: a linear model over a window of five words.

Each distinct form is scored once for each place in the window, and a token adds up five rows.
Sums are taken in a fixed order, without BLAS, so a token's scores do not depend on its batch.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl
import pyarrow.compute as pc
from numpy.typing import NDArray

from syntope_core.arrays import Float32s, Int64s, UInt64s, offsets_of
from syntope_core.corpus.words import Folding
from syntope_core.tagging.spelling import find, keys_of, letters_of, scramble, shapes

# The columns of `Windows.features`. Tagger files depend on this order.
WORD, CASE, SHAPE, LENGTH = 0, 1, 2, 3
SUFFIXES, PREFIXES, DECOMPOSED_SUFFIXES, CLASSES = (4, 5, 6, 7), (8, 9, 10), (11, 12), (13, 14, 15)
AFFIXES = (*SUFFIXES, *PREFIXES, *DECOMPOSED_SUFFIXES)
SPELLING = (SHAPE, LENGTH, *AFFIXES)
_NEAR = (WORD, CASE, SUFFIXES[1], DECOMPOSED_SUFFIXES[0], *CLASSES)
_FAR = (WORD, CLASSES[1])

OFFSETS = (0, -1, 1, -2, 2)
COLUMNS = ((WORD, CASE, *SPELLING, *CLASSES), _NEAR, _NEAR, _FAR, _FAR)  # read at each offset


@dataclass(frozen=True)
class Windows:
    """Sentences as windows of entries.

    An entry is a distinct form, either at the start of a sentence or inside one. The last entry
    is the boundary, which fills the places of a window that lie outside the sentence.
    """

    entries: Int64s  # (offsets, tokens)
    features: UInt64s  # (entries, columns) keys, which differ from column to column
    rows: Int64s  # (entries,) each one's place among the known words, or their number if unseen


@dataclass(frozen=True)
class FeatureWeights:
    """The scores that features give to tags."""

    keys: UInt64s  # (features,) sorted
    weights: NDArray[np.float16]  # (features + 1, tags) the last row is 0, for all other features

    def score(self, features: UInt64s) -> Float32s:
        """(entries, tags) the sum over the columns of (entries, columns)."""
        scores = np.zeros((len(features), self.weights.shape[1]), np.float32)
        for places in find(self.keys, features.T):
            scores += self.weights.take(places, axis=0)
        return scores

    def without(self, keys: UInt64s) -> "FeatureWeights":
        is_kept = ~np.isin(self.keys, keys)
        return FeatureWeights(self.keys[is_kept], self.weights[np.append(is_kept, True)])


@dataclass(frozen=True)
class WindowWeights:
    """What the words of a window say about the tag of the middle one."""

    by_offset: tuple[FeatureWeights, ...]
    transitions: Float32s  # (offsets, tags, tags) from a word's tag probabilities out of context

    def tables(self, features: UInt64s, probabilities: Float32s) -> list[Float32s]:
        """For each offset, the (entries, tags) scores that an entry gives from there."""
        tables = []
        for weights, columns, matrix in zip(self.by_offset, COLUMNS, self.transitions, strict=True):
            by_tag = np.zeros(probabilities.T.shape, np.float32)
            for shares, row in zip(np.ascontiguousarray(probabilities.T), matrix, strict=True):
                by_tag += row[:, None] * shares
            tables.append(weights.score(features[:, columns]) + by_tag.T)
        return [np.ascontiguousarray(table) for table in tables]

    def without(self, keys: UInt64s) -> "WindowWeights":
        return WindowWeights(tuple(part.without(keys) for part in self.by_offset), self.transitions)


def add_up_windows(tables: list[Float32s], entries: Int64s) -> Float32s:
    """(tokens, tags) from `WindowWeights.tables` and some columns of `Windows.entries`."""
    scores = tables[0].take(entries[0], axis=0)
    for table, neighbours in zip(tables[1:], entries[1:], strict=True):
        scores += table.take(neighbours, axis=0)
    return scores


def softmax(scores: Float32s) -> Float32s:
    """Each row as probabilities."""
    powers = np.exp(scores - scores.max(axis=1, keepdims=True))
    return powers / powers.sum(axis=1, keepdims=True)


def likeliest(scores: Float32s) -> tuple[Int64s, Float32s]:
    """Each row's best tag, and that tag's probability."""
    best = scores.argmax(axis=1)
    return best, 1 / np.exp(scores - np.take_along_axis(scores, best[:, None], axis=1)).sum(axis=1)


def rows_of_forms(word_keys: UInt64s, forms: pl.Series, folding: Folding) -> Int64s:
    """The place of each form's word among some sorted keys, or their number if it is not there."""
    encoded = pc.dictionary_encode(forms.rechunk().to_arrow())
    words = folding.words(pl.Series(encoded.dictionary, dtype=pl.String))
    return find(word_keys, keys_of(words))[encoded.indices.to_numpy()]


def windows_of(
    forms: pl.Series, lengths: Int64s, folding: Folding, known: UInt64s, classes: NDArray[Any]
) -> Windows:
    """`known` has the sorted keys of words, and `classes` a row for each and one for the unseen."""
    encoded = pc.dictionary_encode(forms.rechunk().to_arrow())
    lengths = lengths[lengths > 0]
    coded = encoded.indices.to_numpy().astype(np.int64) * 2
    coded[offsets_of(lengths)[:-1]] += 1
    used = np.bincount(coded) > 0
    form_of_entry, is_first = np.divmod(np.flatnonzero(used), 2)
    written = pl.Series(encoded.dictionary, dtype=pl.String).gather(form_of_entry)

    features = _features(written, folding.words(written), is_first)
    rows = find(known, features[:, WORD])
    features = np.hstack([features, scramble(classes[rows])])
    features = np.pad(features, ((0, 1), (0, 0)))
    features += np.arange(features.shape[1], dtype=np.uint64)

    reach = max(OFFSETS)
    places = np.arange(len(forms)) + reach * np.repeat(np.arange(1, len(lengths) + 1), lengths)
    padded = np.full(len(forms) + reach * (len(lengths) + 1), len(written))
    padded[places] = (np.cumsum(used) - 1)[coded]
    entries = np.stack([padded[places + offset] for offset in OFFSETS])
    return Windows(entries, features, np.append(rows, len(known)))


def _features(forms: pl.Series, words: pl.Series, is_first: Int64s) -> UInt64s:
    """(entries, columns), for the columns before CLASSES."""
    letters = letters_of(words)
    capital = forms.str.contains(r"^[\p{Lu}\p{Lt}]").to_numpy()
    all_capitals = forms.str.contains(r"^\p{Lu}{2}\P{Ll}*$").to_numpy()
    return np.column_stack(
        [
            letters.whole_words(),
            scramble(is_first + 2 * capital + 4 * all_capitals),
            scramble(np.packbits(shapes(words), axis=1)[:, 0]),
            scramble(np.minimum(letters.lengths, 12)),
            letters.suffixes(len(SUFFIXES)),
            letters.prefixes(len(PREFIXES)),
            letters_of(words.str.normalize("NFD")).suffixes(len(DECOMPOSED_SUFFIXES)),
        ]
    )
