"""Fisher's linear discriminant, with a ridge on the covariance within the classes."""

import numpy as np

from syntope_core.arrays import Floats
from syntope_core.embeddings.applying.moments import MOST_AXES_PER_ROW, PrincipalAxes, ValueMeans


def discriminant(means: ValueMeans, axes: PrincipalAxes) -> tuple[Floats, Floats]:
    """The weights (values, d) and biases of the log-probabilities (x − mean)·weightsᵀ + biases.

    They are right, up to a constant, if each class is normal with one covariance.
    """
    priors = np.log(means.shares)
    if not len(axes.variances):  # all the vectors are the same
        return np.zeros_like(means.offsets), priors
    ridge = _ridge(means, axes)
    # Whitened, the covariance within the classes is I less that between them, which has low rank.
    whitened = axes.times_power(means.offsets, -0.5, ridge)
    between = np.sqrt(means.shares)[:, None] * whitened
    _, correlations, directions = np.linalg.svd(between, full_matrices=False)
    within = (1 - correlations**2).clip(ridge / (axes.variances[0] + ridge))
    weights = axes.times_power(whitened @ directions.T / within @ directions, -0.5, ridge)
    return weights, priors - (weights * means.offsets).sum(axis=1) / 2


def _ridge(means: ValueMeans, axes: PrincipalAxes) -> float:
    """The ridge that generalised cross-validation chooses (Golub, Heath and Wahba, 1979).

    The discriminant has the directions of a ridge regression of the classes' indicators, scaled to
    unit variance, on the vectors. That regression's residuals follow from the moments.
    """
    n_rows, n_values = means.counts.sum(), len(means.counts)
    explained = means.shares @ np.square(means.offsets @ axes.directions.T) / axes.variances
    ridges = axes.variances.mean() * np.logspace(-6, 2, 65)
    kept = axes.variances / (axes.variances + ridges[:, None])  # (ridges, axes)
    residual = n_values - 1 - (1 - (1 - kept) ** 2) @ explained
    parameters = kept.sum(axis=1)
    # A fit that nearly passes through every row can score well, and is far too sure of itself.
    allowed = parameters <= n_rows * MOST_AXES_PER_ROW
    scores = residual.clip(0)[allowed] / (1 - parameters[allowed] / n_rows) ** 2
    return float(ridges[allowed][np.argmin(scores)])
