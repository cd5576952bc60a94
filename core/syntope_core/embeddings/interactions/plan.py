"""What a decomposition computes, and how its results are cut up. This needs no torch.

A slab is some of the coordinates of every cell, which one worker decomposes. A page is some rows of
the results with all their coordinates, which one worker writes.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Literal, NamedTuple

import numpy as np

from syntope_core.arrays import Floats
from syntope_core.embeddings.cells.grid import HIGHER, Layout, Subset

# Names a matrix of vectors that a decomposition stores: a component, the predictions for the
# missing cells, or the reconstruction. The last two are named for their tables.
VectorSet = Subset | Literal["predictions", "vectors"]
PREDICTIONS: VectorSet = "predictions"
RECONSTRUCTION: VectorSet = "vectors"
CONFIDENCE = 0.95  # the conventional level, for intervals and for the bound on chance
ROUNDING = 1e-12  # of an energy, as a part of the total


class SumsOfSquares(NamedTuple):
    """The sums of squares that a decomposition finds, for S components and C cells.

    Those of separate slabs add up. One without the noise is an unbiased estimate, which can be
    negative. Unwanted arrays are empty.
    """

    energies: Floats  # (S,) each component's sum of squares
    noise: Floats  # (S,) the part of each energy that the replicates' scatter accounts for
    resampled: Floats  # (resamples, S) the energies of each bootstrap sample
    permuted: Floats  # (permutations, S) the energies after each shuffle of the cells
    tested: Floats  # (1 + permutations, S) and
    scatter: Floats  # (1 + permutations,): with replicates, those of `significance`
    interaction: Floats  # (C,) of all components above the first order, without the noise
    resampled_interaction: Floats  # (draws, C) of some bootstrap samples
    noise_products: Floats  # the Gram matrix of some items' errors in some cells' interactions
    error: Floats  # (C,) of the reconstruction, without the noise

    def plus(self, other: "SumsOfSquares") -> "SumsOfSquares":
        return SumsOfSquares(*(mine + theirs for mine, theirs in zip(self, other, strict=True)))


class PageSection(NamedTuple):
    """The rows of one set of vectors that lie on one page."""

    vector_set: VectorSet
    rows: range
    whole: bool  # whether these are all the rows of the set


@dataclass(frozen=True)
class DecompositionPlan:
    """The settings of the decomposition of a whole grid, which all its slabs share."""

    layout: Layout
    max_order: int
    reconstruct: tuple[Subset, ...]
    resamples: int
    permutations: int
    seed: int
    nuisance: Subset = ()  # the factors whose own variance is left out of the total
    sampling_freedom: float = 0  # that the replicates' noise is measured with
    variances: Floats | None = None  # of `Replicates`, summed over the slabs if there are several

    @cached_property
    def subsets(self) -> list[Subset]:
        """The components, in the order that every array of energies follows."""
        return self.layout.grid.subsets(self.max_order)

    @cached_property
    def first_order(self) -> tuple[Subset, ...]:
        return tuple((axis,) for axis in range(len(self.layout.grid.factors)))

    @cached_property
    def degrees_of_freedom(self) -> Floats:
        """(S,): those of each component, in each coordinate."""
        grid = self.layout.grid
        return np.array([grid.degrees_of_freedom(s, self.max_order) for s in self.subsets], float)

    def vector_sets(self) -> dict[VectorSet, int]:
        """The number of rows of each set of vectors to store."""
        grid = self.layout.grid
        rows: dict[VectorSet, int] = {s: grid.subgrid(s).size for s in self.subsets if s != HIGHER}
        return rows | ({RECONSTRUCTION: grid.size} if self.reconstruct else {})


def pages(vector_sets: dict[VectorSet, int], most: int) -> list[list[PageSection]]:
    """Cut sets of vectors, each of so many rows, into pages of at most `most` rows.

    Only components share a page, since a page is written to a single table.
    """
    found: list[list[PageSection]] = []
    room = 0
    for vector_set, size in vector_sets.items():
        for start in range(0, size, most):
            rows = range(start, min(start + most, size))
            if len(rows) > room or isinstance(vector_set, str):
                found.append([])
                room = most
            found[-1].append(PageSection(vector_set, rows, whole=len(rows) == size))
            room -= len(rows)
    return found


def table_of(page: list[PageSection]) -> str:
    return page[0].vector_set if isinstance(page[0].vector_set, str) else "components"


def without_noise(energies: Floats, resampled: Floats) -> Floats:
    """Bootstrap draws of what the energies would be without the replicates' noise.

    Noise inflates every sum of squares, and resampling adds as much a second time. So the draws'
    own excess measures both doses. A draw can be negative.
    """
    plausible: Floats = resampled - 2 * (resampled.mean(axis=0) - energies)
    return plausible


def student_factor(freedom: float) -> float:
    """How much wider than the normal distribution's an interval must be, by Student's t."""
    from scipy.special import ndtri, stdtrit

    level = (1 + CONFIDENCE) / 2
    return float(stdtrit(freedom, level) / ndtri(level))


def interval(estimate: Floats, draws: Floats) -> tuple[Floats, Floats]:
    """The draws' percentiles, widened where they do not reach the estimate."""
    low, high = np.quantile(draws, [(1 - CONFIDENCE) / 2, (1 + CONFIDENCE) / 2], axis=0)
    return np.minimum(low, estimate), np.maximum(high, estimate)
