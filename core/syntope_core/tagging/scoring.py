"""The scores of tokens: a linear model over a window of five words.

Each distinct form is scored once for each place in the window, and a token adds up five rows.
Sums are taken in a fixed order, without BLAS, so a token's scores do not depend on its batch.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np
import polars as pl
from numpy.typing import NDArray

from syntope_core.arrays import Float32s, Int64s, UInt64s, offsets_of, ranges_of
from syntope_core.corpus.words import Folding
from syntope_core.tagging.series import distinct_of
from syntope_core.tagging.spelling import INNER_CAPITAL, find, keys_of, letters_of, scramble, shapes

# The columns of `Windows.features`. Tagger files depend on this order.
WORD, CASE, SHAPE, LENGTH = 0, 1, 2, 3
SUFFIXES, PREFIXES, DECOMPOSED_SUFFIXES, CLASSES = (4, 5, 6, 7), (8, 9, 10), (11, 12), (13, 14, 15)
CAPITALS = 16  # as CASE, but it also tells of a capital inside the word
# The remaining columns, each of which joins two earlier ones.
PAIRS = dict(
    enumerate(
        [
            *((CAPITALS, other) for other in (SHAPE, SUFFIXES[0], *PREFIXES[:2])),
            (SUFFIXES[0], PREFIXES[0]),
            (SUFFIXES[0], PREFIXES[1]),
        ],
        CAPITALS + 1,
    )
)
AFFIXES = (*SUFFIXES, *PREFIXES, *DECOMPOSED_SUFFIXES)
SPELLING = (SHAPE, LENGTH, *AFFIXES)
_NEAR = (WORD, CASE, SUFFIXES[1], DECOMPOSED_SUFFIXES[0], *CLASSES, SHAPE, PREFIXES[1])
_FAR = (WORD, CLASSES[1])

OFFSETS = (0, -1, 1, -2, 2)
COLUMNS = ((WORD, CASE, *SPELLING, *CLASSES, CAPITALS), _NEAR, _NEAR, _FAR, _FAR)  # at each offset
# These are read beside an unseen word's n-grams. Only a dictionary gives weights to its WORD.
OF_UNSEEN_WORDS = (*SPELLING, CAPITALS, *PAIRS, WORD)

_WORDS_AT_ONCE = 2048
_ODD = 0x9E3779B97F4A7C15  # so that the order of a pair counts
_LONGEST_NGRAM = 4
_USUAL_NGRAMS = 26  # a word with so many gives each the value 1, and a longer word less


class Features(NamedTuple):
    """Features of which an entry may have any number."""

    keys: UInt64s
    owners: Int64s  # the entry of each
    values: Float32s

    @classmethod
    def of_columns(cls, keys: UInt64s) -> Self:
        """From (entries, columns)."""
        owners = np.arange(len(keys)).repeat(keys.shape[1])
        return cls(keys.ravel(), owners, np.ones(len(owners), np.float32))

    @classmethod
    def of_ngrams(cls, words: pl.Series) -> Self:
        """The runs of letters in each word, in the order of the words."""
        keys, owners = letters_of(words).ngrams(_LONGEST_NGRAM)
        return cls(keys, owners, np.sqrt(_USUAL_NGRAMS / np.bincount(owners), dtype="f4")[owners])

    def joined(self, other: "Features") -> "Features":
        return Features(
            np.append(self.keys, other.keys),
            np.append(self.owners, other.owners),
            np.append(self.values, other.values),
        )


@dataclass(frozen=True)
class Windows:
    """Sentences as windows of entries.

    An entry is a distinct form, either at the start of a sentence or inside one. The last entry
    is the boundary, which fills the places of a window that lie outside the sentence.
    """

    entries: Int64s  # (offsets, tokens)
    features: UInt64s  # (entries, columns) keys, which differ from column to column
    rows: Int64s  # (entries,) each one's place among the known words, or their number if unseen
    words: pl.Series  # of the entries but the boundary

    @property
    def boundary(self) -> int:
        return len(self.words)


@dataclass(frozen=True)
class FeatureWeights:
    """The scores that features give to tags."""

    keys: UInt64s  # (features,) sorted
    weights: NDArray[np.float16]  # (features + 1, tags) the last row is 0, for all other features

    @classmethod
    def of_rows(cls, keys: UInt64s, weights: NDArray[Any]) -> Self:
        """From sorted keys and a row of weights for each."""
        return cls(keys, np.pad(weights, ((0, 1), (0, 0))).astype(np.float16))

    @classmethod
    def empty(cls, n_tags: int) -> Self:
        return cls.of_rows(np.zeros(0, np.uint64), np.zeros((0, n_tags)))

    @cached_property
    def _single_precision(self) -> Float32s:
        """Converting each row as it is used would take most of the time of tagging."""
        return self.weights.astype(np.float32)

    def score(self, features: UInt64s) -> Float32s:
        """(entries, tags) the sum over the columns of (entries, columns)."""
        scores = np.zeros((len(features), self.weights.shape[1]), np.float32)
        for places in find(self.keys, features.T):
            scores += self._single_precision.take(places, axis=0)
        return scores

    def score_ngrams(self, words: pl.Series) -> Float32s:
        """(words, tags) the sum over each word's runs of letters."""
        scores = np.empty((len(words), self.weights.shape[1]), np.float32)
        for run in ranges_of(len(words), _WORDS_AT_ONCE):
            keys, owners, values = Features.of_ngrams(words[run.start : run.stop])
            firsts = offsets_of(np.bincount(owners))[:-1]
            rows = self._single_precision.take(find(self.keys, keys), axis=0)
            scores[run.start : run.stop] = np.add.reduceat(rows, firsts) * values[firsts, None]
        return scores

    def only(self, keys: UInt64s) -> "FeatureWeights":
        is_kept = np.isin(self.keys, keys)
        return FeatureWeights(self.keys[is_kept], self.weights[np.append(is_kept, True)])

    def times(self, factor: float) -> "FeatureWeights":
        return FeatureWeights(self.keys, (factor * self._single_precision).astype(np.float16))

    def plus(self, other: "FeatureWeights") -> "FeatureWeights":
        """Weights whose scores are the sum of the two's."""
        keys = np.union1d(self.keys, other.keys)
        return FeatureWeights.of_rows(keys, self.score(keys[:, None]) + other.score(keys[:, None]))


