"""The few directions of a model's vectors that are kept for each token, found from sums alone.

Half of them tell apart the word classes that were induced without the model (Fisher, 1936). The
others are principal components, which keep what those classes miss.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
import scipy

from syntope_core.arrays import Float32s, Floats, Int64s
from syntope_core.tagging.in_context.vector_scores import Projection

# These were chosen on treebanks of English, French and Finnish.
_N_DISCRIMINANTS, _N_COMPONENTS = 96, 96
_N_LEADING = 64  # of the discriminants, which count for more than the other directions
_RIDGE = 0.3  # the share of the mean variance within classes that is added to each variance
_SEPARATION_POWER = 0.15  # a discriminant is scaled by this power of how well it separates
_LEAST_VARIANCE = 1e-12  # of a coordinate of unit vectors; less is rounding


def token_weights(word_counts: Int64s) -> Floats:
    """What a token weighs, given its word's count. Else a few frequent words would decide all."""
    return 1 / np.sqrt(word_counts, dtype=np.float64)


@dataclass(frozen=True)
class Moments:
    """Weighted sums over some tokens' vectors. Those of several shards add up.

    A group is one class of one induction, so a token is in as many groups as there are inductions.
    """

    products: Floats  # (d, d) of each vector with itself
    group_weights: Floats  # (groups,)
    group_sums: Floats  # (groups, d)

    def __add__(self, other: "Moments") -> "Moments":
        return Moments(
            self.products + other.products,
            self.group_weights + other.group_weights,
            self.group_sums + other.group_sums,
        )


@dataclass(frozen=True)
class TokenSpace:
    """A projection that keeps the angles between standardised vectors as far as it can."""

    projection: Projection  # to a reduced vector, whose length is about 1 at most
    discriminants: Float32s  # (reduced, leading) from a reduced vector, to a length of about 1

    @classmethod
    def from_moments(cls, moments: Moments, n_inductions: int) -> Self:
        total = moments.group_weights.sum()
        mean = moments.group_sums.sum(axis=0) / total
        covariance = moments.products * (n_inductions / total) - np.outer(mean, mean)
        deviations = np.sqrt(covariance.diagonal().clip(_LEAST_VARIANCE))
        correlation = covariance / np.outer(deviations, deviations)

        is_filled = moments.group_weights > 0
        weights = moments.group_weights[is_filled, None]
        group_means = (moments.group_sums[is_filled] / weights - mean) / deviations
        between = (weights / total * group_means).T @ group_means
        separations, discriminants = scipy.linalg.eigh(
            between, with_ridge(correlation - between, _RIDGE)
        )
        separations, discriminants = separations[::-1], discriminants[:, ::-1]
        components = np.linalg.eigh(correlation).eigenvectors[:, ::-1]
        kept = np.hstack([discriminants[:, :_N_DISCRIMINANTS], components[:, :_N_COMPONENTS]])
        basis = np.linalg.qr(kept).Q

        scales = separations[:_N_LEADING].clip(0) ** _SEPARATION_POWER
        leading = discriminants[:, :_N_LEADING] * scales
        leading /= np.sqrt(max(np.trace(leading.T @ correlation @ leading), _LEAST_VARIANCE))
        length = np.sqrt(len(mean))  # of a standardised vector
        matrix = basis / deviations[:, None] / length
        return cls(
            Projection(mean.astype(np.float32), matrix.astype(np.float32)),
            (length * basis.T @ leading).astype(np.float32),
        )


def with_ridge(covariance: Floats, share: float) -> Floats:
    """The covariance with a share of its mean variance added to each, so that it has an inverse."""
    ridge = share * max(covariance.diagonal().mean(), 0) + 1e-6
    return covariance + ridge * np.eye(len(covariance))
