"""The spelling prior: words of a class tend to look alike.

After Clark, "Combining Distributional and Morphological Information for Part of Speech
Induction", 2003. It is counted over word types, so it decides for rare words, which have few
contexts, and hardly touches frequent ones:

    log(types in the class + 1) + Σ weight · log P(feature | class)
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import polars as pl

from syntope_core.arrays import Float32s, Floats, Int32s, Int64s, frozen
from syntope_core.compiled import kernel
from syntope_core.wordclasses.search.cpu.screen import padded

SMOOTHING, CLUSTER_WEIGHT = 0.1, 1.0
# Each actor holds a row of K cells for each value of a feature. Past this many values, a
# feature keeps its commonest.
MOST_VALUES = 8192


def _features() -> list[tuple[pl.Expr, float]]:
    """Each feature with its weight. A feature is null where it says nothing of a word."""
    word = pl.col("word")
    capitalised = pl.col("capitalised") / pl.col("inside")
    shape = pl.concat_str(
        word.str.contains(r"\p{N}"),
        word.str.contains(r"\p{L}"),
        word.str.contains(r"\w-\w"),
        word.str.contains(r"[^\w-]"),
    )
    return [
        (word.str.tail(1), 1),
        (word.str.tail(2), 1),
        (word.str.tail(3), 1),
        (word.str.head(2), 1),
        (word.str.head(4), 1),
        (shape, 3),
        (pl.when(pl.col("inside") > 0).then((capitalised * 2).round()).otherwise(-1), 2),
        (pl.col("count").log(4).floor(), 1),
    ]


@dataclass(frozen=True)
class Features:
    rows: Int32s  # (V, F): each word's row in the table for each feature, or −1 if it has none
    weights: Floats  # (F,)
    values: Int64s  # (F,): how many values each feature takes

    @classmethod
    def of(
        cls, vocabulary: pl.DataFrame, spelling: bool = True, clusters: Sequence[pl.Series] = ()
    ) -> Self:
        """`clusters` are further features: each word's cluster among a model's vectors."""
        columns, values, used = [], [], 0
        features = _features() * spelling + [(pl.lit(c), CLUSTER_WEIGHT) for c in clusters]
        for feature, _ in features:
            column = vocabulary.select(value=feature)
            counts = column.drop_nulls().group_by("value").len()
            # A value that only one word has tells nothing once that word is left out.
            kept = (
                counts.filter(pl.col("len") > 1)
                .sort("len", "value", descending=[True, False])
                .head(MOST_VALUES)
                .with_row_index("row", offset=used)
            )
            rows = column.join(kept, on="value", how="left", maintain_order="left")["row"]
            columns.append(rows.cast(pl.Int32).fill_null(-1).to_numpy())
            values.append(len(counts))
            used += len(kept)
        weights = np.array([weight for _, weight in features], np.float64)
        return cls(np.column_stack(columns), weights, np.array(values))


class Spelling:
    """How many word types of each class have each value of each feature."""

    def __init__(self, features: Features, classes: Int32s, class_count: int) -> None:
        self._rows = frozen(features.rows, np.int32)
        self._weights = frozen(features.weights, np.float64)
        self._values = frozen(features.values, np.int64)
        shape = (int(self._rows.max()) + 1, padded(class_count))
        self._types = np.zeros(class_count, np.int64)
        self._counts = np.zeros(shape, np.int32)
        self._logs = np.full(shape, math.log(SMOOTHING), np.float32)  # log(counts + SMOOTHING)
        self._add(np.arange(len(classes)), classes, 1)

    def move(self, words: Int64s, sources: Int32s, targets: Int32s) -> None:
        self._add(words, sources, -1)
        self._add(words, targets, 1)

    def log_prior(self, words: Int64s, current: Int32s, weight: float = 1.0) -> Float32s:
        """(words, padded K), with each word left out of the counts, and −∞ in the padding."""
        return _log_prior(
            self._counts,
            self._logs,
            self._types,
            self._rows[words],
            self._weights,
            self._values,
            current,
            weight,
        )

    def _add(self, words: Int64s, classes: Int32s, sign: int) -> None:
        _add(self._counts, self._logs, self._types, self._rows[words], classes.copy(), sign)


@kernel
def _add(
    counts: Int32s, logs: Float32s, types: Int64s, rows: Int32s, classes: Int32s, sign: int
) -> None:
    for word in range(len(classes)):
        k = classes[word]
        if k >= len(types):
            continue  # a word that waits is in no class
        types[k] += sign
        for feature in range(rows.shape[1]):
            row = rows[word, feature]
            if row >= 0:
                counts[row, k] += sign
                logs[row, k] = math.log(counts[row, k] + SMOOTHING)


@kernel
def _log_prior(
    counts: Int32s,
    logs: Float32s,
    types: Int64s,
    rows: Int32s,
    weights: Floats,
    values: Int64s,
    current: Int32s,
    scale: float,
) -> Float32s:
    classes = len(types)
    size = np.empty((2, classes))  # the terms in a class's size: as it is, and less one word
    for less in range(2):
        for k in range(classes):
            members = max(types[k] - less, 0)
            size[less, k] = math.log(members + 1)
            for feature in range(len(weights)):
                size[less, k] -= weights[feature] * math.log(members + SMOOTHING * values[feature])

    base = np.full(logs.shape[1], -np.inf, np.float32)
    for k in range(classes):
        base[k] = scale * size[0, k]
    prior = np.empty((len(current), len(base)), np.float32)
    for word in range(len(current)):
        own = current[word]
        left_out = size[1, own] if own < classes else 0.0
        for k in range(len(base)):
            prior[word, k] = base[k]
        for feature in range(len(weights)):
            if rows[word, feature] >= 0:
                row, weight = np.uint64(rows[word, feature]), np.float32(scale * weights[feature])
                for k in range(len(base)):
                    prior[word, k] += weight * logs[row, k]
                if own < classes:
                    left_out += weights[feature] * math.log(counts[row, own] - 1 + SMOOTHING)
        if own < classes:
            prior[word, own] = scale * left_out
    return prior