@dataclass(frozen=True)
class WindowWeights:
    """What the words of a window say about the tag of the middle one."""

    by_offset: tuple[FeatureWeights, ...]
    transitions: Float32s  # (offsets, tags, tags) from a word's tag probabilities out of context

    @classmethod
    def empty(cls, n_tags: int) -> Self:
        transitions = np.zeros((len(OFFSETS), n_tags, n_tags), np.float32)
        return cls((FeatureWeights.empty(n_tags),) * len(OFFSETS), transitions)

    def table(self, place: int, features: UInt64s, probabilities: Float32s) -> Float32s:
        """The (entries, tags) scores that entries give from a place in OFFSETS."""
        by_tag = np.zeros(probabilities.T.shape, np.float32)
        by_share = np.ascontiguousarray(probabilities.T)
        for shares, row in zip(by_share, self.transitions[place], strict=True):
            by_tag += row[:, None] * shares
        return self.by_offset[place].score(features[:, COLUMNS[place]]) + by_tag.T

    def scores(self, windows: Windows, probabilities: Float32s, tokens: Int64s) -> Float32s:
        """(tokens, tags) for some tokens, from the entries' probabilities out of context."""
        places = range(len(OFFSETS))
        tables = [self.table(place, windows.features, probabilities) for place in places]
        return add_up_windows(tables, windows.entries[:, tokens])

    def only(self, keys: UInt64s) -> "WindowWeights":
        return WindowWeights(tuple(part.only(keys) for part in self.by_offset), self.transitions)

    def plus(self, other: "WindowWeights") -> "WindowWeights":
        by_offset = map(FeatureWeights.plus, self.by_offset, other.by_offset)
        return WindowWeights(tuple(by_offset), self.transitions + other.transitions)


def add_up_windows(tables: list[Float32s], entries: Int64s) -> Float32s:
    """(tokens, tags) from a table for each offset, and the (offsets, tokens) rows in them."""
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
    distinct, form_of_token = distinct_of(forms)
    return find(word_keys, keys_of(folding.words(distinct)))[form_of_token]


def windows_of(
    forms: pl.Series, lengths: Int64s, folding: Folding, known: UInt64s, classes: NDArray[Any]
) -> Windows:
    """`known` has the sorted keys of words, and `classes` a row for each and one for the unseen."""
    distinct, form_of_token = distinct_of(forms)
    lengths = lengths[lengths > 0]
    coded = form_of_token * 2
    coded[offsets_of(lengths)[:-1]] += 1
    used = np.bincount(coded) > 0
    form_of_entry, is_first = np.divmod(np.flatnonzero(used), 2)
    written = distinct.gather(form_of_entry)

    words = folding.words(written)
    features = _features(written, words, is_first)
    rows = find(known, features[:, WORD])
    inner_capital = written.str.contains(INNER_CAPITAL).to_numpy()
    capitals = scramble(features[:, CASE] + inner_capital)
    features = np.column_stack([features, scramble(classes[rows]), capitals])
    first, second = np.array([*PAIRS.values()]).T
    pairs = np.uint64(_ODD) * features[:, first] + features[:, second]
    features = np.pad(np.hstack([features, pairs]), ((0, 1), (0, 0)))
    features += np.arange(features.shape[1], dtype=np.uint64)

    reach = max(OFFSETS)
    places = np.arange(len(forms)) + reach * np.repeat(np.arange(1, len(lengths) + 1), lengths)
    padded = np.full(len(forms) + reach * (len(lengths) + 1), len(written))
    padded[places] = (np.cumsum(used) - 1)[coded]
    entries = np.stack([padded[places + offset] for offset in OFFSETS])
    return Windows(entries, features, np.append(rows, len(known)), words)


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
