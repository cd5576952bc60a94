"""What a decomposition computes, and how its results are cut up. This needs no torch.

A slab is some of the coordinates of every cell, which one worker decomposes. A page is some rows of
the results with all their coordinates, which one worker writes.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Literal, NamedTuple

import numpy as np

from syntope_core.arrays import Bools, Floats, Int64s
from syntope_core.embeddings.cells.grid import HIGHER, Layout, Subset

# Names a matrix of vectors that a decomposition stores: a component, the predictions for the
# missing cells, or the reconstruction. The last two are named for their tables.
VectorSet = Subset | Literal["predictions", "vectors"]
PREDICTIONS: VectorSet = "predictions"
RECONSTRUCTION: VectorSet = "vectors"
CONFIDENCE = 0.95  # the conventional level, for intervals and for the bound on chance

# The reasons for which a share can be withheld, as the user reads them.
_CONFOUNDED = (
    "the observed cells fall into groups that no chain of shared values compares, so this "
    "factor's effect cannot be told from another's"
)
_SATURATED = (
    "the fit passes through every observed cell, so nothing is left to measure the interactions by"
)


class SumsOfSquares(NamedTuple):
    """The sums of squares that a decomposition finds, for S components and C cells.

    Those of separate slabs add up. With missing cells or replicates they are unbiased estimates,
    which can be negative. A cell that is not determined has NaN, and unwanted arrays are empty.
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

    @property
    def signal(self) -> Floats:
        """(S,): the energies without the noise."""
        return self.energies - self.noise

    def plus(self, other: "SumsOfSquares") -> "SumsOfSquares":
        return SumsOfSquares(*(mine + theirs for mine, theirs in zip(self, other, strict=True)))


@dataclass(frozen=True)
class Holdout:
    """The cells that are held out, which are the same for every layer and for the control."""

    rows: Layout
    of_items: bool  # whether items are held out
    positions: Int64s
    order: int  # of the fit
    nuisance: Subset
    twin: Int64s  # [cells]: the first cell with the same texts
    group: Int64s  # [cells]: those with one number would give each other's vectors away

    @property
    def layout(self) -> Layout:
        """On whose grid the cells are. Its first factor is the item, if items are held out."""
        return self.rows.by_item() if self.of_items else self.rows


class HeldOutErrors(NamedTuple):
    """Sums of squares over some coordinates. Those of separate slabs add up."""

    of_prediction: Floats  # [held-out cells]
    total: Floats  # (): the held-out cells' scatter, less items' offsets and nuisance components
    to_twin: Floats  # [cells]: the distance to the first cell with the same text
    scale: Floats  # (): a cell's mean distance from the mean


class PageSection(NamedTuple):
    """The rows of one set of vectors that lie on one page."""

    vector_set: VectorSet
    rows: range
    whole: bool  # whether these are all the rows of the set


@dataclass(frozen=True)
class ObservedDesign:
    """What a fit to the observed cells determines, and how it biases sums of squares."""

    undetermined_cells: Int64s  # their positions
    undetermined_components: tuple[Subset, ...]
    residual_freedom: float  # the observed cells less the fit's rank
    excess: Floats  # (S,) the energy that a residual variance of 1 adds to each fitted component
    # (observed cells,) what a cell's squared distance from the first-order components, and from
    # the reconstruction, has lost to the fit, in units of its own squared residual. They are NaN
    # where the fit leaves no residual.
    interaction_shrinkage: Floats
    error_shrinkage: Floats


@dataclass(frozen=True)
class DecompositionPlan:
    """The settings of one decomposition, which all its slabs share."""

    layout: Layout
    max_order: int
    reconstruct: tuple[Subset, ...]
    resamples: int
    permutations: int
    seed: int
    design: ObservedDesign | None = None  # where cells are missing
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

    @cached_property
    def withheld(self) -> dict[Subset, str]:
        """The components whose energy the observed cells do not determine, each with the reason."""
        if self.design is None:
            return {}
        reasons = dict.fromkeys(self.design.undetermined_components, _CONFOUNDED)
        if self.design.residual_freedom:
            return reasons
        # A component of a factor with one value is 0 whatever the cells are.
        free = [s for s in self.subsets if self.layout.grid.degrees_of_freedom(s, self.max_order)]
        return dict.fromkeys(free, _SATURATED) | reasons

    @cached_property
    def is_counted(self) -> Bools:
        """(S,): whether a component is part of the total. One of nuisance factors alone is not."""
        return np.array([not {*subset} <= {*self.nuisance} for subset in self.subsets])

    def shares(self, energies: Floats) -> Floats:
        """(…, S): each energy's part of the total, or 0 for one that is not counted."""
        counted = energies.clip(0) * self.is_counted
        total = counted.sum(axis=-1, keepdims=True)
        return np.divide(counted, total, out=np.zeros_like(counted), where=total > 0)

    def additive_share(self, energies: Floats) -> Floats:
        """(…): the sum of the first-order shares."""
        is_first_order = [subset in self.first_order for subset in self.subsets]
        total: Floats = self.shares(energies)[..., is_first_order].sum(axis=-1)
        return total

    def predicted_cells(self) -> Int64s:
        """The positions of the missing cells that the observed ones determine."""
        missing = self.layout.missing()
        if self.design is None:
            return missing
        return missing[~np.isin(missing, self.design.undetermined_cells)]

    def vector_sets(self) -> dict[VectorSet, int]:
        """The number of rows of each set of vectors to store. An undetermined one is left out."""
        grid = self.layout.grid
        undetermined = self.design.undetermined_components if self.design else ()
        rows: dict[VectorSet, int] = {
            subset: grid.subgrid(subset).size
            for subset in self.subsets
            if subset != HIGHER and subset not in undetermined
        }
        if self.design:
            rows[PREDICTIONS] = len(self.predicted_cells())
        if self.reconstruct:
            rows[RECONSTRUCTION] = grid.size
        return rows

    def pages(self, most: int) -> list[list[PageSection]]:
        """Cut the sets of vectors into pages of at most `most` rows.

        Only components share a page, since a page is written to a single table.
        """
        pages: list[list[PageSection]] = []
        room = 0
        for vector_set, size in self.vector_sets().items():
            for start in range(0, size, most):
                rows = range(start, min(start + most, size))
                if len(rows) > room or isinstance(vector_set, str):
                    pages.append([])
                    room = most
                pages[-1].append(PageSection(vector_set, rows, whole=len(rows) == size))
                room -= len(rows)
        return pages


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
