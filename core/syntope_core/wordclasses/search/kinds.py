"""Evidence that is counted over tokens: the likelihood of each token's kind given its class.

The spelling prior is counted over types, so it cannot stop a frequent comma from joining the
conjunctions. This can. A word's kind is its kind of spelling, or its group among a model's vectors.
"""

from dataclasses import dataclass

import numpy as np
import polars as pl

from syntope_core.arrays import Float32s, Floats, Int32s, Int64s, frozen
from syntope_core.compiled import kernel
from syntope_core.wordclasses.search.cpu.screen import growth, padded
from syntope_core.wordclasses.search.entropy import xlogx


@dataclass(frozen=True)
class Kinds:
    of_word: Int32s  # −1 for a word that has none
    weight: float = 1.0

    def table(self, counts: Int64s, classes: Int32s, width: int) -> Floats:
        """How many tokens of each kind each class has."""
        kinds = int(self.of_word.max()) + 1
        cells = np.bincount(classes * (kinds + 1) + self.of_word + 1, counts, width * (kinds + 1))
        return np.ascontiguousarray(cells.reshape(width, -1).T[1:])


def by_spelling(vocabulary: pl.DataFrame) -> Kinds:
    """Punctuation, a number, a name (mostly capitalised inside a sentence), or any other word."""
    word = pl.col("word")
    kind = (
        pl.when(~word.str.contains(r"[\p{L}\p{N}]"))
        .then(0)
        .when(~word.str.contains(r"\p{L}"))
        .then(1)
        .when(pl.col("capitalised") > 0.5 * pl.col("inside"), word.str.len_chars() > 1)
        .then(2)
        .otherwise(3)
    )
    return Kinds(vocabulary.select(kind.cast(pl.Int32)).to_series().to_numpy())


class KindsByClass:
    def __init__(self, kinds: Kinds, counts: Int64s, classes: Int32s, class_count: int) -> None:
        self._kinds, self._counts = kinds, counts
        self._table = kinds.table(counts, classes, padded(class_count + 1))  # some words wait

    def move(self, words: Int64s, sources: Int32s, targets: Int32s) -> None:
        kinds, counts = self._of(words)
        _move(self._table, kinds, counts, sources, frozen(targets, np.int32))

    def gains(self, words: Int64s, current: Int32s, candidates: Int32s) -> Floats:
        return self._kinds.weight * _gains(self._table, *self._of(words), current, candidates)

    def add_estimates(self, words: Int64s, current: Int32s, scores: Float32s) -> None:
        """For every class, as the screen does."""
        weight = np.float32(self._kinds.weight)
        _add_estimates(self._table, *self._of(words), current, weight, scores)

    def _of(self, words: Int64s) -> tuple[Int32s, Int64s]:
        """A word without a kind has no tokens here."""
        kinds = self._kinds.of_word[words]
        return kinds, self._counts[words] * (kinds >= 0)


@kernel
def _move(table: Floats, kinds: Int32s, counts: Int64s, sources: Int32s, targets: Int32s) -> None:
    for word in range(len(kinds)):
        table[kinds[word], sources[word]] -= counts[word]
        table[kinds[word], targets[word]] += counts[word]


@kernel
def _gains(
    table: Floats, kinds: Int32s, counts: Int64s, current: Int32s, candidates: Int32s
) -> Floats:
    totals, gains = table.sum(axis=0), np.empty(candidates.shape)
    for word in range(len(current)):
        n = counts[word]
        for c in range(candidates.shape[1]):
            k = candidates[word, c]
            own = n * (k == current[word])
            same, every = table[kinds[word], k] - own, totals[k] - own
            gains[word, c] = (xlogx(same + n) - xlogx(same)) - (xlogx(every + n) - xlogx(every))
    return gains


@kernel
def _add_estimates(
    table: Floats,
    kinds: Int32s,
    counts: Int64s,
    current: Int32s,
    weight: np.float32,
    scores: Float32s,
) -> None:
    totals = table.sum(axis=0)
    same, every = table.astype(np.float32), totals.astype(np.float32)
    for word in range(len(current)):
        kind, own, n = kinds[word], current[word], counts[word]
        same[kind, own], every[own] = table[kind, own] - n, totals[own] - n
        for k in range(scores.shape[1] if n else 0):
            alike = growth(same[kind, k], np.float32(n))
            scores[word, k] += weight * (alike - growth(every[k], np.float32(n)))
        same[kind, own], every[own] = table[kind, own], totals[own]
