"""From a layer's sums of squares to its shares, their intervals and their p-values."""

from collections.abc import Callable, Collection
from dataclasses import dataclass
from functools import cached_property
from statistics import NormalDist

import numpy as np

from syntope_core.arrays import Floats
from syntope_core.embeddings.cells.grid import Subset
from syntope_core.embeddings.interactions.plan import (
    CONFIDENCE,
    DecompositionPlan,
    SumsOfSquares,
    interval,
    student_factor,
)

_NORMAL_QUANTILE = NormalDist().inv_cdf((1 + CONFIDENCE) / 2)
# An energy stands out from the noise at so many standard errors. The bootstrap's are √3 times too
# large for a component that is 0, so noise alone gets that far about once in 200 times.
_STANDS_OUT = 1.5
_ROUNDING = 1e-12  # of an energy, as a part of the total
_ALL_THE_SAME = "every cell has the same vector, apart from any nuisance factors' own effects"
_ALL_NOISE = "no component stands out from the replicates' noise, so there is no total to share"


@dataclass(frozen=True)
class Shares:
    """Each component's part of the total energy, both without the replicates' noise."""

    totals: SumsOfSquares
    plan: DecompositionPlan

    @cached_property
    def withheld(self) -> dict[Subset, str]:
        """The components that have no share, each with the reason."""
        totals, plan = self.totals, self.plan
        if totals.energies[plan.is_counted].clip(0).sum() <= _ROUNDING**2 * totals.energies.sum():
            return dict.fromkeys(plan.subsets, _ALL_THE_SAME) | plan.withheld
        margin = _STANDS_OUT * totals.resampled.std(axis=0) if plan.resamples else 0
        if plan.layout.replicated and not (totals.signal > margin)[plan.is_counted].any():
            return dict.fromkeys(plan.subsets, _ALL_NOISE) | plan.withheld
        return plan.withheld

    @cached_property
    def columns(self) -> dict[str, list[float | None]]:
        """Columns of `energies`. They are None where a component is withheld or is not counted."""
        totals, plan = self.totals, self.plan
        share = plan.shares(totals.signal)
        found = {"share": share, "chance_share": plan.shares(plan.degrees_of_freedom)}
        if plan.resamples:
            low, high = self._interval(plan.shares)
            found |= {"share_low": low, "share_high": high}
        if plan.permutations:
            found["chance_high"] = np.quantile(plan.shares(totals.permuted), CONFIDENCE, axis=0)
            found["p_value"] = self._p_values()
        return {
            name: self._given(column, plan.withheld if name == "p_value" else self.withheld)
            for name, column in found.items()
        }

    def additivity(self) -> dict[str, float | None]:
        """The additive share, with its interval if there are replicates."""
        plan = self.plan
        if any(len(subset) == 1 for subset in self.withheld):
            return {"additive_share": None}
        share = plan.additive_share(self.totals.signal)
        found = {"additive_share": share}
        if plan.resamples:
            low, high = self._interval(plan.additive_share)
            found |= {"additive_share_low": low, "additive_share_high": high}
        return {name: min(float(value), 1.0) for name, value in found.items()}

    def of_cells(self) -> dict[str, Floats]:
        """Columns of `cells`, as squares. They are NaN where a cell has none."""
        totals, plan = self.totals, self.plan
        rounding = _ROUNDING * totals.energies[1:].clip(0).sum() / plan.layout.grid.size
        interaction = np.where(totals.interaction <= rounding, 0, totals.interaction)
        found = {"interaction_norm": interaction}
        if plan.resamples > 1:
            found["interaction_norm_low"] = interaction - self._margin_of_cells()
        if plan.reconstruct:
            found["reconstruction_error"] = totals.error
        return found

    def _margin_of_cells(self) -> Floats:
        """(cells,): how much noise could add to any cell's interaction, by Bonferroni's bound.

        With few replicates, some cells' standard errors are small by chance, and those cells would
        come first. So none is taken to be below the median. Each item measures the noise once in
        each of its directions, which are counted by their participation ratio.
        """
        from scipy.special import stdtrit

        errors: Floats = self.totals.resampled_interaction.std(axis=0, ddof=1)
        known = errors[~np.isnan(errors)]
        if not len(known):
            return errors
        products = self.totals.noise_products
        directions = max(products.trace() ** 2 / (np.square(products).sum() or 1), 1)
        level = 1 - (1 - CONFIDENCE) / 2 / len(known)
        quantile = float(stdtrit(self.plan.sampling_freedom * directions, level))
        return quantile * errors.clip(np.median(known))

    def _given(self, column: Floats, withheld: Collection[Subset]) -> list[float | None]:
        values = zip(self.plan.subsets, self.plan.is_counted, column.tolist(), strict=True)
        return [value if counts and s not in withheld else None for s, counts, value in values]

    def _interval(self, measure: Callable[[Floats], Floats]) -> tuple[Floats, Floats]:
        """The wider of two intervals for a measure of the energies, both by Student's t.

        The bootstrap's percentiles follow a share's skew near 0. Its standard error serves where
        few items leave too few distinct draws to have tails.
        """
        signal, widening = self.totals.signal, student_factor(self.plan.sampling_freedom)
        errors = self.totals.resampled - self.totals.resampled.mean(axis=0)
        estimate = measure(signal)
        low, high = interval(estimate, measure(signal + widening * errors))
        margin = widening * _NORMAL_QUANTILE * measure(signal + errors).std(axis=0)
        low, high = np.minimum(low, estimate - margin), np.maximum(high, estimate + margin)
        return low.clip(0), high.clip(max=1)

    def _p_values(self) -> Floats:
        """(S,): how many of the grid and its permutations have at least the grid's statistic."""
        totals = self.totals
        if self.plan.layout.replicated:
            rounding = _ROUNDING * totals.tested[0, 1:].sum()
            # The ratios are multiplied out, since exact replicates have no scatter.
            scatter = totals.scatter + rounding
            drawn = (totals.tested + rounding) * scatter[0]
            own = (totals.tested[0] - rounding) * scatter[:, None]
        else:
            drawn = self.plan.shares(np.vstack([totals.energies, totals.permuted]))
            own = drawn[0] - _ROUNDING
        p_values: Floats = (drawn >= own).mean(axis=0)
        return p_values
