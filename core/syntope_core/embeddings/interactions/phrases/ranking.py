"""How far each pair of words lies from the sum of its words' vectors. This needs no torch.

A pair's mean vector is a(first word) + b(second word) + its own interaction + its sentences' noise.
Each pair is predicted from all the others, so that it cannot pull the fit towards itself. What the
prediction misses is weighed against the noise of both, by empirical Bayes: a pair of which little
is known keeps the interaction of a usual pair.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from syntope_core.arrays import Bools, Floats, Int64s
from syntope_core.embeddings.cells.statistics import CellStatistics
from syntope_core.embeddings.cells.vectors import Matrix
from syntope_core.embeddings.interactions.phrases import posterior
from syntope_core.embeddings.interactions.phrases.additive_fit import AdditiveFit
from syntope_core.embeddings.interactions.plan import CONFIDENCE
from syntope_core.limits import MOST_WORDS_OF_PHRASES

_FULL_LEVERAGE = 1 - 1e-6  # with equal weights, a pair on a cycle of n pairs has at most 1 − 1/n
_SMALLEST = 1e-4  # of the variance among the pairs. An interaction below this is as good as none.
_FITS = 3  # each heeds idioms less than the one before, and so spares their words' other pairs
_MEDIAN_SQUARE = 0.455  # of a standard normal variable

# Why a pair cannot be judged, as the user reads it.
_ONLY_PARTNER = "one of its words has no other partner"
_NOT_LINKED = "no chain of other pairs links its two words"
_TOO_MANY_WORDS = f"only the {MOST_WORDS_OF_PHRASES:,} words with the most partners are fitted"
_NO_REPEATS = "no pair that can be predicted occurs twice, so the sentences' noise is unknown"
_ALL_ALIKE = "all pairs have the same vector"


@dataclass(frozen=True)
class Idiomaticity:
    """Each pair's squared interaction, over the variance among the pairs. NaN is not known."""

    estimate: Floats
    low: Floats
    high: Floats
    withheld: list[str | None]


def idiomaticity(cells: CellStatistics) -> Idiomaticity:
    """Judge the cells of a grid of two factors."""
    found = np.full((3, len(cells.counts)), np.nan)
    reasons = _reasons_to_withhold(cells.codes)
    judged = np.flatnonzero(reasons == "")
    counts, scatter = cells.counts[judged], cells.scatter[judged]
    if not (counts > 1).any():
        reasons[judged] = _NO_REPEATS
    elif not np.ptp(cells.means[judged], axis=0).any():
        reasons[judged] = _ALL_ALIKE
    else:
        found[:, judged] = _judge(cells.codes[judged], cells.means[judged], counts, scatter)
    return Idiomaticity(found[0], found[1], found[2], [reason or None for reason in reasons])


def _reasons_to_withhold(codes: Int64s) -> NDArray[np.object_]:
    """For each pair, why the others do not predict it, or "" if they do."""

    def partners(among: Bools) -> Int64s:
        """(pairs, 2): how many of some pairs each of a pair's words is in."""
        return np.stack([np.bincount(words, among)[words] for words in codes.T], axis=1)

    reasons = np.full(len(codes), "", object)
    reasons[partners(reasons == "").min(axis=1) == 1] = _ONLY_PARTNER
    while (is_end := (reasons == "") & (partners(reasons == "").min(axis=1) == 1)).any():
        reasons[is_end] = _NOT_LINKED
    words = min(codes.T, key=lambda words: len(np.unique(words[reasons == ""])))
    most_partners = np.argsort(-np.bincount(words, reasons == ""), kind="stable")[
        :MOST_WORDS_OF_PHRASES
    ]
    reasons[(reasons == "") & ~np.isin(words, most_partners)] = _TOO_MANY_WORDS
    if len(left := np.flatnonzero(reasons == "")):
        leverages = AdditiveFit(codes[left], np.ones(len(left))).leverages()
        reasons[left[leverages > _FULL_LEVERAGE]] = _NOT_LINKED
    return reasons


def _judge(codes: Int64s, means: Matrix, counts: Int64s, scatter: Floats) -> Floats:
    """(3, pairs): the posterior's median and bounds, for pairs that the others predict."""
    is_repeated = counts > 1
    own = scatter / (counts - 1).clip(1)
    usual = np.median(own[is_repeated])
    # Sentences that are nearly copies of each other scatter little, but are no better evidence.
    noise = np.maximum(own, usual) / counts
    variance = float(means.var(axis=0, dtype=np.float64).sum())
    smallest = _SMALLEST * variance

    # The mean interaction, by the method of moments, weights the first fit.
    residuals, freedom = _residuals(codes, means, np.ones(len(codes)))
    mean_size = (residuals.sum() - freedom @ noise) / freedom.sum()
    unevenness = _unevenness(own, residuals / freedom, counts, means.shape[1])
    interactions = np.full(len(codes), max(mean_size, smallest))
    for _ in range(_FITS):
        residuals, freedom = _residuals(codes, means, 1 / (interactions + noise))
        misses = residuals / freedom**2  # as if each pair had been left out
        of_prediction = (interactions + noise) * (1 / freedom - 1)
        # One odd sentence looks just like an idiom, so what a single token misses counts as noise.
        unexplained = misses - of_prediction - interactions.mean()
        noise = np.where(is_repeated, noise, np.maximum(unexplained, usual))
        sizes, plausible = posterior.of_sizes(
            misses, noise + of_prediction, is_repeated, unevenness, smallest
        )
        interactions = np.einsum("ps,s->p", plausible, sizes)

    levels = 0.5, (1 - CONFIDENCE) / 2, (1 + CONFIDENCE) / 2
    return np.stack([posterior.quantile(sizes, plausible, level) for level in levels]) / variance


def _residuals(codes: Int64s, means: Matrix, weights: Floats) -> tuple[Floats, Floats]:
    """(pairs,) twice: the squared residuals of a fit, and the part of its freedom that each has."""
    fit = AdditiveFit(codes, weights)
    return fit.squared_residuals(means), 1 - fit.leverages()


def _unevenness(own: Floats, residuals: Floats, counts: Int64s, dimension: int) -> Floats:
    """(pairs,): the variance of the logarithm of each one's squared noise.

    For one token, that is from 2/d, if its noise is even in all directions, to 2, if it lies in
    one. It is at most that of the pairs' `own` variances, and that of single tokens' `residuals`.
    """
    single = residuals[counts == 1]
    bounds = _variance_of_logs(own, counts - 1), _variance_of_logs(single, counts[counts == 1])
    of_a_token = max(min(*bounds, 2), 2 / dimension)
    return of_a_token * counts / (counts - 1).clip(0.5)  # a pair's own variance is an estimate too


def _variance_of_logs(values: Floats, weights: Int64s) -> float:
    """That of a value with the weight 1, by medians, so that a few odd values do not count."""
    logs, weights = np.log(values[values > 0]), weights[values > 0]
    if len(logs) < 2:
        return np.inf
    return float(np.median((logs - np.median(logs)) ** 2 * weights) / _MEDIAN_SQUARE)
