"""The part of a model's word vectors that tells word classes apart, and groups of words in it.

Vectors mostly vary by topic, so their own clusters would drag frequent words into the wrong
classes. Linear discriminant analysis (Fisher, 1936) against classes that were induced without
the vectors keeps the directions that matter to syntax, and has too few parameters to repeat
those classes' mistakes.
"""

import torch
from torch import Tensor
from torch.nn.functional import normalize

from syntope_core.tensors import add_rows
from syntope_core.wordclasses.vectors import kmeans
from syntope_core.wordclasses.vectors.clustering import standardised

_RIDGE = 0.05  # the share of the mean variance within classes that is added to each variance
_MOST_STEPS = 20
_WORDS_PER_DIMENSION = 10  # with fewer, some direction would tell any classes apart
_RELIABLE_COUNT = 50  # a word's mean vector gets no surer with more tokens than this


def project(vectors: Tensor, class_of_word: Tensor, counts: Tensor) -> Tensor:
    """The vectors (words, dimensions) in the coordinates of the discriminants, at unit length.

    Each discriminant is scaled by how far apart it sets the classes.
    """
    points = standardised(vectors)
    weights = counts.clamp(max=_RELIABLE_COUNT).to(points).sqrt()[:, None]
    weights /= weights.sum()
    points = points - (weights * points).sum(0)
    most_dimensions = max(len(points) // _WORDS_PER_DIMENSION, 1)
    if most_dimensions < points.shape[1]:
        principal_axes = torch.linalg.svd(points, full_matrices=False).Vh[:most_dimensions]
        points = points @ principal_axes.T

    present, class_of_word = torch.unique(class_of_word, return_inverse=True)
    class_weights = add_rows(weights.new_zeros(len(present), 1), class_of_word, weights)
    means = points.new_zeros(len(present), points.shape[1])
    add_rows(means, class_of_word, weights * points)
    means /= class_weights

    # Whiten the scatter within classes. The discriminants are then the main axes of the means.
    residuals = points - means[class_of_word]
    variances, axes = torch.linalg.eigh(((weights * residuals).T @ residuals).double())
    whitening = axes / (variances + _RIDGE * variances.mean() + 1e-12).sqrt()
    whitened_means = (means * class_weights.sqrt()).double() @ whitening
    _, separations, directions = torch.linalg.svd(whitened_means, full_matrices=False)
    return normalize(points @ (whitening @ directions.T * separations).to(points))


def group(points: Tensor, counts: Tensor, n_groups: int, generator: torch.Generator) -> Tensor:
    """Each word's group, by spherical k-means over tokens, so frequent words get their own."""
    centres = kmeans.frequent_centres(points, counts, n_groups, generator)
    group_of_word, _ = kmeans.lloyd(points, centres, _MOST_STEPS, counts.to(points))
    return group_of_word
