"""Decomposing one layer of a ragged grid."""

from collections.abc import Sequence
from functools import cached_property
from itertools import compress

import numpy as np
from scipy import special

from syntope_core.arrays import Floats, squared
from syntope_core.embeddings.cells.grid import HIGHER, Subset
from syntope_core.embeddings.cells.statistics import CellStatistics
from syntope_core.embeddings.interactions import spectra
from syntope_core.embeddings.interactions.plan import CONFIDENCE, ROUNDING
from syntope_core.embeddings.interactions.ragged import distances, errors, estimates, noise, pooling
from syntope_core.embeddings.interactions.ragged.design import Design
from syntope_core.embeddings.interactions.ragged.estimates import totals
from syntope_core.embeddings.interactions.ragged.least_squares import Components, coordinates
from syntope_core.embeddings.interactions.shares import Shares

_RESIDUALS_SAMPLED = 512  # cells, for the directions of the errors
_DRAWS_OF_ENERGIES = 4000  # from their covariance, for the percentiles of a share
# A direction counts as the data's own if it is this many times the norm of the fit's error.
_CLEAR_OF_ERROR = 10
_NEGLIGIBLE_SHARE = 0.01
_OF_SENTENCES = (
    "its values cluster in sentences, whose own differences could give it as large an effect, so "
    "it is left out of the total; add sentences, or match fewer tokens in each"
)


