"""From a layer's energies to its shares, their intervals and their p-values."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from statistics import NormalDist
from typing import NamedTuple

import numpy as np

from syntope_core.arrays import Bools, Floats
from syntope_core.embeddings.cells.grid import HIGHER, Subset
from syntope_core.embeddings.interactions.plan import (
    CONFIDENCE,
    ROUNDING,
    interval,
    student_factor,
)

_NORMAL_QUANTILE = NormalDist().inv_cdf((1 + CONFIDENCE) / 2)
# An energy stands out from the noise at so many standard errors. The bootstrap's are √3 times too
# large for a component that is 0, so noise alone gets that far about once in 200 times.
_STANDS_OUT = 1.5
_ALL_THE_SAME = "every cell has the same vector, apart from any nuisance factors' own effects"
_ALL_NOISE = "no component stands out from the replicates' noise, so there is no total to share"


@dataclass(frozen=True)
class Shares:
    """Each component's part of the total energy, both without the replicates' noise.

    The arrays follow `subsets`. Any further entry is a part of the total that is not reported.
    """

    subsets: Sequence[Subset]
    is_counted: Bools  # whether it is part of the total
    degrees_of_freedom: Floats  # in each coordinate
    energies: Floats  # noise included. An estimate can be negative.
    noise: Floats | None  # if there are replicates
    errors: Floats  # (draws, ·) of the energies without the noise; none if there is no interval
    sampling_freedom: float  # that the errors were measured with
    shuffled: Floats  # (permutations, ·): the energies after each shuffle of the cells
    p_values: Floats | None = None  # against the noise. Without replicates, the shuffles give them.
    undetermined: dict[Subset, str] = field(default_factory=dict)  # each with the reason
    pooled: Floats | float = 0  # what pooling has added to the energies. No interval relies on it.

    @cached_property
    def signal(self) -> Floats:
        return self.energies if self.noise is None else self.energies - self.noise

    @cached_property
    def withheld(self) -> dict[Subset, str]:
        """The components that have no share, each with the reason."""
        if self._total <= ROUNDING**2 * self.energies.sum():
            return dict.fromkeys(self.subsets, _ALL_THE_SAME) | self.undetermined
        margin = _STANDS_OUT * self.errors.std(axis=0) if len(self.errors) else 0
        if self.noise is not None and not (self.signal > margin)[self.is_counted].any():
            return dict.fromkeys(self.subsets, _ALL_NOISE) | self.undetermined
        return self.undetermined

    @cached_property
    def columns(self) -> dict[str, list[float | None]]:
        """Columns of `energies`. They are None where a component is withheld or is not counted."""
        share = self._shares(self.signal)
        found = {"share": share, "chance_share": self._shares(self.degrees_of_freedom)}
        if len(self.errors):
            low, high = self._interval(self._shares)
            found |= {"share_low": low, "share_high": high}
        if len(self.shuffled):
            by_chance = self._shares(self.shuffled)
            found["chance_high"] = np.quantile(by_chance, CONFIDENCE, axis=0)
            if self.noise is None:
                found["p_value"] = (np.vstack([share, by_chance]) >= share - ROUNDING).mean(axis=0)
        if self.p_values is not None:
            found["p_value"] = np.where(self.degrees_of_freedom > 0, self.p_values, 1)
        return {
            name: self._given(column, self.undetermined if name == "p_value" else self.withheld)
            for name, column in found.items()
        }

    def additivity(self) -> dict[str, float | None]:
        """The sum of the first-order shares, with its interval if there is one."""
        first_order = [i for i, s in enumerate(self.subsets) if len(s) == 1 and s != HIGHER]
        # A factor that another has absorbed has no freedom, and is in the sum all the same.
        free = [self.subsets[i] for i in first_order if self.degrees_of_freedom[i]]
        if not free or any(subset in self.withheld for subset in free):
            return {"additive_share": None}

        def additive_share(energies: Floats) -> Floats:
            total: Floats = self._shares(energies)[..., first_order].sum(axis=-1)
            return total

        found = {"additive_share": additive_share(self.signal)}
        if len(self.errors):
            low, high = self._interval(additive_share)
            found |= {"additive_share_low": low, "additive_share_high": high}
        return {name: min(float(value), 1.0) for name, value in found.items()}

    def noise_share(self) -> float | None:
        """The noise's part of the total, before it is left out."""
        if self.noise is None:
            return None
        return float(np.clip(self.noise[self.is_counted].sum() / (self._total or 1), 0, 1))

    @property
    def _total(self) -> float:
        return float(self.energies[self.is_counted].clip(0).sum())

    def _shares(self, energies: Floats) -> Floats:
        """(…, S): each energy's part of the total, or 0 for one that is not counted."""
        counted = energies.clip(0) * self.is_counted
        total = counted.sum(axis=-1, keepdims=True)
        return np.divide(counted, total, out=np.zeros_like(counted), where=total > 0)

    def _given(self, column: Floats, withheld: Collection[Subset]) -> list[float | None]:
        values = zip(self.subsets, self.is_counted, column.tolist(), strict=False)
        return [value if counts and s not in withheld else None for s, counts, value in values]

    def _interval(self, measure: Callable[[Floats], Floats]) -> tuple[Floats, Floats]:
        """The wider of two intervals for a measure of the energies, both by Student's t.

        The draws' percentiles follow a share's skew near 0. Their standard error serves where few
        items leave too few distinct draws to have tails.
        """
        signal, widening = self.signal - self.pooled, student_factor(self.sampling_freedom)
        errors = self.errors - self.errors.mean(axis=0)
        estimate = measure(signal)
        low, high = interval(estimate, measure(signal + widening * errors))
        margin = widening * _NORMAL_QUANTILE * measure(signal + errors).std(axis=0)
        low, high = np.minimum(low, estimate - margin), np.maximum(high, estimate + margin)
        given = measure(self.signal)
        return np.clip(low, 0, given), np.clip(high, given, None).clip(max=1)


class LayerResults(NamedTuple):
    """What a decomposition finds at one layer."""

    shares: Shares
    dimension: int
    singular_values: dict[Subset, Floats]  # of the components that have a rank
    of_cells: dict[str, Floats]  # columns of `cells` that are still to be written, as squares
