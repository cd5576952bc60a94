"""How large each pair's interaction may be, given what its prediction missed (empirical Bayes)."""

import numpy as np
from scipy.ndimage import gaussian_filter1d

from syntope_core.arrays import Bools, Float32s, Floats

_N_SIZES = 96  # that an interaction can have, evenly spaced in their logarithms
# These four were set on planted pairs, whose ranking hardly changes if any one is doubled.
_TAILS = 10  # the degrees of freedom of Student's t for the noise, since some sentences are odd
_PRIOR_STEPS = 50  # of EM
_SMOOTHING = 0.1  # of the prior at each step, in logarithms, or it would shrink to a few spikes
_DOUBT = 0.2  # the part of the prior that is spread over all sizes, for idioms that are few
_LEAST_LIKELIHOOD = 1e-25  # so that float32 holds its inverse, summed over the pairs


def of_sizes(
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


def quantile(sizes: Floats, posterior: Float32s, level: float) -> Floats:
    """(pairs,): each size stands for a stretch around it, and the first one's begins at 0."""
    edges = np.append(0, sizes * np.sqrt(sizes[1] / sizes[0]))
    pairs, cumulative = np.arange(len(posterior)), posterior.cumsum(axis=1)
    at = (cumulative < level).sum(axis=1)
    above = (cumulative[pairs, at] - level) / posterior[pairs, at]
    found: Floats = edges[at + 1] - above * np.diff(edges)[at]
    return found
