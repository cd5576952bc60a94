"""Keeping words, numbers and punctuation apart.

The spelling prior is counted over types, so it cannot stop a frequent comma from joining the
conjunctions. This term is counted over tokens: the likelihood of each token's kind given its class.
"""

import numpy as np
import polars as pl

from syntope_core.arrays import Floats, Int32s, Int64s, frozen
from syntope_core.compiled import kernel
from syntope_core.search.entropy import xlogx

KINDS = 4


def kinds_of(vocabulary: pl.DataFrame) -> Int32s:
    """Punctuation, a number, a name (mostly capitalised inside a sentence), or any other word."""
    word = pl.col("word")
    kind = (
        pl.when(~word.str.contains(r"[\p{L}\p{N}]"))
        .then(0)
        .when(~word.str.contains(r"\p{L}"))
        .then(1)
        .when(
            pl.col("capitalised") > 0.5 * pl.col("inside"),
            word.str.len_chars() > 1,
        )
        .then(2)
        .otherwise(3)
    )
    return vocabulary.select(kind).to_series().to_numpy().astype(np.int32)


class Kinds:
    """How many tokens of each kind each class has."""

    def __init__(self, kinds: Int32s, counts: Int64s, classes: Int32s, class_count: int) -> None:
        self._kinds, self._counts = frozen(kinds, np.int32), frozen(counts, np.int64)
        self._table = np.zeros((KINDS, class_count + 1))  # and those of the words that wait
        np.add.at(self._table, (kinds, classes), counts)

    @property
    def table(self) -> Floats:
        return self._table[:, :-1]

    def move(self, words: Int64s, sources: Int32s, targets: Int32s) -> None:
        np.add.at(self._table, (self._kinds[words], sources), -self._counts[words])
        np.add.at(self._table, (self._kinds[words], targets), self._counts[words])

    def add_gains(self, words: Int64s, current: Int32s, scores: Floats) -> None:
        _add_gains(self._table, self._kinds[words], self._counts[words], current, scores)


@kernel
def _add_gains(
    table: Floats, kinds: Int32s, counts: Int64s, current: Int32s, scores: Floats
) -> None:
    totals = table.sum(axis=0)
    for word in range(len(current)):
        n, alike = counts[word], table[kinds[word]]
        for k in range(scores.shape[1]):
            own = n * (k == current[word])
            same, every = alike[k] - own, totals[k] - own
            gain = (xlogx(same + n) - xlogx(same)) - (xlogx(every + n) - xlogx(every))
            scores[word, k] += gain
