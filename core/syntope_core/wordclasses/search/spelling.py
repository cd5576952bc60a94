"""The features of the spelling prior: words of a class tend to look alike.

After Clark, "Combining Distributional and Morphological Information for Part of Speech
Induction", 2003. The prior is counted over word types, so it decides for rare words, which have few
contexts, and hardly touches frequent ones. Each backend has a table that scores a class as:

    log(types in the class + 1) + Σ weight · log P(the word's value of the feature | class)
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
import polars as pl

from syntope_core.arrays import Floats, Int32s, Int64s

SMOOTHING = 0.1  # added to the count of each value in each class
_CLUSTER_WEIGHT = 1.0
# Each worker holds a row of K cells for each value of a feature. Past this many values, a feature
# keeps only its commonest.
_MOST_VALUES = 8192


def _weighted_features(least_count: int) -> list[tuple[pl.Expr, float]]:
    """Each feature of a word's form with its weight, as chosen on the benchmarks' corpora."""
    word = pl.col("word")
    shape = pl.concat_str(
        word.str.contains(r"\p{N}"),
        word.str.contains(r"\p{L}"),
        word.str.contains(r"\w-\w"),
        word.str.contains(r"[^\w-]"),
    )
    # Inside a sentence the word is capitalised seldom, about half the time, or mostly: 0, 1 or 2.
    # It is −1 for a word that only ever starts a sentence.
    share_capitalised = pl.col("capitalised") / pl.col("inside")
    case = pl.when(pl.col("inside") > 0).then((share_capitalised * 2).round()).otherwise(-1)
    frequency_band = pl.col("count").clip(least_count).log(4).floor()
    return [
        (word.str.tail(1), 1),
        (word.str.tail(2), 1),
        (word.str.tail(3), 1),
        (word.str.head(2), 1),
        (word.str.head(4), 1),
        (shape, 3),
        (case, 2),
        (frequency_band, 1),
    ]


@dataclass(frozen=True)
class FeatureSet:
    """Which features the words have."""

    use_spelling: bool = True
    # Rarer words share the band of frequency that this count is in. After the search of a sample,
    # no class would have a word of their own bands to compare them with.
    least_count: int = 1
    clusterings: tuple[str, ...] = ()  # further columns: a cluster among a model's vectors, or null

    def weighted(self) -> list[tuple[pl.Expr, float]]:
        of_spelling = _weighted_features(self.least_count) if self.use_spelling else []
        return of_spelling + [(pl.col(name), _CLUSTER_WEIGHT) for name in self.clusterings]


@dataclass(frozen=True)
class SpellingFeatures:
    """Each word's value of each of F features. Every value of every feature has its own row."""

    rows: Int32s  # (V, F): the row of the word's value, or −1 if that value is not counted
    weights: Floats  # (F,)
    n_values: Int64s  # (F,): how many values each feature takes, counted or not

    @classmethod
    def from_vocabulary(cls, vocabulary: pl.DataFrame, features: FeatureSet | None = None) -> Self:
        values = FeatureValues.of(vocabulary, features or FeatureSet())
        return cls(values.rows(vocabulary), values.weights, values.n_values)


@dataclass(frozen=True)
class FeatureValues:
    """The values of each feature that are counted. With them, any word's rows can be looked up."""

    features: FeatureSet
    counted: list[pl.DataFrame]  # for each feature: `value`, and its `row`
    n_values: Int64s  # as in `SpellingFeatures`

    @classmethod
    def of(cls, vocabulary: pl.DataFrame, features: FeatureSet) -> Self:
        """The commonest values among these words."""
        counted: list[pl.DataFrame] = []
        n_values = []
        for feature, _ in features.weighted():
            types_by_value = vocabulary.select(value=feature).drop_nulls().group_by("value").len()
            # A value that only one word has tells nothing once that word is left out.
            counted.append(
                types_by_value.filter(pl.col("len") > 1)
                .sort("len", "value", descending=[True, False])
                .head(_MOST_VALUES)
                .with_row_index("row", offset=sum(map(len, counted)))
                .select("value", "row")
            )
            n_values.append(len(types_by_value))
        return cls(features, counted, np.array(n_values))

    @property
    def weights(self) -> Floats:
        return np.array([weight for _, weight in self.features.weighted()], np.float64)

    def rows(self, words: pl.DataFrame) -> Int32s:
        """(words, F), as in `SpellingFeatures`, for some rows of a vocabulary."""
        columns = []
        for (feature, _), counted in zip(self.features.weighted(), self.counted, strict=True):
            values = words.select(value=feature)
            rows = values.join(counted, on="value", how="left", maintain_order="left")["row"]
            columns.append(rows.cast(pl.Int32).fill_null(-1).to_numpy())
        return np.column_stack(columns)
