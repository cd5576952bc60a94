"""How many directions a set of vectors spans."""

import numpy as np

from syntope_core.arrays import Floats

# Vectors are float32 at best, so a direction this much weaker than the strongest is rounding.
_ROUNDING = 1e-5


def singular_values(gram: Floats) -> Floats:
    """The singular values of a matrix X, from its Gram matrix XᵀX."""
    return np.sqrt(np.linalg.eigvalsh(gram).clip(0))


def summary_of_rows(rows: Floats, is_whole: bool) -> Floats:
    """A whole matrix's singular values, or a part's Gram matrix, to be added to the others'."""
    return np.linalg.svdvals(rows) if is_whole else rows.T @ rows


def rank(values: Floats) -> int:
    """The number of singular values that are more than rounding."""
    return int((values > _ROUNDING * values.max(initial=0)).sum())


def effective_rank(values: Floats) -> float:
    """The exponential of the singular values' entropy (Roy and Vetterli, 2007)."""
    if not values.any():
        return 0.0
    shares = values[values > 0] / values.sum()
    return float(np.exp(-(shares * np.log(shares)).sum()))


def span_of_differences(vectors: Floats) -> Floats:
    """(r, d): an orthonormal basis of Span(v(y) − v(y′)), as in Proposition 5."""
    _, values, directions = np.linalg.svd(vectors - vectors.mean(axis=0), full_matrices=False)
    return directions[: rank(values)]
