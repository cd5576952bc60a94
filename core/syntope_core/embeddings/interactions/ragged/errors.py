"""How far the estimated energies may be off, with no second fit of the data.

A statistic that runs over the lemmas is a sum of their parts, so its variance is that among the
lemmas. That assumes nothing of the noise, and counts the choice of lemmas too. Any other statistic
is that of a few vectors, and its errors are simulated, one coordinate at a time.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from syntope_core.arrays import Floats, ranges_of
from syntope_core.embeddings.interactions.ragged.estimates import Estimator
from syntope_core.embeddings.interactions.ragged.least_squares import Components, block_width
from syntope_core.embeddings.interactions.ragged.probes import probe_variance


class Covariances(NamedTuple):
    """(reported components + 1,)²: those of the energies' errors, which have two parts."""

    at_zero: Floats  # which a component has even if it is 0
    with_size: Floats  # which grows with the component


@dataclass(frozen=True)
class Directions:
    """How errors spread over the coordinates: the covariance C of some residuals, with trace 1.

    Without residuals, every error is taken to lie in the direction where it does most harm.
    """

    residuals: Floats  # (·, d)

    @cached_property
    def concentration(self) -> float:
        """The trace of C², which is 1 over the number of directions that errors have."""
        products = self.residuals @ self.residuals.T
        return float(np.square(products).sum() / products.trace() ** 2) if products.any() else 1

    def drawn(self, n_draws: int, rng: np.random.Generator) -> Floats:
        """(d, draws): normal vectors with the covariance C."""
        n_rows, d = self.residuals.shape
        if not self.residuals.any():
            return rng.normal(size=(d, n_draws))
        unit = self.residuals / np.linalg.norm(self.residuals)
        return unit.T @ rng.normal(size=(n_rows, n_draws))


def covariances(
    estimator: Estimator,
    squares: list[Floats],
    parts: Components,
    directions: Directions,
    n_draws: int,
    rng: np.random.Generator,
) -> Covariances:
    """The errors of the statistics `squares` of a fit that has the components `parts`."""
    statistics, variances = estimator.statistics, estimator.variances(squares)
    design = statistics.design
    batches = [
        _simulated(estimator, variances, parts, directions.drawn(len(some), rng), rng)
        for some in ranges_of(n_draws, block_width(len(design.codes)))
    ]
    is_simulated = [values.keys().isdisjoint(design.sampled) for values in statistics.values]
    at_zero, with_size = (
        np.cov(np.concatenate(draws) * is_simulated, rowvar=False, bias=True)
        for draws in zip(*batches, strict=True)
    )
    at_zero *= directions.concentration + probe_variance(len(design.codes))
    at_zero += _among_values(estimator, squares, variances)
    at_zero += _of_noise_levels(estimator)
    to_energies = estimator.to_energies
    return Covariances(*(to_energies @ each @ to_energies.T for each in (at_zero, with_size)))


def _simulated(
    estimator: Estimator,
    variances: Floats,
    parts: Components,
    directions: Floats,
    rng: np.random.Generator,
) -> tuple[Floats, Floats]:
    """(draws, statistics) twice: the errors of one coordinate that has all the variance.

    A statistic |s + e|² is off by |e|², less its mean, and by 2⟨s, e⟩. The omitted terms are part
    of the grid, so they make an error only as far as cells are unobserved or unevenly weighted.
    """
    statistics, n_draws = estimator.statistics, directions.shape[1]
    design = statistics.design
    deviations = np.sqrt(estimator.noise.of_means)[:, None]
    noise = deviations * rng.normal(size=(len(deviations), n_draws))
    omitted = np.zeros_like(noise)
    for subset, variance in zip(statistics.omitted, variances.clip(0), strict=True):
        groups = statistics.groups[subset]
        effects = rng.normal(0, variance**0.5, (len(groups), n_draws))[groups.of_cell]
        (noise if design.item in subset else omitted)[:] += effects
    weights = np.bincount(design.observed.of_cell, statistics.weights)
    unseen = max(1 - weights.sum() ** 2 / (weights @ weights) / design.size, 0) ** 0.5
    projected = {s: part @ directions.astype(part.dtype) for s, part in parts.items()}
    signals = statistics.rows(projected, np.zeros_like(noise))[: statistics.n_energies]
    at_zero, with_size = np.zeros((2, n_draws, len(statistics.values)))
    rows = (statistics.rows(*statistics.fit(errors)) for errors in (omitted, noise))
    for i, (h, e) in enumerate(zip(*rows, strict=True)):
        if statistics.values[i].keys().isdisjoint(design.sampled):
            at_zero[:, i] = (unseen * h * h + 2 * h * e + e * e).sum(0)
            if i < len(signals):
                with_size[:, i] = 2 * (signals[i] * (unseen * h + e)).sum(0)
    return at_zero, with_size


def _among_values(estimator: Estimator, squares: list[Floats], variances: Floats) -> Floats:
    """(statistics, statistics): the sandwich estimate, clustered by each factor of many values."""
    statistics = estimator.statistics
    design = statistics.design
    covariance = np.zeros((len(squares), len(squares)))
    for axis in design.sampled:
        of_value = np.zeros((design.grid.shape[axis], len(squares)))
        for i, values in enumerate(statistics.values):
            if axis in values:
                omitted = np.reshape(
                    [each[i] for each in estimator.of_omitted], (-1, len(squares[i]))
                )
                surplus = squares[i] - estimator.of_noise[i] - variances @ omitted
                of_value[:, i] = np.bincount(values[axis], surplus - surplus.mean())
        covariance += of_value.T @ of_value
    return covariance


def _of_noise_levels(estimator: Estimator) -> Floats:
    """(statistics, statistics): what comes of subtracting too much noise, or too little.

    A statistic's noise is off by as much as that of its cells, one value of a factor at a time.
    """
    design, noise = estimator.statistics.design, estimator.noise
    errors = []
    for values, of_rows in zip(estimator.statistics.values, estimator.of_noise, strict=True):
        largest = tuple(sorted(values, key=design.grid.shape.__getitem__)[-1:])
        sums = design.groups(largest).summing(estimator.statistics.weights**2)
        relative = sums @ noise.doubts / (sums @ (noise.of_a_row / design.counts))[:, None]
        errors.append((np.bincount(values[largest[0]], of_rows) if largest else of_rows) @ relative)
    return np.array(errors) @ np.array(errors).T
