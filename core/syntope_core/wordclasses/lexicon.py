"""Giving classes to words that a partition has never seen."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import polars as pl
from scipy import sparse

from syntope_core.arrays import Floats, Int32s, ranges_of
from syntope_core.errors import InputError
from syntope_core.limits import MOST_CLASSES
from syntope_core.wordclasses.partition import Partition
from syntope_core.wordclasses.search.cpu.spelling_prior import SpellingPrior
from syntope_core.wordclasses.search.schedule import FINAL_SPELLING_WEIGHT
from syntope_core.wordclasses.search.spelling import FeatureSet, FeatureValues, SpellingFeatures

_SMOOTHING = 0.5  # added to the count of each pair of classes
_SCORES_AT_ONCE = 1 << 22  # words × classes: 32 MB


def check_size(partition: Partition) -> None:
    """Refuse a partition with too many classes to place unseen words among."""
    n_classes = len(partition.labels)
    if n_classes > 2 * MOST_CLASSES:
        raise InputError(
            f"words can be placed among {2 * MOST_CLASSES:,} classes, not {n_classes:,}"
        )


def examples(partition: Partition, vocabulary: pl.DataFrame) -> pl.DataFrame:
    """The words that show how a partition's classes are spelt, and then the unseen ones.

    Both frames have the columns word, count, inside and capitalised. The result also has `class`:
    an index into the partition's labels, or their number for an unseen word.
    """
    seen = partition.usage
    if seen is None:
        distinct = vocabulary.unique("word", keep="first")
        seen = partition.table.join(distinct, on="word", how="left", maintain_order="left")
    unseen = _as_rare(vocabulary.filter(~pl.col("word").is_in(seen["word"].implode())))
    columns = ["word", "count", "inside", "capitalised"]
    words = pl.concat([seen.select(columns), unseen.select(columns)], how="vertical_relaxed")
    return words.with_columns(
        pl.col("count").fill_null(1),
        pl.col("inside").fill_null(0),
        pl.Series("class", partition.indices_of(words["word"])),
    )


def _as_rare(words: pl.DataFrame) -> pl.DataFrame:
    """However often a word occurs here, it was too rare for the partition's own corpus."""
    return words.with_columns(count=1)


@dataclass(frozen=True)
class Guesser:
    """How a partition's classes are spelt, by which it can place the words that it has not seen."""

    n_classes: int
    _values: FeatureValues
    _spelling: SpellingPrior

    @classmethod
    def from_examples(cls, words: pl.DataFrame, n_classes: int) -> Self:
        """From the result of `examples`."""
        values = FeatureValues.of(words, FeatureSet())
        features = SpellingFeatures(values.rows(words), values.weights, values.n_values)
        classes = words["class"].to_numpy()
        return cls(
            n_classes, values, SpellingPrior(features, classes, n_classes, FINAL_SPELLING_WEIGHT)
        )

    def guess(
        self,
        words: pl.DataFrame,
        pairs: Floats | None = None,
        beside: sparse.csr_array | None = None,
    ) -> Int32s:
        """The classes of some unseen words, by their spelling and, if given, their neighbours.

        `pairs` (K + 1, K + 1) counts the classes of neighbours, with the boundary last. `beside`
        (words, 2·(K + 1)) counts the classes before each word, and then those after it. This is one
        step of the exchange algorithm under Brown's criterion, for a word that is too rare to
        change the counts.
        """
        n_classes = self.n_classes
        spelling = self._spelling.for_outsiders(self._values.rows(_as_rare(words)))
        classes = np.full(len(words), n_classes, np.int32)
        if pairs is not None:
            pairs = pairs + _SMOOTHING
            log_likelihoods = np.log(np.vstack([pairs, pairs.T]) / pairs.sum(axis=0))[:, :n_classes]
        for batch in ranges_of(len(words), _SCORES_AT_ONCE // n_classes):
            rows = np.arange(batch.start, batch.stop)
            scores = spelling.log_prior(rows, classes[rows])[:, :n_classes]
            if beside is not None:
                scores = scores + beside[rows] @ log_likelihoods
            classes[rows] = scores.argmax(axis=1)
        return classes
