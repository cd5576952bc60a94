"""The evidence of spelling on a CPU. `search.spelling` has the formula and the features."""

import math
from copy import copy
from dataclasses import dataclass
from typing import Self

import numpy as np

from syntope_core.arrays import Float32s, Floats, Int32s, Int64s, frozen
from syntope_core.compiled import kernel
from syntope_core.wordclasses.search.cpu.screen import padded
from syntope_core.wordclasses.search.spelling import SMOOTHING, SpellingFeatures


@dataclass(frozen=True)
class _SpellingScores:
    """`EvidenceScores` that are exact for every class, so one table serves both methods."""

    log_prior: Float32s  # (words, padded K)

    def add_estimates(self, scores: Float32s) -> None:
        scores += self.log_prior

    def exact(self, candidates: Int32s) -> Float32s:
        return np.take_along_axis(self.log_prior, candidates, axis=1)


class SpellingPrior:
    """`Evidence` from how many word types of each class have each value of each feature."""

    def __init__(
        self, features: SpellingFeatures, class_of_word: Int32s, n_classes: int, weight: float = 1.0
    ) -> None:
        self._weight = float(weight)
        self._rows = frozen(features.rows, np.int32)
        self._feature_weights = frozen(features.weights, np.float64)
        self._n_values = frozen(features.n_values, np.int64)
        shape = (int(self._rows.max()) + 1, padded(n_classes))
        self._class_sizes = np.zeros(n_classes, np.int64)
        self._counts = np.zeros(shape, np.int32)
        self._logs = np.empty(shape, np.float32)  # log(counts + SMOOTHING)
        no_logs = self._logs[:0]
        classes = frozen(class_of_word, np.int32)
        _count_words(self._counts, no_logs, self._class_sizes, self._rows, classes, 1)
        _take_logs(self._counts, self._logs)

    def for_outsiders(self, rows: Int32s) -> Self:
        """The same table, to score the words with these rows. It does not count them."""
        prior = copy(self)
        prior._rows = frozen(rows, np.int32)
        return prior

    def move(self, words: Int64s, sources: Int32s, targets: Int32s) -> None:
        self._count(words, sources, -1)
        self._count(words, targets, 1)

    def score(self, words: Int64s, current: Int32s) -> _SpellingScores:
        return _SpellingScores(self.log_prior(words, current))

    def log_prior(self, words: Int64s, current: Int32s) -> Float32s:
        """(words, padded K), with each word left out of the counts, and −∞ in the padding."""
        log_prior = np.empty((len(words), self._logs.shape[1]), np.float32)
        _compute_log_prior(
            self._counts,
            self._logs,
            self._class_sizes,
            self._rows[words],
            self._feature_weights,
            self._n_values,
            current,
            self._weight,
            log_prior,
        )
        return log_prior

    def _count(self, words: Int64s, classes: Int32s, sign: int) -> None:
        tables = self._counts, self._logs, self._class_sizes
        _count_words(*tables, frozen(self._rows[words], np.int32), frozen(classes, np.int32), sign)


@kernel
def _take_logs(counts: Int32s, logs: Float32s) -> None:
    """Write log(`counts` + SMOOTHING) to `logs`. Both are (values, padded K)."""
    for row in range(len(counts)):
        for k in range(counts.shape[1]):
            logs[row, k] = math.log(counts[row, k] + SMOOTHING)


@kernel
def _count_words(
    counts: Int32s, logs: Float32s, class_sizes: Int64s, rows: Int32s, classes: Int32s, sign: int
) -> None:
    """Add words to their classes (sign 1), or take them out (sign −1).

    counts, logs   (values, padded K)   updated: word types, and log(types + SMOOTHING) unless
                                        `logs` is empty
    class_sizes    (K,)                 updated: word types
    rows           (words, F)           each word's row for each feature, or −1
    classes        (words,)
    """
    for word in range(len(classes)):
        k = classes[word]
        if k >= len(class_sizes):
            continue  # a word that waits is in no class
        class_sizes[k] += sign
        for feature in range(rows.shape[1]):
            row = rows[word, feature]
            if row >= 0:
                counts[row, k] += sign
                if len(logs):
                    logs[row, k] = math.log(counts[row, k] + SMOOTHING)


@kernel
def _compute_log_prior(
    counts: Int32s,
    logs: Float32s,
    class_sizes: Int64s,
    rows: Int32s,
    feature_weights: Floats,
    n_values: Int64s,
    current: Int32s,
    weight: float,
    log_prior: Float32s,
) -> None:
    """Write `weight` times the log prior of every class for each word.

    counts, logs, class_sizes, rows     as in `_count_words`
    feature_weights, n_values   (F,)    as in `SpellingFeatures`
    current     (words,)                each word's class, from whose counts it is left out
    log_prior   (words, padded K)       written
    """
    n_classes = len(class_sizes)
    width = log_prior.shape[1]
    # The terms that depend only on a class's size: for the class as it is, and less one word.
    size_terms = np.empty(2 * n_classes)
    for n_left_out in range(2):
        for k in range(n_classes):
            size = max(class_sizes[k] - n_left_out, 0)
            term = math.log(size + 1)
            for feature in range(len(feature_weights)):
                term -= feature_weights[feature] * math.log(size + SMOOTHING * n_values[feature])
            size_terms[n_left_out * n_classes + k] = term
    base = np.empty(width, np.float32)
    for k in range(width):
        base[k] = weight * size_terms[k] if k < n_classes else -np.inf

    for word in range(len(current)):
        own = current[word]
        own_score = size_terms[n_classes + own] if own < n_classes else 0.0
        for k in range(width):
            log_prior[word, k] = base[k]
        for feature in range(len(feature_weights)):
            if rows[word, feature] >= 0:
                row = np.uint64(rows[word, feature])
                factor = np.float32(weight * feature_weights[feature])
                for k in range(width):
                    log_prior[word, k] += factor * logs[row, k]
                if own < n_classes:
                    n_others = counts[row, own] - 1
                    own_score += feature_weights[feature] * math.log(n_others + SMOOTHING)
        if own < n_classes:
            log_prior[word, own] = weight * own_score
