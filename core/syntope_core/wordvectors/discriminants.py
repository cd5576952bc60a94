"""The part of a model's word vectors that tells word classes apart, and groups of words in it.

Vectors mostly vary by topic, so their own clusters would drag frequent words into the wrong
classes. Linear discriminant analysis (Fisher, 1936) against classes that were induced without
the vectors keeps the directions that matter to syntax, and has too few parameters to repeat
those classes' mistakes.
"""

import torch
from torch import Tensor
from torch.nn.functional import normalize

from syntope_core.wordvectors.clustering import standardised

_RIDGE, _STEPS = 0.05, 20
_WORDS_A_DIMENSION = 10  # with fewer, some direction would tell any classes apart
_RELIABLE = 50  # a mean over more tokens than this is no surer


def project(vectors: Tensor, classes: Tensor, counts: Tensor) -> Tensor:
    """Unit vectors along the discriminants, each scaled by how far apart it sets the classes."""
    points = standardised(vectors)
    weights = counts.clamp(max=_RELIABLE).to(points).sqrt()[:, None]
    weights /= weights.sum()
    points = points - (weights * points).sum(0)
    if (most := max(len(points) // _WORDS_A_DIMENSION, 1)) < points.shape[1]:
        points = points @ torch.linalg.svd(points, full_matrices=False).Vh[:most].T

    present, classes = torch.unique(classes, return_inverse=True)
    sizes = weights.new_zeros(len(present), 1).index_add_(0, classes, weights)
    means = points.new_zeros(len(present), points.shape[1]).index_add_(0, classes, weights * points)
    means /= sizes
    residuals = points - means[classes]
    variances, axes = torch.linalg.eigh(((weights * residuals).T @ residuals).double())
    whitening = axes / (variances + _RIDGE * variances.mean() + 1e-12).sqrt()
    _, apart, directions = torch.linalg.svd((means * sizes.sqrt()).double() @ whitening, False)
    return normalize(points @ (whitening @ directions.T * apart).to(points))


def group(points: Tensor, counts: Tensor, groups: int, generator: torch.Generator) -> Tensor:
    """Spherical k-means over tokens, so that frequent words get groups of their own."""
    weights = counts.to(points)[:, None]
    firsts = (
        (torch.rand(len(points), generator=generator).log() / counts.cpu()).topk(groups).indices
    )
    centres = points[firsts.to(points.device)]
    for _ in range(_STEPS):
        nearest = torch.cat([(some @ centres.T).argmax(1) for some in points.split(1 << 14)])
        centres = normalize(torch.zeros_like(centres).index_add_(0, nearest, weights * points))
    return nearest
