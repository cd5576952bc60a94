"""How far each pair of words lies from the sum of its words' vectors. This needs no torch.

A pair's mean vector is a(first word) + b(second word) + its own interaction + its sentences' noise.
Each pair is predicted from all the others, so that it cannot pull the fit towards itself. What the
prediction misses is weighed against the noise of both, by empirical Bayes: a pair of which little
is known keeps the interaction of a usual pair.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.ndimage import gaussian_filter1d
from scipy.sparse import csr_array, diags_array
from scipy.sparse.csgraph import connected_components

from syntope_core.arrays import Bools, Float32s, Floats, Int64s, ranges_of
from syntope_core.embeddings.cells.statistics import CellStatistics
from syntope_core.embeddings.cells.vectors import Matrix
from syntope_core.embeddings.interactions.plan import CONFIDENCE

MOST_WORDS = 4096  # in the place that has fewer. The fit inverts a matrix with a row for each.
_FULL_LEVERAGE = 1 - 1e-6  # with equal weights, a pair on a cycle of n pairs has at most 1 − 1/n
_SMALLEST = 1e-4  # of the variance among the pairs. An interaction below this is as good as none.
_N_SIZES = 96  # that an interaction can have, evenly spaced in their logarithms
# These five were set on planted pairs, whose ranking hardly changes if any one is doubled.
_TAILS = 10  # the degrees of freedom of Student's t for the noise, since some sentences are odd
_PRIOR_STEPS = 50  # of EM
_SMOOTHING = 0.1  # of the prior at each step, in logarithms, or it would shrink to a few spikes
_DOUBT = 0.2  # the part of the prior that is spread over all sizes, for idioms that are few
_FITS = 3  # each heeds idioms less than the one before, and so spares their words' other pairs
_LEAST_LIKELIHOOD = 1e-25  # so that float32 holds its inverse, summed over the pairs
_MEDIAN_SQUARE = 0.455  # of a standard normal variable
_COLUMNS_AT_ONCE = 16

# Why a pair cannot be judged, as the user reads it.
_ONLY_PARTNER = "one of its words has no other partner"
_NOT_LINKED = "no chain of other pairs links its two words"
_TOO_MANY_WORDS = f"only the {MOST_WORDS:,} words with the most partners are fitted"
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
    most_partners = np.argsort(-np.bincount(words, reasons == ""), kind="stable")[:MOST_WORDS]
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
    plain = AdditiveFit(codes, np.ones(len(codes)))
    freedom = 1 - plain.leverages()
    residuals = plain.squared_residuals(means)
    mean_size = (residuals.sum() - freedom @ noise) / freedom.sum()
    unevenness = _unevenness(own, residuals / freedom, counts, means.shape[1])
    interactions = np.full(len(codes), max(mean_size, smallest))
    for _ in range(_FITS):
        fit = AdditiveFit(codes, 1 / (interactions + noise))
        freedom = 1 - fit.leverages()
        misses = fit.squared_residuals(means) / freedom**2  # as if each pair had been left out
        of_prediction = (interactions + noise) * (1 / freedom - 1)
        # One odd sentence looks just like an idiom, so what a single token misses counts as noise.
        unexplained = misses - of_prediction - interactions.mean()
        noise = np.where(is_repeated, noise, np.maximum(unexplained, usual))
        sizes, posterior = _posterior(
            misses, noise + of_prediction, is_repeated, unevenness, smallest
        )
        interactions = np.einsum("ps,s->p", posterior, sizes)

    levels = 0.5, (1 - CONFIDENCE) / 2, (1 + CONFIDENCE) / 2
    return np.stack([_quantile(sizes, posterior, level) for level in levels]) / variance


def _quantile(sizes: Floats, posterior: Float32s, level: float) -> Floats:
    """(pairs,): each size stands for a stretch around it, and the first one's begins at 0."""
    edges = np.append(0, sizes * np.sqrt(sizes[1] / sizes[0]))
    pairs, cumulative = np.arange(len(posterior)), posterior.cumsum(axis=1)
    at = (cumulative < level).sum(axis=1)
    above = (cumulative[pairs, at] - level) / posterior[pairs, at]
    quantile: Floats = edges[at + 1] - above * np.diff(edges)[at]
    return quantile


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


