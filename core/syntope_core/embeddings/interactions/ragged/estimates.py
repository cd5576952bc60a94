"""What the whole grid's energies would be without noise, by the method of moments.

A plain fit takes up some of the noise and of the terms outside it, so it looks too additive. Each
omitted term is taken for random effects with a variance of its own. Every statistic is then, on
average, a known sum of those variances, the noise and one energy, and the equations are solved
(Henderson, 1953).
"""

from collections.abc import Collection
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from syntope_core.arrays import Bools, Floats
from syntope_core.embeddings.cells.grid import HIGHER, Subset
from syntope_core.embeddings.cells.vectors import Matrix
from syntope_core.embeddings.interactions.ragged import noise
from syntope_core.embeddings.interactions.ragged.design import Design
from syntope_core.embeddings.interactions.ragged.least_squares import table_size
from syntope_core.embeddings.interactions.ragged.noise import Noise
from syntope_core.embeddings.interactions.ragged.probes import probes
from syntope_core.embeddings.interactions.ragged.statistics import Statistics
from syntope_core.embeddings.interactions.terms import with_margins

# An omitted term gets a variance of its own only if its statistic differs so much from the others'.
_LEAST_EIGENVALUE = 0.01
_ROUNDING = 1e-9  # of a statistic of probes, which is otherwise about 1 for each degree of freedom
_MOST_MISFIT = 1e6  # from here on, all weights are the same


@dataclass(frozen=True)
class Estimator:
    """The linear map from a layer's statistics to its energies."""

    statistics: Statistics
    noise: Noise

    @cached_property
    def noise_probes(self) -> Floats:
        design = self.statistics.design
        every = design.groups(tuple(range(len(design.grid.factors))))
        return probes(every) * np.sqrt(self.noise.of_means)[:, None]

    @cached_property
    def of_noise(self) -> list[Floats]:
        """(rows,) for each statistic: what the replicates' noise adds to it."""
        return self.statistics.squares(self.noise_probes)

    @cached_property
    def of_omitted(self) -> list[list[Floats]]:
        """For each omitted term, the same of a variance of 1."""
        statistics = self.statistics
        return [statistics.squares(probes(statistics.groups[s])) for s in statistics.omitted]

    @cached_property
    def to_variances(self) -> Floats:
        """(omitted terms, statistics), for statistics without the noise."""
        return self._to_variances(np.ones(len(self.statistics.omitted), bool))

    @cached_property
    def to_energies(self) -> Floats:
        """(reported components + 1, statistics). The last is of the confounded terms together."""
        return self._to_energies(self.to_variances)

    def signal(self, squares: list[Floats]) -> Floats:
        """(statistics,): each one's value, less what the replicates' noise adds."""
        return totals(squares) - totals(self.of_noise)

    def variances(self, squares: list[Floats]) -> Floats:
        """(omitted terms,): each one's variance, which can be negative."""
        return self.to_variances @ self.signal(squares)

    def noise_in_energies(self, squares: list[Floats]) -> Floats:
        """(reported components + 1,): what the replicates and the items would add to each."""
        of_items = self._moments @ (self.variances(squares) * self._is_of_items)
        unaware = self._to_energies(self._to_variances(~self._is_of_items))
        return unaware @ (totals(self.of_noise) + of_items)

    def excess(self, squares: list[Floats]) -> dict[Subset, float]:
        """The energy of the error in each term's component."""
        design = self.statistics.design
        energies = dict(zip(design.reported, self.to_energies @ self.signal(squares), strict=False))
        fitted = zip(self.statistics.terms, totals(squares), strict=False)
        return {term: max(own - energies[term], 0) for term, own in fitted if term in energies}

    @cached_property
    def _moments(self) -> Floats:
        """(statistics, omitted terms): what a variance of 1 adds."""
        columns = [totals(squares) for squares in self.of_omitted]
        return np.reshape(columns, (len(columns), len(self.of_noise))).T

    @cached_property
    def _is_of_items(self) -> Bools:
        """(omitted terms,): whether each is one of the items, and so noise."""
        return np.array([self.statistics.design.item in s for s in self.statistics.omitted], bool)

    def _to_variances(self, is_wanted: Bools) -> Floats:
        """A term that the cells do not tell from earlier ones has 0, and is counted in those."""
        moments = self._moments[self.statistics.n_energies :]
        kept: list[int] = []
        for term in np.flatnonzero(is_wanted & (moments.diagonal() > _ROUNDING)).tolist():
            some = moments[[*kept, term]][:, [*kept, term]]
            if np.abs(np.linalg.eigvals(some / some.diagonal())).min() > _LEAST_EIGENVALUE:
                kept.append(term)
        inverse = np.zeros_like(moments)
        inverse[np.ix_(kept, kept)] = np.linalg.inv(moments[np.ix_(kept, kept)])
        return np.hstack([np.zeros((len(inverse), self.statistics.n_energies)), inverse])

    def _to_energies(self, to_variances: Floats) -> Floats:
        """A term loses what the omitted terms add to its fit, but for their own part in it."""
        statistics, design = self.statistics, self.statistics.design

        def of_omitted_in(terms: Collection[Subset]) -> Floats:
            parts = [self._part(omitted, terms) for omitted in statistics.omitted]
            return design.size * np.array(parts) @ to_variances

        own = np.eye(statistics.n_energies, len(self._moments))
        own -= self._moments[: statistics.n_energies] @ to_variances
        rows = {term: own[i] + of_omitted_in([term]) for i, term in enumerate(statistics.terms)}
        uncounted = with_margins([design.nuisance])
        not_asked = [row for term, row in rows.items() if term not in (*design.asked, *uncounted)]
        of_omitted = design.size * ~self._is_of_items @ to_variances
        rows[HIGHER] = of_omitted - of_omitted_in({*design.separate, *uncounted}) + sum(not_asked)
        together = nothing = np.zeros(len(self._moments))
        if design.confounded:
            together = own[-1] + of_omitted_in({*design.confounded} - {()})
        return np.array([*(rows.get(subset, nothing) for subset in design.reported), together])

    def _part(self, omitted: Subset, terms: Collection[Subset]) -> float:
        """How much of the variance of some random effects lies in the components of `terms`."""
        design = self.statistics.design
        if design.item in omitted:  # over all possible items, it lies in none
            return 0
        within = [term for term in terms if {*term} <= {*omitted}]
        freedom = sum(map(design.grid.degrees_of_freedom, within))
        return freedom / table_size(omitted, design.grid.shape)


def weighted(design: Design, means: Matrix, of_cells: Noise) -> Estimator:
    """The estimator with weights by each cell's precision, as a first fit measures that."""
    weights = np.ones(len(means))
    if of_cells.of_a_row and np.ptp(design.counts):
        first = Statistics(design, noise.weights(design.counts), design.needed[:1])
        variances = Estimator(first, of_cells).variances(first.squares(means))
        misfit = np.clip(variances[:1].sum() / of_cells.of_a_row, 0, _MOST_MISFIT)
        weights = noise.weights(design.counts, misfit)
    return Estimator(Statistics(design, weights, design.omitted), of_cells)


def totals(squares: list[Floats]) -> Floats:
    """(statistics,): the sum over each one's rows."""
    return np.array([rows.sum() for rows in squares])
