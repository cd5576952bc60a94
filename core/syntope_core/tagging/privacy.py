"""Which of a corpus's strings a tagger's file may hold, as text or as a hash.

A hash hides nothing that can be guessed, such as a name or a number of nine digits.
"""

import polars as pl

from syntope_core.arrays import Bools, Int64s

LEAST_PUBLIC_COUNT = 5


def is_public(words: pl.Series, counts: Int64s) -> Bools:
    """Whether each word is common in the corpus and has no digit."""
    return (counts >= LEAST_PUBLIC_COUNT) & ~has_digit(words)


def has_digit(words: pl.Series) -> Bools:
    return words.str.contains(r"\p{N}").to_numpy()
