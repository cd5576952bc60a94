"""Words and their parts as 64-bit keys, computed for many words at once.

Tagger files hold these keys, so a change to any of them needs a new version of the file.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl
import pyarrow as pa
from numpy.typing import NDArray

from syntope_core.arrays import Bools, Int64s, UInt64s, offsets_of

INNER_CAPITAL = r"\p{Ll}\P{L}*\p{Lu}"
_SHAPES = (
    r"\d",
    r"^\p{P}+$",
    r"\p{S}",
    r"^\P{L}+$",
    r"\p{L}.*-",
    r"\p{L}.*[^\p{L}\p{M}-]",
)


def scramble(values: NDArray[Any]) -> UInt64s:
    """The output function of SplitMix64: a bijection that spreads each bit over all 64."""
    keys = values.astype(np.uint64) + np.uint64(0x9E3779B97F4A7C15)
    keys = (keys ^ (keys >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    keys = (keys ^ (keys >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return keys ^ (keys >> np.uint64(31))


def find(sorted_keys: UInt64s, keys: UInt64s) -> Int64s:
    """The place of each key, or len(sorted_keys) for one that is not there."""
    if not len(sorted_keys):
        return np.zeros(keys.shape, np.int64)
    # Most keys are repeats, and hashing one costs less than a binary search.
    encoded = pa.array(keys.ravel()).dictionary_encode()
    distinct = encoded.dictionary.to_numpy()
    order, places = np.argsort(distinct), np.empty(len(distinct), np.int64)  # in order is faster
    places[order] = np.minimum(np.searchsorted(sorted_keys, distinct[order]), len(sorted_keys) - 1)
    found = np.where(sorted_keys[places] == distinct, places, len(sorted_keys))
    return found[encoded.indices.to_numpy()].reshape(keys.shape)


def shapes(words: pl.Series) -> Bools:
    """(words, 6): has a digit, is punctuation, has a symbol, no letter, a hyphen, another mark."""
    return np.column_stack([words.str.contains(pattern).to_numpy() for pattern in _SHAPES])


@dataclass(frozen=True)
class Letters:
    """The code points of some words, end to end, with a zero before and after each word."""

    codes: UInt64s
    starts: Int64s  # (words,) the place of each first letter
    lengths: Int64s  # (words,)

    def whole_words(self) -> UInt64s:
        """(words,) a key for each word."""
        places = np.arange(1, len(self.codes)) - np.repeat(self.starts, self.lengths + 1)
        terms = scramble(self.codes[1:] + (places.astype(np.uint64) << np.uint64(32)))
        return np.add.reduceat(terms, self.starts - 1)

    def prefixes(self, longest: int) -> UInt64s:
        """(words, longest) keys of the first 1, 2, ... letters."""
        steps = np.minimum(np.arange(longest), self.lengths[:, None])
        return _running_keys(self.codes[self.starts[:, None] + steps])

    def suffixes(self, longest: int) -> UInt64s:
        """(words, longest) keys of the last 1, 2, ... letters."""
        steps = np.maximum(self.lengths[:, None] - 1 - np.arange(longest), -1)
        return _running_keys(self.codes[self.starts[:, None] + steps])

    def trigrams(self) -> UInt64s:
        """(letters,) a key for each letter with the two beside it, in the order of the words."""
        keys = self.codes[:-2] << np.uint64(42) | self.codes[1:-1] << np.uint64(21) | self.codes[2:]
        return scramble(np.delete(keys, self.starts[1:] - 2))

    def ngrams(self, longest: int) -> tuple[UInt64s, Int64s]:
        """A key for each run of 2 to `longest` letters, and its word, in the order of the words.

        The start and the end of a word count as letters.
        """
        words = np.repeat(np.arange(len(self.lengths)), self.lengths + 1)
        room = (self.starts + self.lengths)[words] - np.arange(len(words))  # after the first letter
        codes = np.pad(self.codes, (0, longest))
        keys = np.empty((len(words), longest - 1), np.uint64)
        running = scramble(~codes[: len(words)])
        for step in range(1, longest):
            keys[:, step - 1] = running = scramble(running + codes[step : step + len(words)])
        fits = np.arange(1, longest) <= room[:, None]
        return keys[fits], words.repeat(np.minimum(room, longest - 1))


def letters_of(words: pl.Series) -> Letters:
    """The words, ready to be cut into parts."""
    lengths = words.str.len_chars().to_numpy().astype(np.int64)
    text = "\0" + (words + "\0").str.join("").item()
    codes = np.frombuffer(text.encode("utf-32-le"), "<u4").astype(np.uint64)
    return Letters(codes, offsets_of(lengths + 1)[:-1] + 1, lengths)


def keys_of(words: pl.Series) -> UInt64s:
    """A key for each whole word."""
    return letters_of(words).whole_words() if len(words) else np.zeros(0, np.uint64)


def _running_keys(codes: UInt64s) -> UInt64s:
    """For each row, keys of its first 1, 2, ... codes."""
    places = np.arange(codes.shape[1], dtype=np.uint64) << np.uint64(32)
    return np.cumsum(scramble(codes + places), axis=1)
