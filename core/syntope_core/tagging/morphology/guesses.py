"""The likeliest answers for a word with a tag: its own if it is known, and else its affixes'."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import polars as pl
import pyarrow as pa
from numpy.typing import NDArray

from syntope_core.arrays import Bools, Float32s, Int32s, Int64s, UInt64s
from syntope_core.corpus.words import Folding
from syntope_core.tagging.series import distinct_of
from syntope_core.tagging.spelling import find, keys_of, letters_of, scramble

LONGEST_AFFIX = 6
_FLOOR = 0.02  # the share of an answer that an affix's row lacks


def spelling_of(folding: Folding) -> Folding:
    """Whatever the tags' folding, a word is analysed in lower case, and with its digits."""
    return replace(folding, case="fold", digits="keep")


def numbered(keys: NDArray[Any]) -> Int64s:
    """Numbers from 0, in the order of first appearance, which are equal where the keys are."""
    numbers = pa.array(keys.ravel()).dictionary_encode().indices.to_numpy()
    return numbers.astype(np.int64).reshape(keys.shape)


@dataclass(frozen=True)
class Uses:
    """Some words, each with a tag. Tagger files hold the keys that are made here."""

    words: pl.Series
    tags: UInt64s  # the key of each one's tag

    @classmethod
    def of(cls, words: pl.Series, tags: pl.Series) -> Self:
        distinct, places = distinct_of(tags)
        return cls(words, scramble(keys_of(distinct))[places])

    @cached_property
    def keys(self) -> UInt64s:
        return keys_of(self.words) + self.tags

    @cached_property
    def affixes(self) -> UInt64s:
        """(2, uses, lengths) keys of the tag with the last, or the first, 0, 1, ... letters.

        All digits are alike, so no key gives a number away.
        """
        letters = letters_of(self.words.str.replace_all(r"\p{N}", "0"))
        sides = [letters.suffixes(LONGEST_AFFIX), letters.prefixes(LONGEST_AFFIX) * np.uint64(3)]
        return np.pad(sides, ((0, 0), (0, 0), (1, 0))) + self.tags[:, None]


@dataclass(frozen=True)
class Table:
    """A few answers for each key, the likeliest first. A row is filled up with shares of 0."""

    keys: UInt64s  # sorted
    answers: Int32s  # (keys + 1, width) the last row, for all other keys, has only answer 0
    shares: NDArray[np.float16]  # likewise

    def only(self, is_kept: Bools) -> Self:
        rows = np.append(is_kept, True)
        return type(self)(self.keys[is_kept], self.answers[rows], self.shares[rows])


@dataclass(frozen=True)
class Guesses:
    """Answers are numbers, of edits or of bundles of features."""

    words: Table
    affixes: Table

    def of_known(self, uses: Uses) -> tuple[Int32s, Float32s, Int64s]:
        """(uses, width) answers and their shares, and the places of the uses that are unknown."""
        rows = find(self.words.keys, uses.keys)
        shares = self.words.shares[rows].astype(np.float32)
        return self.words.answers[rows], shares, np.flatnonzero(rows == len(self.words.keys))

    def of_unknown(self, uses: Uses, places: Int64s) -> tuple[Int32s, Float32s]:
        """(places, 2 × width) answers from the longest known ending and beginning, and their odds.

        The two are taken for independent, given the tag. An answer that both have stands once.
        """
        table = self.affixes
        found = find(table.keys, uses.affixes[:, places])
        lengths = np.where(found < len(table.keys), np.arange(found.shape[2]), 0).max(axis=2)
        ending, beginning = np.take_along_axis(found, lengths[:, :, None], axis=2)[:, :, 0]
        answers = np.hstack([table.answers[ending], table.answers[beginning]])

        def shares(rows: Int64s) -> Float32s:
            total = np.zeros(answers.shape, np.float32)
            for own, share in zip(table.answers[rows].T, table.shares[rows].T, strict=True):
                total += (answers == own[:, None]) * share[:, None].astype(np.float32)
            return total

        by_ending, by_beginning, by_tag = shares(ending), shares(beginning), shares(found[0, :, 0])
        odds = (by_ending + _FLOOR) * (by_beginning + _FLOOR) / (by_tag + _FLOOR)
        is_new = np.hstack([table.shares[ending] > 0, table.shares[beginning] > 0])
        width = table.answers.shape[1]
        is_new[:, width:] &= by_ending[:, width:] == 0
        return answers, odds * is_new