class LayerFit:
    """The weighted fit of a design to one layer, and all that is measured on it."""

    def __init__(self, cells: CellStatistics, design: Design, seed: int) -> None:
        kept = slice(None) if design.kept is None else design.kept
        # Far from the origin, the fit would lose its precision.
        self._centre = cells.means[kept].mean(0)
        self._means = cells.means[kept] - self._centre
        self._design, self._rng = design, np.random.default_rng(seed)
        of_cells = noise.measured(design, cells.scatter[kept])
        self._estimator = estimates.weighted(design, self._means, of_cells)

        statistics = self._estimator.statistics
        sample = self._rng.permutation(len(self._means))[:_RESIDUALS_SAMPLED]
        self._parts: Components = {}
        squares, sampled = [], []
        for columns, block in coordinates(self._means):
            parts, residuals = statistics.fit(block)
            squares.append(list(map(squared, statistics.rows(parts, residuals))))
            sampled.append(residuals[sample] * np.sqrt(statistics.weights[sample, None]))
            for subset, part in parts.items():
                if subset not in self._parts:
                    shape = (*part.shape[:-1], len(self._centre))
                    self._parts[subset] = np.empty(shape, np.float32)
                self._parts[subset][..., columns] = part
        self._squares = [np.sum(each, axis=0) for each in zip(*squares, strict=True)]
        self._directions = errors.Directions(
            np.hstack(sampled) if design.residual_freedom else _within_cells(cells)
        )
        self._signal = self._estimator.to_energies @ self._estimator.signal(self._squares)

    @cached_property
    def components(self) -> Components:
        """The fit over the whole grid, noise included."""
        return self._parts | {(): self._parts[()] + self._centre}

    def shares(self, resamples: int, permutations: int) -> Shares:
        """`resamples` is the number of simulated errors. With none, there is no interval."""
        design, estimator = self._design, self._estimator
        signal, in_energies = self._signal.copy(), estimator.noise_in_energies(self._squares)
        of_mean = [
            np.square(parts[()], dtype=float).sum() for parts in (self.components, self._parts)
        ]
        signal[0] += design.size * (of_mean[0] - of_mean[1])
        drawn, p_values = np.zeros((0, len(signal))), None
        subsets = [*design.reported, HIGHER]
        excess = estimator.excess(self._squares)
        by_chance = np.maximum([excess.get(s, 0) for s in subsets], in_energies)
        of_tokens = in_energies.clip(0) if design.is_replicated else by_chance
        of_sentences = of_tokens * [design.clustered.get(s, 1) - 1 for s in subsets]  # at most
        total = signal[:-1].clip(0) @ design.is_counted
        could_matter = of_sentences > _NEGLIGIBLE_SHARE * total
        is_doubtful = could_matter & (signal <= of_sentences)
        if resamples:
            at_zero, with_size = errors.covariances(
                estimator, self._squares, self._parts, self._directions, resamples, self._rng
            )
            values, axes = np.linalg.eigh(at_zero + with_size)
            root = axes * np.sqrt(values.clip(0)) @ axes.T
            drawn = self._rng.normal(size=(_DRAWS_OF_ENERGIES, len(signal))) @ root
            if design.clustered:  # the sentences' variance is unknown, so intervals hold all of it
                drawn += of_sentences * self._rng.uniform(-1, 1, drawn.shape)
            if design.is_replicated:
                p_values = self._p_values(at_zero.diagonal(), by_chance, of_sentences)
                is_doubtful |= could_matter & (p_values > 1 - CONFIDENCE)
        shuffled = np.reshape([self._shuffled() for _ in range(permutations)], (-1, len(signal)))
        confounded = [term for term in design.confounded if not {*term} <= {*design.nuisance}]
        freedom = list(map(design.degrees_of_freedom, design.reported))
        pooled = -self._likely_errors(self._squares) * ~is_doubtful
        return Shares(
            design.reported,
            np.append(design.is_counted, bool(confounded)),
            np.array([*freedom, 0], float),
            signal * ~is_doubtful + pooled + in_energies,
            in_energies if design.is_replicated else None,
            drawn,
            self._freedom,
            shuffled,
            p_values,
            dict.fromkeys(compress(subsets, is_doubtful), _OF_SENTENCES) | design.withheld,
            pooled,
        )

    def singular_values(self) -> dict[Subset, Floats]:
        """Those of each component, unless the fit's error could have made some of them.

        An error moves no singular value by more than its own norm (Weyl's inequality).
        """
        found, statistics = {}, self._estimator.statistics
        for term, excess in self._estimator.excess(self._squares).items():
            rows = self.components[term].reshape(-1, len(self._centre)).astype(np.float64)
            values = spectra.singular_values(
                min(rows, rows.T, key=len) @ max(rows.T, rows, key=len)
            )
            counted = np.sort(values)[::-1][: spectra.rank(values)]
            if (counted > _CLEAR_OF_ERROR * excess**0.5 / statistics.scale(term)).all():
                found[term] = values
        return found

    def of_cells(self, reconstruct: Sequence[Subset]) -> dict[str, Floats]:
        """Columns of `cells` for the observed cells, as squares. Some may be NaN."""
        design, variances = self._design, self._estimator.variances(self._squares)
        if design.is_saturated:
            return {}
        first_order = [(axis,) for axis in design.axes]
        found = distances.from_components(self._estimator, self._means, variances, first_order)
        rounding = ROUNDING * self._signal[1:].clip(0).sum() / design.size
        columns = {"interaction_norm": np.where(found.squares <= rounding, 0, found.squares)}
        if design.is_replicated:  # by Bonferroni's bound, so that it holds for all cells at once
            concentration = self._directions.concentration
            level = 1 - (1 - CONFIDENCE) / 2 / len(found.squares)
            margin = special.stdtrit(self._freedom / concentration, level) * concentration**0.5
            columns["interaction_norm_low"] = columns["interaction_norm"] - margin * found.errors
        if reconstruct:
            found = distances.from_components(self._estimator, self._means, variances, reconstruct)
            columns["reconstruction_error"] = found.squares
        return columns

    @cached_property
    def _freedom(self) -> float:
        """The fewest degrees of freedom that any part of the errors is measured with."""
        design = self._design
        spare_rows = int(design.counts.sum()) - len(design.counts)
        units = [design.grid.shape[a] - 1 for a in (*design.sampled, design.item) if a is not None]
        return max(min([design.residual_freedom or spare_rows, *units]), 1)

    def _p_values(self, variances: Floats, by_chance: Floats, of_sentences: Floats) -> Floats:
        """An F test of each energy against what errors alone give it, as Satterthwaite's."""
        rounding = ROUNDING * np.abs(self._signal).sum() or 1
        by_chance = by_chance.clip(rounding)
        freedom = 2 * by_chance**2 / variances.clip(rounding**2)
        ratios = ((by_chance + self._signal) / (by_chance + of_sentences)).clip(0)
        p_values: Floats = special.fdtrc(
            freedom, self._freedom / self._directions.concentration, ratios
        )
        return p_values

    def _shuffled(self) -> Floats:
        """The energies once the observed cells have changed places."""
        squares = self._estimator.statistics.squares(self._rng.permutation(self._means))
        return self._estimator.to_energies @ totals(squares) - self._likely_errors(squares)

    def _likely_errors(self, squares: list[Floats]) -> Floats:
        """Those of the energies. Only residuals show how large errors could be by chance."""
        if not self._design.residual_freedom:
            return np.zeros(len(self._signal))
        found = pooling.likely_errors(self._estimator, squares, self._directions.concentration)
        return self._estimator.to_energies @ found


def _within_cells(cells: CellStatistics) -> Floats:
    """(·, d): rows with the covariance of the tokens about their cells' means, if that is known."""
    if cells.covariance is None:
        return np.zeros((0, cells.means.shape[1]))
    between = np.cov(cells.means, rowvar=False, bias=True, fweights=cells.counts)
    variances, axes = np.linalg.eigh(cells.covariance - between)
    rows: Floats = (axes * np.sqrt(variances.clip(0))).T
    return rows
