"""Evidence that is counted over tokens: the likelihood of each token's kind given its class.

The spelling prior is counted over types, so it cannot stop a frequent comma from joining the
conjunctions. Kinds can. A word's kind is its kind of spelling, or its group among a model's
vectors. Each backend has a table that scores moves by them.
"""

from dataclasses import dataclass

import numpy as np
import polars as pl

from syntope_core.arrays import Floats, Int32s, Int64s

_PUNCTUATION, _NUMBER, _NAME, _OTHER = range(4)


@dataclass(frozen=True)
class Kinds:
    """One division of the words into kinds, and the weight of its log-likelihood in a score."""

    kind_of_word: Int32s  # (V,), with −1 for a word that has none
    weight: float = 1.0

    @property
    def n_kinds(self) -> int:
        return int(self.kind_of_word.max()) + 1

    def tokens_by_class(self, counts: Int64s, class_of_word: Int32s, n_columns: int) -> Floats:
        """(kinds, n_columns): how many tokens of each kind each class has."""
        n_rows = self.n_kinds + 1  # the first is for words without a kind, and is dropped
        cell_of_word = class_of_word * n_rows + self.kind_of_word + 1
        tokens = np.bincount(cell_of_word, counts, n_columns * n_rows)
        return np.ascontiguousarray(tokens.reshape(n_columns, n_rows).T[1:])


def kinds_by_spelling(vocabulary: pl.DataFrame) -> Kinds:
    """Punctuation, a number, a name (mostly capitalised inside a sentence), or any other word."""
    word = pl.col("word")
    kind = (
        pl.when(~word.str.contains(r"[\p{L}\p{N}]"))
        .then(_PUNCTUATION)
        .when(~word.str.contains(r"\p{L}"))
        .then(_NUMBER)
        .when(pl.col("capitalised") > 0.5 * pl.col("inside"), word.str.len_chars() > 1)
        .then(_NAME)
        .otherwise(_OTHER)
    )
    return Kinds(vocabulary.select(kind.cast(pl.Int32)).to_series().to_numpy())
