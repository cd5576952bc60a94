"""Choices of yes or no, by a logistic regression over hashed features.

Tagger files hold the keys of features and of words, so a change to any needs a new version.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import reduce
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from syntope_core.arrays import Int64s, UInt64s, offsets_of
from syntope_core.corpus.segmenting.scripts import UNSPACED
from syntope_core.corpus.words import Folding
from syntope_core.tagging.cutting.text import straightened
from syntope_core.tagging.spelling import find, keys_of, scramble

# An *atom* is never cut: a letter of a script without spaces, a run of other letters, a run of
# digits, or any other character. Each keeps its combining marks.
ATOM = rf"(?:[\p{{L}}\p{{M}}--{UNSPACED}]+|\p{{N}}+|\S)\p{{M}}*"
MOST_ATOMS = 7  # of a word that is looked up
ONE = 256  # a weight of 1. Weights are whole numbers, so that no sum depends on its batch

_LEVELS = [1, 2, 5, 20, 100, 1000]  # of a word's count
_MOST_COUNTED = _LEVELS[-1] + 1  # leaving a token out must not lower a commoner word's level
_ODD = np.uint64(0x9E3779B97F4A7C15)

Feature = Sequence[NDArray[Any]]  # some values for each choice, which count only together


@dataclass(frozen=True)
class Choices:
    """Some choices, as the regression sees them."""

    start: Int64s  # (choices,) the score that holds if nothing has been learnt
    general: Sequence[Feature]
    spelt: Sequence[Feature]  # those that spell a word or a part of one, and so may give it away

    def keys(self) -> UInt64s:
        """(features, choices), the general features first."""
        features = enumerate([*self.general, *self.spelt], 1)
        return np.stack([reduce(combined, it, scramble(np.array([n]))) for n, it in features])


@dataclass(frozen=True)
class Weights:
    """What has been learnt of one kind of choice."""

    keys: UInt64s  # sorted
    values: NDArray[np.int16]

    def scores(self, choices: Choices) -> Int64s:
        """(choices,) the log-odds of yes, times ONE."""
        weights = np.append(self.values, np.int16(0))[find(self.keys, choices.keys())]
        scores: Int64s = choices.start + weights.sum(axis=0, dtype=np.int64)
        return scores


@dataclass(frozen=True)
class KnownWords:
    """The words of the corpus and the labels, by their `word_keys`."""

    keys: UInt64s  # sorted
    counts: NDArray[np.int16]
    classes: NDArray[np.int16]  # from 1

    @classmethod
    def of(cls, words: pl.DataFrame) -> "KnownWords":
        """From (word, count, class), commonest first. A word may lack its class."""
        keys, rows = np.unique(word_keys(words["word"]), return_index=True)
        counts, classes = words["count"].clip(0, _MOST_COUNTED), (words["class"] + 1).fill_null(0)
        return cls(keys, *(it.cast(pl.Int16).to_numpy()[rows] for it in (counts, classes)))

    def look_up(self, keys: UInt64s, left_out: NDArray[Any] | int = 0) -> tuple[Int64s, Int64s]:
        """Each word's level of frequency and its class, both 0 if it is unknown.

        In training, a token is `left_out` of its own word's count, so that some words are unseen.
        """
        rows = find(self.keys, keys)
        levels = np.digitize(np.append(self.counts, 0)[rows] - left_out, _LEVELS)
        return levels, np.append(self.classes, 0)[rows] * (levels > 0)


def combined(keys: UInt64s, values: NDArray[Any]) -> UInt64s:
    """A key for each pair of a key and a value."""
    mixed = (keys + values.astype(np.uint64)) * _ODD
    return mixed ^ (mixed >> np.uint64(29))


def plain_words(forms: pl.Series, folding: Folding) -> pl.Series:
    """The forms folded, in lower case, with straight apostrophes and with every digit 0."""
    return straightened(replace(folding, case="fold", digits="fold").words(forms))


def word_keys(words: pl.Series) -> UInt64s:
    """A key for each of some `plain_words`, which is its atoms' keys `combined` in turn."""
    atoms = words.str.extract_all(ATOM)
    sizes = atoms.list.len().to_numpy().astype(np.int64)
    starts, atom_keys = offsets_of(sizes)[:-1], keys_of(atoms.explode().drop_nulls())
    keys = np.zeros(len(words), np.uint64)
    for n in range(min(sizes.max(initial=0), MOST_ATOMS + 1)):
        rows = np.flatnonzero(sizes > n)
        keys[rows] = combined(keys[rows], atom_keys[starts[rows] + n])
    return keys


def beside(at: Int64s, offset: int, sentences: Int64s) -> Int64s:
    """The places that lie `offset` further on, or -1 where that is outside the sentence."""
    there = at + offset
    is_inside = (there >= 0) & (there < len(sentences))
    return np.where(is_inside & (sentences.take(there, mode="clip") == sentences[at]), there, -1)
