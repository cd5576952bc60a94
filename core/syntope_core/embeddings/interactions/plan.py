"""What a decomposition computes, and how its results are cut up. This needs no torch."""

from dataclasses import dataclass
from functools import cached_property
from typing import Literal, NamedTuple

import numpy as np

from syntope_core.arrays import Floats, Int64s
from syntope_core.embeddings.cells.grid import HIGHER, Layout, Subset

# A sheet is a matrix of vectors to be stored: a component, or one of these.
Sheet = Subset | Literal["predictions", "vectors"]
PREDICTIONS: Sheet = "predictions"
RECONSTRUCTION: Sheet = "vectors"
CONFIDENCE = 0.95

_CONFOUNDED = (
    "the observed cells fall into groups that no chain of shared values compares, so this "
    "factor's effect cannot be told from another's"
)
_SATURATED = (
    "the fit passes through every observed cell, so nothing is left to measure the interactions by"
)


class Totals(NamedTuple):
    """Sums of squares, for each of S components or C cells.

    With missing cells they are unbiased estimates, which can be negative. A cell may have NaN.
    """

    energies: Floats  # (S,)
    noise: Floats  # (S,)
    resampled: Floats  # (resamples, S)
    permuted: Floats  # (permutations, S)
    interaction: Floats  # (C,) of all components above the first order
    error: Floats  # (C,) of the reconstruction, if there is one

    def plus(self, other: "Totals") -> "Totals":
        return Totals(*(mine + theirs for mine, theirs in zip(self, other, strict=True)))


class Section(NamedTuple):
    sheet: Sheet
    rows: range
    whole: bool


@dataclass(frozen=True)
class Design:
    """What a fit to the observed cells determines, and what it does to sums of squares."""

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
class Plan:
    """The choices that every slab of a decomposition shares."""

    layout: Layout
    max_order: int
    reconstruct: tuple[Subset, ...]
    resamples: int
    permutations: int
    seed: int
    design: Design | None = None  # where cells are missing

    @cached_property
    def subsets(self) -> list[Subset]:
        return self.layout.grid.subsets(self.max_order)

    @cached_property
    def withheld(self) -> dict[Subset, str]:
        """The components whose energy the observed cells do not determine, each with the reason."""
        if self.design is None:
            return {}
        reasons = dict.fromkeys(self.design.undetermined_components, _CONFOUNDED)
        if self.design.residual_freedom:
            return reasons
        # A component of a factor with one value is 0 whatever the cells are.
        free = [s for s in self.subsets if self.layout.grid.freedom(s, self.max_order)]
        return dict.fromkeys(free, _SATURATED) | reasons

    def predicted_cells(self) -> Int64s:
        """The positions of the missing cells that the observed ones determine."""
        missing = self.layout.missing()
        if self.design is None:
            return missing
        return missing[~np.isin(missing, self.design.undetermined_cells)]

    def sheets(self) -> dict[Sheet, int]:
        """How many rows each has. What the observed cells do not determine is not stored."""
        grid = self.layout.grid
        undetermined = self.design.undetermined_components if self.design else ()
        rows: dict[Sheet, int] = {
            subset: grid.of(subset).size
            for subset in self.subsets
            if subset != HIGHER and subset not in undetermined
        }
        if self.design:
            rows[PREDICTIONS] = len(self.predicted_cells())
        if self.reconstruct:
            rows[RECONSTRUCTION] = grid.size
        return rows

    def pages(self, most: int) -> list[list[Section]]:
        """The sheets in pages of at most so many rows. Only components share a page."""
        pages: list[list[Section]] = []
        room = 0
        for sheet, size in self.sheets().items():
            for start in range(0, size, most):
                rows = range(start, min(start + most, size))
                if len(rows) > room or isinstance(sheet, str):
                    pages.append([])
                    room = most
                pages[-1].append(Section(sheet, rows, whole=len(rows) == size))
                room -= len(rows)
        return pages


def shares(energies: Floats) -> Floats:
    """Each energy over that of all components but the mean, which comes first and is left out."""
    energies = energies.clip(0)
    total = energies[..., 1:].sum(axis=-1, keepdims=True)
    return np.divide(
        energies[..., 1:], total, out=np.zeros_like(energies[..., 1:]), where=total > 0
    )


def noiseless(energies: Floats, resampled: Floats, replicates: float) -> Floats:
    """Bootstrap draws of what the energies would be without the replicates' noise.

    Noise inflates every sum of squares, and resampling adds (R − 1)/R of that a second time. So
    the draws' own excess measures both doses.
    """
    excess = resampled.mean(axis=0) - energies
    return (resampled - excess * (1 + replicates / (replicates - 1))).clip(0)


def interval(estimate: Floats, draws: Floats) -> tuple[Floats, Floats]:
    """The draws' percentiles, widened where they do not reach the estimate."""
    low, high = np.quantile(draws, [(1 - CONFIDENCE) / 2, (1 + CONFIDENCE) / 2], axis=0)
    return np.minimum(low, estimate), np.maximum(high, estimate)
