"""Each observed cell's distance from some components, without the noise and the fit's pull."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from syntope_core.arrays import Floats, squared
from syntope_core.embeddings.cells.grid import Subset
from syntope_core.embeddings.cells.vectors import Matrix
from syntope_core.embeddings.interactions.ragged.estimates import Estimator
from syntope_core.embeddings.interactions.ragged.least_squares import coordinates, summed
from syntope_core.embeddings.interactions.ragged.probes import probes

_ROUNDING = 1e-9  # of the squared residual of a probe, which is otherwise about 1


class Distances(NamedTuple):
    """(observed cells,) each. They are NaN where the fit has to pass through a cell."""

    squares: Floats
    errors: Floats  # their standard errors, if the noise had a single direction


def from_components(
    estimator: Estimator, means: Matrix, variances: Floats, chosen: Sequence[Subset]
) -> Distances:
    """The distances from the mean and the `chosen` components. With items, of the average item.

    The fit passes too close to each cell. Probes show what that takes from the distance, in units
    of the cell's own squared residual, and so much is given back.
    """
    statistics = estimator.statistics
    design = statistics.design
    of_items = design.observed.averaging(statistics.weights)
    near = [s for s in design.separate if not s or s in chosen]
    beyond = [s for s in design.separate if s not in near]

    def measured(y: Matrix) -> Floats:
        """(2, observed cells): the squared distances and the squared residuals."""
        found = np.zeros((2, len(design.observed)))
        for _, block in coordinates(y):
            parts, residuals = statistics.fit(block)
            residuals = of_items @ residuals
            distances = residuals + summed(parts, beyond, design.observed.codes)
            found += squared(distances), squared(residuals)
        return found

    noise = measured(estimator.noise_probes)
    for subset, variance in zip(statistics.omitted, variances, strict=True):
        if design.item in subset:
            noise += variance * measured(probes(statistics.groups[subset]))
    noise = noise.clip(0)
    own = measured(means)
    pull = np.zeros(len(design.observed))
    if design.whole not in design.fitted:
        distance, residual = measured(probes(design.observed))
        in_whole_grid = 1 - sum(map(design.grid.degrees_of_freedom, near)) / design.size
        pull = (in_whole_grid - distance) / np.where(residual > _ROUNDING, residual, np.nan)
    squares = (own - noise)[0] + pull * (own - noise)[1]

    # A few rows may be close by chance, so no cell's rows are taken to be below the median noise.
    counts = np.bincount(design.observed.of_cell, design.counts)
    of_rows = (noise[0] + pull * noise[1]).clip(0) * counts
    known = of_rows[~np.isnan(of_rows)]
    of_means = of_rows.clip(np.median(known) if len(known) else 0) / counts
    return Distances(squares, 2 * np.sqrt(of_means * (squares.clip(0) + of_means)))
