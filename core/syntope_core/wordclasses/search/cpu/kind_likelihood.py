"""The evidence of kinds of token on a CPU. `search.kinds` says what kinds are.

The log-likelihood of the kinds given the classes is Σ n·log n over the tokens of each kind in each
class, less the same sum over all the tokens of each class.
"""

from copy import copy
from dataclasses import dataclass
from typing import Self

import numpy as np

from syntope_core.arrays import Float32s, Floats, Int32s, Int64s
from syntope_core.compiled import kernel
from syntope_core.wordclasses.search.cpu.screen import estimated_growth, padded
from syntope_core.wordclasses.search.entropy import xlogx
from syntope_core.wordclasses.search.kinds import Kinds


@dataclass(frozen=True)
class _KindScores:
    """`EvidenceScores` that are computed on request, since exact ones for all classes are slow."""

    weight: float
    tokens: Floats  # (kinds, padded K + 1): of each kind in each class
    totals: Floats  # (padded K + 1,): of all kinds in each class
    kinds: Int32s  # (words,)
    counts: Int64s  # (words,): each word's tokens
    current: Int32s  # (words,): each word's class

    def add_estimates(self, scores: Float32s) -> None:
        _add_estimates(
            self.tokens,
            self.totals,
            self.tokens.astype(np.float32),
            self.totals.astype(np.float32),
            self.kinds,
            self.counts,
            self.current,
            np.float32(self.weight),
            scores,
        )

    def exact(self, candidates: Int32s) -> Floats:
        gains = np.empty(candidates.shape)
        words = self.kinds, self.counts, self.current
        _compute_gains(self.tokens, self.totals, *words, candidates, gains)
        return self.weight * gains


class KindLikelihood:
    """`Evidence` from how many tokens of each kind each class has."""

    def __init__(self, kinds: Kinds, counts: Int64s, class_of_word: Int32s, n_classes: int) -> None:
        self._kinds = kinds
        self._counts = counts
        # There is one more column, for the words that wait.
        self._tokens = kinds.tokens_by_class(counts, class_of_word, padded(n_classes + 1))

    def for_outsiders(self, kind_of_word: Int32s, counts: Int64s) -> Self:
        """The same table, to score words that it does not count. A kind that it lacks is none."""
        likelihood = copy(self)
        known = np.where(kind_of_word < len(self._tokens), kind_of_word, np.int32(-1))
        likelihood._kinds = Kinds(known, self._kinds.weight)
        likelihood._counts = counts
        return likelihood

    def move(self, words: Int64s, sources: Int32s, targets: Int32s) -> None:
        kinds, counts = self._kinds_and_counts(words)
        tokens = counts.astype(np.float64)
        np.subtract.at(self._tokens, (kinds, sources), tokens)
        np.add.at(self._tokens, (kinds, targets), tokens)

    def score(self, words: Int64s, current: Int32s) -> _KindScores:
        kinds, counts = self._kinds_and_counts(words)
        totals = self._tokens.sum(axis=0)
        return _KindScores(self._kinds.weight, self._tokens, totals, kinds, counts, current)

    def _kinds_and_counts(self, words: Int64s) -> tuple[Int32s, Int64s]:
        """A word without a kind gets a count of 0, so it changes no cell and gains nothing."""
        kinds = self._kinds.kind_of_word[words]
        return kinds, np.where(kinds >= 0, self._counts[words], 0)


@kernel
def _compute_gains(
    tokens: Floats,
    totals: Floats,
    kinds: Int32s,
    counts: Int64s,
    current: Int32s,
    candidates: Int32s,
    gains: Floats,
) -> None:
    """Write to `gains` (words, C) what each word adds in each of its `candidates` (words, C).

    The other arrays are those of `_KindScores`.
    """
    for word in range(len(current)):
        n = counts[word]
        for c in range(candidates.shape[1]):
            k = candidates[word, c]
            own_tokens = n * (k == current[word])
            alike = tokens[kinds[word], k] - own_tokens
            total = totals[k] - own_tokens
            gains[word, c] = (xlogx(alike + n) - xlogx(alike)) - (xlogx(total + n) - xlogx(total))


@kernel
def _add_estimates(
    tokens: Floats,
    totals: Floats,
    tokens_32: Float32s,
    totals_32: Float32s,
    kinds: Int32s,
    counts: Int64s,
    current: Int32s,
    weight: np.float32,
    scores: Float32s,
) -> None:
    """Add to `scores` (words, padded K) an estimate of what each word adds in every class.

    `tokens_32` and `totals_32` are copies in single precision, from which each word is taken out
    in turn. The other arrays are those of `_KindScores`.
    """
    for word in range(len(current)):
        n = counts[word]
        if n == 0:
            continue
        kind = kinds[word]
        own = current[word]
        tokens_32[kind, own] = tokens[kind, own] - n
        totals_32[own] = totals[own] - n
        for k in range(scores.shape[1]):
            alike = estimated_growth(tokens_32[kind, k], np.float32(n))
            scores[word, k] += weight * (alike - estimated_growth(totals_32[k], np.float32(n)))
        tokens_32[kind, own] = tokens[kind, own]
        totals_32[own] = totals[own]
