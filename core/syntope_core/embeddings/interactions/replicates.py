"""From rows of vectors to one vector a cell, and how much that mean could have varied."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import torch
from torch import Tensor

from syntope_core.arrays import ranges_of
from syntope_core.embeddings.cells.grid import Items, Layout, Subset
from syntope_core.embeddings.interactions.components import energies
from syntope_core.embeddings.interactions.draws import side_by_side
from syntope_core.tensors import add_rows


@dataclass(frozen=True)
class Replicates:
    """The vectors of all rows of a layout, where a cell may have several rows or none."""

    rows: Tensor  # (rows, d)
    layout: Layout

    @cached_property
    def _positions(self) -> Tensor:
        return torch.tensor(self.layout.positions(), device=self.rows.device)

    @cached_property
    def _counts(self) -> Tensor:
        return torch.bincount(self._positions, minlength=self.layout.grid.size)

    @property
    def observed(self) -> Tensor:
        """(n1, …, nk): whether each cell has a row."""
        return self._counts.reshape(self.layout.grid.shape) > 0

    def mean(self) -> Tensor:
        """(n1, …, nk, d): each cell's mean vector, which is 0 in a missing cell."""
        return self._mean_of(self.rows)

    def resampled(self, rng: np.random.Generator, n_draws: int = 1) -> Tensor:
        """The means of bootstrap samples, side by side.

        A sample is of whole items or templates, or else of each cell's own rows.
        """
        if items := self.layout.items:
            n_items = len(items.names)
            times = rng.multinomial(n_items, [1 / n_items] * n_items, size=n_draws)
            return self._weighted_means(self.rows.new_tensor(times.T[items.of_row]))
        if templates := self.layout.templates:
            times = rng.multinomial(templates, [1 / templates] * templates, size=n_draws)
            means = self.rows.new_tensor(times / templates) @ self.rows.reshape(templates, -1)
            return means.reshape(n_draws, *self.layout.grid.shape, -1).movedim(0, -2).flatten(-2)
        positions, counts = self.layout.positions(), self.layout.counts()
        by_cell, first = np.argsort(positions, kind="stable"), np.cumsum(counts) - counts
        draws = [
            by_cell[first[positions] + rng.integers(counts[positions])] for _ in range(n_draws)
        ]
        return self._mean_of(side_by_side(self.rows, draws))

    def noise(self, max_order: int | None) -> dict[Subset, Tensor]:
        """The energy that the replicates' scatter alone would give each component of the mean."""
        grid, mean = self.layout.grid, self.mean()
        if templates := self.layout.templates:
            # By component, since a template that shifts every cell alike disturbs no share.
            scatter = self.rows.reshape(templates, *mean.shape) - mean
            found = energies(scatter.movedim(0, -2).flatten(-2), max_order)
            return {subset: e / (templates * (templates - 1)) for subset, e in found.items()}
        if self.layout.items:
            return self._noise_among(self.layout.items, max_order)
        counts = self._counts[self._counts > 0].double()
        scatter = self.rows - mean.flatten(0, -2)[self._positions]
        variance = scatter.square().sum() / (counts - 1).sum() * counts.reciprocal().mean()
        return {
            s: variance * grid.degrees_of_freedom(s, max_order) for s in grid.subsets(max_order)
        }

    def _weighted_means(self, weights: Tensor) -> Tensor:
        """Grids side by side, for weights (rows, draws). A cell with no weight keeps its mean."""
        n_cells = len(self._counts)
        weighted = weights[..., None] * self.rows[:, None]
        sums = add_rows(weighted.new_zeros(n_cells, *weighted.shape[1:]), self._positions, weighted)
        totals = add_rows(weights.new_zeros(n_cells, weights.shape[1]), self._positions, weights)
        usual = self.mean().reshape(n_cells, 1, -1)
        means = torch.where(totals[..., None] > 0, sums / totals[..., None], usual)
        return means.reshape(*self.layout.grid.shape, -1)

    def _noise_among(self, items: Items, max_order: int | None) -> dict[Subset, Tensor]:
        """Each item's pull on the cells' means is one independent error, to be decomposed."""
        n_items, n_cells = len(items.names), len(self._counts)
        scatter = self.rows - self.mean().flatten(0, -2)[self._positions]
        pulls = scatter / self._counts[self._positions, None]
        item_of_row = torch.tensor(items.of_row, device=self.rows.device)
        parts = []
        for some in ranges_of(n_items, max(len(self.rows) // n_cells, 1)):
            own = (item_of_row >= some.start) & (item_of_row < some.stop)
            places = self._positions[own] * len(some) + item_of_row[own] - some.start
            grids = add_rows(
                pulls.new_zeros(n_cells * len(some), pulls.shape[1]), places, pulls[own]
            )
            parts.append(energies(grids.reshape(*self.layout.grid.shape, -1), max_order))
        correction = self.layout.replicates / (self.layout.replicates - 1)
        return {s: correction * torch.stack([part[s] for part in parts]).sum() for s in parts[0]}

    def _mean_of(self, rows: Tensor) -> Tensor:
        shape = (*self.layout.grid.shape, rows.shape[1])
        if templates := self.layout.templates:
            return rows.reshape(shape) if templates == 1 else rows.reshape(-1, *shape).mean(0)
        sums = add_rows(rows.new_zeros(len(self._counts), shape[-1]), self._positions, rows)
        return (sums / self._counts.clamp(min=1)[:, None]).reshape(shape)
