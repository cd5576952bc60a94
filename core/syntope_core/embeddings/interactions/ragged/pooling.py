"""A steadier sum over a term's values, where some of them are measured far worse than others.

An energy counts each lemma once, so most of its error comes from the rare lemmas. If those are as
large as the common ones, a mean that is weighted by precision estimates the same sum far better.
They need not be, so the sum moves to that mean only as far as errors could explain the difference,
as in Stein's estimator. With more lemmas, ever smaller differences are told from errors.
"""

import numpy as np

from syntope_core.arrays import Floats
from syntope_core.embeddings.interactions.ragged.estimates import Estimator

_FEWEST_VALUES = 10  # fewer, such as the cases, are each a thing of their own size
_CLEAR = 2  # a difference counts only as far as its square is above so many of its variances


def likely_errors(estimator: Estimator, squares: list[Floats], concentration: float) -> Floats:
    """(statistics,): what to take from each. That is 0 but for the terms with many values.

    The errors have as many directions as 1 over `concentration`.
    """
    found, variances = np.zeros(len(squares)), estimator.variances(squares).clip(0)
    for i, rows in enumerate(squares[: len(estimator.statistics.terms)]):
        of_omitted = np.reshape([each[i] for each in estimator.of_omitted], (-1, len(rows)))
        errors = estimator.of_noise[i] + variances @ of_omitted
        if len(rows) >= _FEWEST_VALUES and errors.all():
            found[i] = _of_a_sum(rows - errors, errors, concentration)
    return found


def _of_a_sum(energies: Floats, errors: Floats, concentration: float) -> float:
    """`energies` are some rows' unbiased ones, and `errors` the energies of their errors."""
    usual = max(energies.mean(), 0)
    for _ in range(2):  # the weights and the mean depend on each other, but only a little
        weights = (usual + errors) ** -2
        usual = max(np.average(energies, weights=weights), 0)
    contrast = 1 - weights / weights.mean()
    difference = contrast @ energies
    by_chance = _CLEAR * contrast**2 @ (2 * concentration * errors * (errors + 2 * usual))
    return float(difference if difference**2 <= by_chance else by_chance / difference)
