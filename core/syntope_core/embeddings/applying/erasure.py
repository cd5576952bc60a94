"""Least-squares concept erasure: LEACE (Belrose and others, 2023).

No linear classifier does better than a constant, under a convex loss, exactly when all classes have
the same mean. Of the affine maps that make the means equal, the one that moves the vectors least is

    r(x) = x − W⁺ P W (x − mean),

where W whitens the vectors, and P projects onto the span of the classes' whitened means.
"""

from collections.abc import Sequence

import numpy as np

from syntope_core.arrays import Floats
from syntope_core.embeddings.applying.moments import MOST_AXES_PER_ROW, PrincipalAxes, ValueMeans

# Of the vectors' spread. A smaller difference between means is the rounding of float32.
_ROUNDING = 1e-6


def leace(factors: Sequence[ValueMeans], axes: PrincipalAxes) -> tuple[Floats, Floats]:
    """The matrices `read` and `remove`, each (rank, d), of r(x) = x − (x − mean)·readᵀ·remove.

    `remove` spans the differences between each factor's means, and read·removeᵀ = I. So those
    become equal, and r(r(x)) = r(x), whatever the covariance is. That only decides how far vectors
    move.
    """
    differences = np.vstack([means.offsets - means.offsets.mean(axis=0) for means in factors])
    _, sizes, directions = np.linalg.svd(differences, full_matrices=False)
    spread = max(np.sqrt(axes.variances.sum()), sizes[0])
    remove = directions[sizes > _ROUNDING * spread]
    if not len(remove):
        return remove, remove
    believed = axes.largest(int(factors[0].counts.sum() * MOST_AXES_PER_ROW))
    read = believed.times_power(remove, -1)
    return np.linalg.solve(read @ remove.T, read), remove
