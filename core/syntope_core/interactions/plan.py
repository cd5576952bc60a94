"""What a decomposition computes, and how its results are cut up. This needs no torch."""

from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np

from syntope_core.arrays import Floats
from syntope_core.cells.grid import HIGHER, Layout, Subset

# A sheet is a matrix of vectors to be stored: a component, or one of these.
Sheet = Subset | Literal["predictions", "vectors"]
PREDICTIONS: Sheet = "predictions"
RECONSTRUCTION: Sheet = "vectors"
CONFIDENCE = 0.95


class Totals(NamedTuple):
    """Sums of squares, for each of S components or C cells."""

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
class Plan:
    layout: Layout
    max_order: int
    fits: bool  # whether cells are missing
    reconstruct: tuple[Subset, ...]
    resamples: int
    permutations: int
    seed: int

    def sheets(self) -> dict[Sheet, int]:
        """How many rows each has."""
        grid = self.layout.grid
        rows: dict[Sheet, int] = {
            subset: grid.of(subset).size
            for subset in grid.subsets(self.max_order)
            if subset != HIGHER
        }
        if self.fits:
            rows[PREDICTIONS] = len(self.layout.missing())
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
