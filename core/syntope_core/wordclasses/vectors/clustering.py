"""Clustering a layer's word vectors as they are, for `probe` and for `induce --vectors`."""

import torch
from torch import Tensor

from syntope_core.wordclasses.vectors import kmeans

_N_STARTS = 5
_MOST_STEPS = 30


def standardised(vectors: Tensor) -> Tensor:
    """Give each coordinate mean 0 and variance 1, and then each vector length 1.

    A transformer has a few huge coordinates, which would otherwise decide every distance.
    """
    deviations = vectors.std(0, correction=0).clamp(min=1e-12)
    return torch.nn.functional.normalize((vectors - vectors.mean(0)) / deviations)


def cluster(vectors: Tensor, n_clusters: int, seed: int) -> Tensor:
    """Each vector's cluster, by k-means from the best of a few k-means++ starts."""
    points = standardised(vectors)
    generator = torch.Generator().manual_seed(seed)
    results = (
        kmeans.lloyd(points, kmeans.spread_out_centres(points, n_clusters, generator), _MOST_STEPS)
        for _ in range(_N_STARTS)
    )
    cluster_of_point, _ = min(results, key=lambda result: kmeans.inertia(points, *result))
    return cluster_of_point
