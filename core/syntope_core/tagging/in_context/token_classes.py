"""Classes for tokens in context, from a sample's vectors and no labels, in three steps.

1. k-means makes a few hundred clusters, along the directions that tell word classes apart.
2. The clusters merge down to K, by their vectors and by the shapes of their words.
3. A Gaussian classifier learns those classes, assigns the tokens anew, and learns again.

The constants were chosen on treebanks of English, French and Finnish.
"""

import numpy as np
import torch
from threadpoolctl import threadpool_limits

from syntope_core.arrays import Float32s, Int64s, offsets_of, ranges_of
from syntope_core.errors import InputError
from syntope_core.tagging.in_context.gaussian import LinearScores, WeightedVectors
from syntope_core.tagging.in_context.token_sample import TokenSample, sums_by_group
from syntope_core.tagging.in_context.token_space import token_weights
from syntope_core.tensors import on_one_thread
from syntope_core.wordclasses.vectors import kmeans
from syntope_core.wordclasses.vectors.agglomeration import merge_by_cosine

_N_CLUSTERS, _LEAST_CLUSTERS_PER_CLASS = 300, 2
_KMEANS_STEPS = 8
# Most of a token's vector says which word it is. So the tokens of a frequent word are pushed apart,
# or else all its uses would end in one class. See `TokenSample.smoothed`.
_SHARES_IN_CLUSTERING, _SHARES_IN_MERGING = (1 / 3, -0.5), (0.0, -1.5)
_DISCRIMINANTS_WEIGHT = _SHAPE_WEIGHT = 0.3  # in merging, beside the reduced vector
# Parts of speech differ greatly in size. Someone who asks for more classes wants the large ones
# divided, so sizes then count for more in merging. These are the powers at 17 and at 45 classes.
_SIZE_POWERS = ((17, 45), (0.15, 0.4))
_REFINING_STEPS = 6
_TOKENS_AT_ONCE = 1 << 14  # bounds the matrix of scores


def find_classes(sample: TokenSample, n_classes: int, seed: int) -> LinearScores:
    """A classifier of the sample's smoothed vectors."""
    # On one thread, sums are taken in one order, so the number of cores changes no class.
    with on_one_thread(), threadpool_limits(1):
        vectors = sample.smoothed(sample.forms, sample.vectors, _SHARES_IN_CLUSTERING)
        directions = torch.nn.functional.normalize(
            torch.from_numpy(vectors @ sample.space.discriminants)
        )
        weights = token_weights(sample.word_counts)
        clusters = _cluster(directions, torch.from_numpy(weights).float(), n_classes, seed)
        if clusters.max() + 1 < n_classes:
            raise _too_few_kinds(n_classes, clusters.max() + 1, len(clusters))
        classes = _merge(sample, directions.numpy(), clusters, n_classes)
        vectors = sample.smoothed(sample.forms, sample.vectors)
        return _refine(WeightedVectors.from_vectors(vectors, weights**0.5), classes, n_classes)


def _cluster(directions: torch.Tensor, weights: torch.Tensor, n_classes: int, seed: int) -> Int64s:
    """Each token's cluster. No cluster is empty."""
    n_clusters = min(max(_N_CLUSTERS, _LEAST_CLUSTERS_PER_CLASS * n_classes), len(directions))
    generator = torch.Generator().manual_seed(seed)
    centres = kmeans.frequent_centres(directions, weights, n_clusters, generator)
    cluster_of_token, _ = kmeans.lloyd(directions, centres, _KMEANS_STEPS, weights)
    return np.unique(cluster_of_token.numpy(), return_inverse=True)[1]


def _merge(sample: TokenSample, directions: Float32s, clusters: Int64s, n_classes: int) -> Int64s:
    """Each token's class, which is a union of clusters."""
    vectors = sample.smoothed(sample.forms, sample.vectors, _SHARES_IN_MERGING)
    blocks = vectors, _DISCRIMINANTS_WEIGHT * directions, _SHAPE_WEIGHT * _shapes(sample)
    sums = np.hstack([sums_by_group(block, clusters) for block in blocks], dtype=np.float64)
    sizes = np.bincount(clusters)
    sums -= np.outer(sizes, sums.sum(axis=0) / sizes.sum())
    size_power = float(np.interp(n_classes, *_SIZE_POWERS))
    return merge_by_cosine(sums, sizes, n_classes, size_power)[clusters]


def _shapes(sample: TokenSample) -> Float32s:
    """(tokens, 4) one of: a mark, a number, a capital inside a sentence, and any other word."""
    is_inside = np.ones(len(sample.forms), bool)
    is_inside[offsets_of(sample.lengths)[:-1]] = False

    def has(pattern: str) -> np.ndarray:
        return sample.forms.str.contains(pattern).to_numpy()

    kinds = [~has(r"\w"), has(r"\d"), has(r"^[\p{Lu}\p{Lt}]") & is_inside]
    return np.eye(4, dtype=np.float32)[np.select(kinds, [0, 1, 2], default=3)]


def _refine(tokens: WeightedVectors, classes: Int64s, n_classes: int) -> LinearScores:
    """Fit and assign in turn, for as long as every class keeps a token."""
    classifier = None
    for _ in range(_REFINING_STEPS):
        candidate = tokens.fit_to_classes(classes)
        runs = ranges_of(len(classes), _TOKENS_AT_ONCE)
        classes = np.concatenate(
            [candidate.logits(tokens.vectors[run.start : run.stop]).argmax(axis=1) for run in runs]
        )
        if len(np.unique(classes)) < n_classes:
            return classifier or candidate
        classifier = candidate
    return candidate


def _too_few_kinds(n_classes: int, n_found: int, n_tokens: int) -> InputError:
    return InputError(
        f"--classes {n_classes} is too many for this corpus and model: the vectors of the "
        f"{n_tokens:,} token(s) in its distinct sentences fall into only {n_found:,} group(s)"
    )
