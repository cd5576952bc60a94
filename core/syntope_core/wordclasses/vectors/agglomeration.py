"""Merging clusters of vectors by a tempered form of Ward's rule (Ward, 1963)."""

import numpy as np

from syntope_core.arrays import Floats, Int64s


def merge_by_cosine(sums: Floats, sizes: Int64s, n_left: int, size_power: float) -> Int64s:
    """For each cluster, its number among the `n_left` that remain after merging.

    `sums` is (clusters, dimensions). To merge two costs ab/(a + b) · (1 - their sums' cosine),
    where a and b are their sizes to the `size_power`. At a power of 1 this is Ward's rule, which
    favours classes of one size. At 0 a few classes take nearly all.
    """
    products = sums @ sums.T
    sizes = sizes.astype(np.float64)
    merged_into = np.arange(len(sums))

    def costs_of(cluster: int) -> Floats:
        lengths = np.sqrt(products.diagonal().clip(1e-12))
        cosines = products[cluster] / lengths / lengths[cluster]
        weights = sizes**size_power
        costs = (1 - cosines) * weights * weights[cluster] / (weights + weights[cluster])
        costs[merged_into != np.arange(len(sums))] = np.inf
        costs[cluster] = np.inf
        return costs

    costs = np.array([costs_of(cluster) for cluster in range(len(sums))])
    for _ in range(len(sums) - n_left):
        kept, absorbed = divmod(int(costs.argmin()), len(sums))
        products[kept] += products[absorbed]
        products[:, kept] += products[:, absorbed]
        sizes[kept] += sizes[absorbed]
        merged_into[merged_into == absorbed] = kept
        costs[absorbed] = costs[:, absorbed] = np.inf
        costs[kept] = costs[:, kept] = costs_of(kept)
    return np.unique(merged_into, return_inverse=True)[1]
