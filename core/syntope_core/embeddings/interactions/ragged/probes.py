"""Vectors whose fit measures a trace, such as what noise adds to a sum of squares on average."""

import numpy as np

from syntope_core.arrays import Floats
from syntope_core.embeddings.interactions.ragged.least_squares import Groups

_NUMBERS_IN_PROBES = 1 << 18  # which gives each of 512 cells a probe of its own
_FEWEST_PROBES = 61  # a prime, so that it is no period of a grid


def probes(groups: Groups) -> Floats:
    """(cells, ·): columns z such that the sum of all zᵀAz is the trace of A over the groups.

    Each group has a random sign in one column, and its neighbours are in other columns. So the sum
    is exact for a few groups, and else has only the error that distant groups make in each other.
    """
    n_cells = len(groups.of_cell)
    width = min(_most_probes(n_cells), len(groups))
    signs = np.random.default_rng(0).choice([-1.0, 1.0], len(groups))
    columns = np.zeros((n_cells, width))
    columns[np.arange(n_cells), groups.of_cell % width] = signs[groups.of_cell]
    return columns


def probe_variance(n_cells: int) -> float:
    """The variance of a trace by `probes`, over that of a single normal probe."""
    return 0 if _most_probes(n_cells) >= n_cells else 1 / _most_probes(n_cells)


def _most_probes(n_cells: int) -> int:
    return max(_NUMBERS_IN_PROBES // n_cells, _FEWEST_PROBES)