def _posterior(
    misses: Floats, noise: Floats, is_repeated: Bools, unevenness: Floats, smallest: float
) -> tuple[Floats, Float32s]:
    """Some sizes of interactions, and (pairs, sizes): how likely each pair is to have each.

    Only repeated pairs shape the prior, since only their noise is measured.
    """
    largest = max((misses - noise)[is_repeated].max(), smallest)
    sizes = np.geomspace(smallest, 2 * largest, _N_SIZES)
    step = np.log(sizes[1] / sizes[0])
    likelihood = np.empty((len(misses), _N_SIZES), np.float32)
    for column, size in zip(likelihood.T, sizes, strict=True):
        # A miss is |interaction + noise|², so it varies by the noise's square and by their product.
        of_noise = noise / (size + noise)
        spread = unevenness * of_noise * (2 - of_noise) + step**2 / 4
        errors = np.log(misses.clip(smallest) / (size + noise)) ** 2 / spread
        column[:] = (1 + errors / _TAILS) ** (-(_TAILS + 1) / 2) / np.sqrt(spread)
    likelihood = likelihood.clip(_LEAST_LIKELIHOOD, out=likelihood)

    prior, evidence = np.full(_N_SIZES, 1 / _N_SIZES, np.float32), likelihood[is_repeated]
    for _ in range(_PRIOR_STEPS):
        prior *= (1 / (evidence @ prior)) @ evidence / len(evidence)
        prior = gaussian_filter1d(prior, _SMOOTHING / step)
    posterior = np.multiply(likelihood, (1 - _DOUBT) * prior + _DOUBT / _N_SIZES, out=likelihood)
    posterior /= posterior.sum(axis=1, keepdims=True)
    return sizes, posterior


class AdditiveFit:
    """The weighted least squares fit of a(first word) + b(second word) to some pairs.

    Given the vectors of the place with `few` words, those of the place with `many` are weighted
    means. That leaves one dense system, the Schur complement, with a row for each of the few.
    """

    def __init__(self, codes: Int64s, weights: Floats) -> None:
        places = (np.unique(words, return_inverse=True)[1] for words in codes.T)
        self._few, self._many = sorted(places, key=np.max)
        self._weights = weights
        pairs = np.arange(len(codes))
        self._sum_by_few = csr_array((weights, (self._few, pairs)))
        self._of_many = np.bincount(self._many, weights)
        shares = weights / self._of_many[self._many]
        self._mean_by_many = csr_array((shares, (self._many, pairs)))
        self._partners = csr_array((shares, (self._many, self._few)))  # (many, few)
        links = self._partners.T @ diags_array(self._of_many) @ self._partners
        system = np.diag(np.bincount(self._few, weights)) - links.toarray()
        # In each group of linked words, a vector can move from one place to the other. Pin it.
        pinned = np.unique(connected_components(links)[1], return_index=True)[1]
        system[pinned, pinned] += weights.mean()
        self._inverse = np.linalg.inv(system)

    def leverages(self) -> Floats:
        """(pairs,): the weight of each pair's own vector in its fitted one."""
        cross = np.zeros(len(self._weights))  # inverse[its few word] · partners[its many word]
        for words in ranges_of(len(self._inverse), 16 * _COLUMNS_AT_ONCE):
            own = (self._few >= words.start) & (self._few < words.stop)
            products = self._partners @ self._inverse[:, words.start : words.stop]
            cross[own] = products[self._many[own], self._few[own] - words.start]
        of_many = 1 / self._of_many + self._mean_by_many @ cross
        variances = self._inverse.diagonal()[self._few] - 2 * cross + of_many[self._many]
        leverages: Floats = self._weights * variances
        return leverages

    def squared_residuals(self, vectors: Matrix) -> Floats:
        """(pairs,): each vector's squared distance from its fitted one."""

        def within(values: Floats) -> Floats:
            centred: Floats = values - (self._mean_by_many @ values)[self._many]
            return centred

        squares = np.zeros(len(vectors))
        for columns in ranges_of(vectors.shape[1], _COLUMNS_AT_ONCE):
            centred = within(vectors[:, columns.start : columns.stop].astype(np.float64))
            of_few = self._inverse @ (self._sum_by_few @ centred)
            squares += np.square(centred - within(of_few[self._few])).sum(axis=1)
        return squares
