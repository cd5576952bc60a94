"""Each cell's error, from the scatter of its replicates."""

from typing import NamedTuple

import numpy as np

from syntope_core.arrays import Floats, Int64s
from syntope_core.embeddings.interactions.ragged.design import Design

_PENALTY = 0.4  # on each slope: as if two more cells of two rows had said that it is 0
_RANGE_OF_RARITY = 4  # which gives it about the variance of the other predictors
_ROUNDING = 1e-12  # of a sum of squares
_CLEAR = 2  # a difference counts only as far as its square is above so many of its variances


class Noise(NamedTuple):
    """What the replicates say of the error in each cell's mean."""

    of_means: Floats  # (cells,): the expected squared error of each cell's mean
    of_a_row: float  # that of a single row, on average over the cells
    doubts: Floats  # (cells, ·): independent errors of `of_means`, each of one standard deviation


def measured(design: Design, scatter: Floats) -> Noise:
    """Each cell has its own variance. That of one with a single row is predicted from the others.

    Rare lemmas and rare cases may be noisier than common ones, and they have most of the single
    rows. So the prediction is a regression on those. The plain mean is steadier, so each
    factor has a say only as far as it clearly makes a difference.
    """
    counts = design.counts
    variances, is_known = scatter / np.maximum(counts - 1, 1), counts > 1
    if not variances.any():
        return Noise(np.zeros(len(counts)), 0, np.zeros((len(counts), 0)))
    (predictors, axis_of), own = _predictors(design), variances[is_known]
    known = predictors[is_known]
    clusters = design.groups(design.sampled[:1] or design.axes).of_cell[is_known]
    # More rows measure a variance better, but cells differ too, so the weights level off.
    trusted = ((counts - 1) / (counts + 3))[is_known]
    trusted = _shared(trusted, own - known @ (_ridge(known, trusted) @ own), clusters)
    # Centred, the predictors leave the plain mean to the first slope, whatever the others are.
    predictors[:, 1:] -= np.average(known[:, 1:], 0, trusted)
    known, unknown = predictors[is_known], predictors[~is_known]
    regression = _ridge(known, trusted)
    slopes, leverages = regression @ own, np.einsum("ij,ji->i", known, regression)
    surprises = (own - known @ slopes) / (1 - leverages) ** 0.5 if len(own) > 1 else own
    # (slopes, ·): independent errors, from each cluster's part in them, as in a sandwich
    of_clusters = np.stack([np.bincount(clusters, row * surprises) for row in regression], 1)
    errors = np.transpose(np.linalg.qr(of_clusters, "r"))

    trust = np.ones(len(slopes))
    for is_own in (axis_of == axis for axis in range(len(design.grid.factors))):
        size, variance = (np.square(unknown[:, is_own] @ x[is_own]).sum() for x in (slopes, errors))
        trust[is_own] = 1 - _CLEAR * variance / size if size > _CLEAR * variance else 0
    of_means = np.where(is_known, variances, (predictors @ (trust * slopes)).clip(0)) / counts
    # The choice itself may be wrong, so the errors are at least halfway to the regression's.
    doubts = predictors * (1 + trust) / 2 @ errors / counts[:, None]
    return Noise(of_means, float((of_means * counts).mean()), doubts)


def _ridge(predictors: Floats, weights: Floats) -> Floats:
    """(slopes, cells): the map from some values to their slopes. The first is not shrunk."""
    weighted = predictors.T * weights
    penalty = np.diag([0, *[_PENALTY] * (len(weighted) - 1)])
    return np.linalg.solve(weighted @ predictors + penalty, weighted).astype(float)


def _shared(weights: Floats, residuals: Floats, clusters: Int64s) -> Floats:
    """The weights, lowered as far as a cluster's residuals are alike, so that it counts as one."""
    totals = np.bincount(clusters, weights)[clusters]
    from_cluster = residuals - np.bincount(clusters, weights * residuals)[clusters] / totals
    squares, n_spare = weights @ residuals**2, len(weights) - len(np.unique(clusters))
    within = weights @ from_cluster**2 / max(n_spare, 1)
    if within <= _ROUNDING * squares or not n_spare:
        return weights
    between = max(squares - within * (len(weights) - 1), 0) / weights.sum()
    shared: Floats = weights / (1 + totals * between / within)
    return shared * (weights.sum() / shared.sum())


def _predictors(design: Design) -> tuple[Floats, Int64s]:
    """(cells, ·): 1, how rare each of the cell's values is, and which it is, if there are few.

    Each column comes with its axis, which for the first is −1.
    """
    blocks = [np.ones((len(design.counts), 1))]
    for axis, values in enumerate(design.codes.T):
        frequencies = np.bincount(values, design.counts)[values, None]
        columns = [_RANGE_OF_RARITY * np.sqrt(frequencies.min() / frequencies)]
        if axis not in design.sampled:
            columns.append(np.eye(values.max() + 1)[values])
        blocks.append(np.hstack(columns))
    return np.hstack(blocks), np.repeat(range(-1, len(blocks) - 1), [b.shape[1] for b in blocks])


def weights(counts: Int64s, misfit: float = 0.25) -> Floats:
    """(cells,): the precision of each mean, against that of a single row.

    `misfit` is the variance of the terms outside the fit, over that of a row. If it is 0, the
    weights are the counts. Otherwise they level off, since no number of rows averages it out. The
    default, for where the vectors must not matter, is about that of a language model's tokens.
    """
    return counts * (1 + misfit) / (1 + counts * misfit)
