"""What the sums of squares of a whole grid say, once those of all its slabs have been added."""

import numpy as np

from syntope_core.arrays import Floats
from syntope_core.embeddings.interactions.plan import (
    CONFIDENCE,
    ROUNDING,
    DecompositionPlan,
    SumsOfSquares,
)
from syntope_core.embeddings.interactions.shares import Shares


def shares(totals: SumsOfSquares, plan: DecompositionPlan) -> Shares:
    is_replicated = plan.layout.replicated
    return Shares(
        plan.subsets,
        np.array([not {*subset} <= {*plan.nuisance} for subset in plan.subsets]),
        plan.degrees_of_freedom,
        totals.energies,
        totals.noise if is_replicated else None,
        totals.resampled,
        plan.sampling_freedom,
        totals.permuted,
        _p_values(totals) if is_replicated and plan.permutations else None,
    )


def of_cells(totals: SumsOfSquares, plan: DecompositionPlan) -> dict[str, Floats]:
    """Columns of `cells`, as squares."""
    rounding = ROUNDING * totals.energies[1:].sum() / plan.layout.grid.size
    interaction = np.where(totals.interaction <= rounding, 0, totals.interaction)
    found = {"interaction_norm": interaction}
    if plan.resamples > 1:
        found["interaction_norm_low"] = interaction - _margin_of_cells(totals, plan)
    if plan.reconstruct:
        found["reconstruction_error"] = totals.error
    return found


def _margin_of_cells(totals: SumsOfSquares, plan: DecompositionPlan) -> Floats:
    """(cells,): how much noise could add to any cell's interaction, by Bonferroni's bound.

    With few replicates, some cells' standard errors are small by chance, and those cells would
    come first. So none is taken to be below the median. Each item measures the noise once in
    each of its directions, which are counted by their participation ratio.
    """
    from scipy.special import stdtrit

    errors: Floats = totals.resampled_interaction.std(axis=0, ddof=1)
    products = totals.noise_products
    directions = max(products.trace() ** 2 / (np.square(products).sum() or 1), 1)
    level = 1 - (1 - CONFIDENCE) / 2 / len(errors)
    quantile = float(stdtrit(plan.sampling_freedom * directions, level))
    return quantile * errors.clip(np.median(errors))


def _p_values(totals: SumsOfSquares) -> Floats:
    """(S,): how many of the grid and its permutations have at least the grid's statistic."""
    rounding = ROUNDING * totals.tested[0, 1:].sum()
    # The ratios are multiplied out, since exact replicates have no scatter.
    scatter = totals.scatter + rounding
    drawn = (totals.tested + rounding) * scatter[0]
    own = (totals.tested[0] - rounding) * scatter[:, None]
    p_values: Floats = (drawn >= own).mean(axis=0)
    return p_values
