"""Linear discriminant analysis as a classifier: a Gaussian for each class, with one covariance."""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from syntope_core.arrays import Float32s, Floats, Int64s
from syntope_core.tagging.in_context.token_sample import sums_by_group
from syntope_core.tagging.in_context.token_space import with_ridge

_RIDGE = 0.1
# Vectors are not Gaussian, so the model is too sure of itself. Its logits are divided by this.
_TEMPERATURE = 4.0
_LEAST_SHARE = 1e-9  # stands for that of a class with no token


class LinearScores(NamedTuple):
    """The logits `vectors @ matrix + bias`."""

    matrix: Float32s  # (dimensions, classes)
    bias: Float32s  # (classes,)

    def logits(self, vectors: Float32s) -> Float32s:
        return vectors @ self.matrix + self.bias


@dataclass(frozen=True)
class WeightedVectors:
    """Vectors that are given classes again and again, and what of them does not depend on those."""

    vectors: Float32s  # (tokens, dimensions)
    weights: Float32s  # (tokens,) these sum to 1
    products: Floats  # (dimensions, dimensions) the weighted mean of each vector with itself

    @classmethod
    def from_vectors(cls, vectors: Float32s, weights: Floats) -> Self:
        shares = (weights / weights.sum()).astype(np.float32)
        return cls(vectors, shares, ((shares[:, None] * vectors).T @ vectors).astype(np.float64))

    def fit_to_classes(self, class_of_token: Int64s) -> LinearScores:
        """The classifier for tokens that each have one class."""
        sums = sums_by_group(self.vectors, class_of_token, self.weights)
        return self._fit(sums, np.bincount(class_of_token, self.weights).astype(np.float64))

    def fit_to_probabilities(self, probabilities: Float32s) -> LinearScores:
        """The classifier for tokens that are each shared among the classes (tokens, classes)."""
        weighted = self.weights[:, None] * probabilities
        return self._fit(weighted.T @ self.vectors, weighted.sum(axis=0, dtype=np.float64))

    def _fit(self, sums: Float32s, shares: Floats) -> LinearScores:
        shares = shares.clip(_LEAST_SHARE)
        means = sums / shares[:, None]
        within = self.products - (shares[:, None] * means).T @ means
        matrix = np.linalg.solve(with_ridge(within, _RIDGE), means.T)
        bias = np.log(shares) - (means * matrix.T).sum(axis=1) / 2
        return LinearScores(*((part / _TEMPERATURE).astype(np.float32) for part in (matrix, bias)))
