"""From rows of vectors to one vector a cell, and how much that mean could have varied.

The independent units of a sample are its items or templates, or else its rows. Each unit has a part
in the error of the means, scaled so that the parts' sums of squares estimate that of the error
without bias. A bootstrap sample gives each part a random sign, which is the wild bootstrap.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import torch
from torch import Tensor

from syntope_core.arrays import Int64s
from syntope_core.embeddings.cells.grid import Layout
from syntope_core.embeddings.interactions import items
from syntope_core.embeddings.interactions.draws import side_by_side
from syntope_core.tensors import add_rows


@dataclass(frozen=True)
class Replicates:
    """The vectors of all rows of a layout, where a cell may have several rows or none."""

    rows: Tensor  # (rows, d)
    layout: Layout

    def mean(self) -> Tensor:
        """(n1, …, nk, d): each cell's mean vector, which is 0 in a missing cell."""
        return self._mean

    def resampled(self, rng: np.random.Generator, n_draws: int = 1) -> Tensor:
        """Bootstrap samples of the means, side by side. On average, they have twice the noise."""
        means = self._mean.tile(n_draws)
        if not self.layout.replicated:
            return means
        if self.layout.groups():
            return means + with_random_signs(self.errors_of_items, rng, n_draws)
        errors = [self._signed_rows(rng) for _ in range(n_draws)]
        return means + self.means_of(side_by_side(self._signed_residuals, errors))

    def shuffled_residuals(
        self, variances: Tensor, rng: np.random.Generator, n_draws: int
    ) -> Tensor:
        """(rows, draws·d): other rows' residuals with random signs, each scaled to its new cell.

        `variances` are those of all the coordinates, so that every slab scales a row alike.
        """
        sizes = (variances.flatten() * self._counts).sqrt()[self._positions, None]
        standard = (self._signed_residuals / sizes.repeat(2, 1)).nan_to_num(0)
        draws = [rng.permutation(self._signed_rows(rng)) for _ in range(n_draws)]
        return sizes * side_by_side(standard, draws)

    @cached_property
    def errors_of_items(self) -> Tensor:
        """(n1, …, nk, items, d): each item's or template's part in the error of the means."""
        if items.are_incomplete(self.layout):
            errors = items.ItemFit(self.layout).errors(self.rows.cpu().numpy())
            return self.rows.new_tensor(errors).unflatten(0, self.layout.grid.shape)
        by_item = Replicates(self.rows, self.layout.by_item()).mean()
        n_items = len(by_item)
        errors_by_item = (by_item - self._mean) / (n_items * (n_items - 1)) ** 0.5
        return errors_by_item.movedim(0, -2).contiguous()

    def variances(self) -> Tensor:
        """(n1, …, nk): the expected squared error of each cell's mean, if rows are independent.

        A cell with one row has the variance of the other rows, and a missing cell has the mean of
        the other cells.
        """
        return self.variances_of(self.rows, 1).reshape(self.layout.grid.shape)

    def variances_of(self, rows: Tensor, n_draws: int) -> Tensor:
        """(cells, draws): the same, of any rows that lie side by side."""
        counts = self._counts[:, None]
        squares = self.residuals_of(rows).square().unflatten(1, (n_draws, -1)).sum(2)
        sums = add_rows(squares.new_zeros(len(counts), n_draws), self._positions, squares)
        own = sums / (counts * (counts - 1))
        pooled = (own * counts**2).nansum(0) / (counts * (counts > 1)).sum()
        known = torch.where(counts == 1, pooled, own)
        return torch.where(counts > 0, known, known.nanmean(0))

    def means_of(self, rows: Tensor) -> Tensor:
        """(n1, …, nk, ·): the plain mean in each cell of any (rows, ·)."""
        shape = (*self.layout.grid.shape, rows.shape[1])
        if templates := self.layout.templates:
            return rows.reshape(shape) if templates == 1 else rows.reshape(-1, *shape).mean(0)
        sums = add_rows(rows.new_zeros(len(self._counts), shape[-1]), self._positions, rows)
        return (sums / self._counts.clamp(min=1)[:, None]).reshape(shape)

    def residuals_of(self, rows: Tensor) -> Tensor:
        """Any (rows, ·), less their cells' plain means."""
        return rows - self.means_of(rows).flatten(0, -2)[self._positions]

    def _signed_rows(self, rng: np.random.Generator) -> Int64s:
        """Each row's place in `_signed_residuals`, with a random sign.

        A cell's only row has no residual, and borrows that of a random row that has.
        """
        is_alone = self.layout.counts()[self.layout.positions()] == 1
        sources = np.arange(len(is_alone))
        sources[is_alone] = rng.choice(np.flatnonzero(~is_alone), is_alone.sum())
        return sources + len(sources) * rng.integers(2, size=len(sources))

    @cached_property
    def _mean(self) -> Tensor:
        if items.are_incomplete(self.layout):
            means = items.ItemFit(self.layout).means(self.rows.cpu().numpy())
            return self.rows.new_tensor(means).unflatten(0, self.layout.grid.shape)
        if self.layout.items and self.layout.replicated:  # an item with more rows counts no more
            return Replicates(self.rows, self.layout.by_item()).mean().mean(0)
        return self.means_of(self.rows)

    @cached_property
    def _signed_residuals(self) -> Tensor:
        """(2 × rows, d): each residual at the size of its row's error, and then their negatives."""
        counts = self._counts[self._positions, None].to(self.rows.dtype)
        residuals = self.residuals_of(self.rows) * (counts / (counts - 1).clamp(min=1)).sqrt()
        return torch.cat([residuals, -residuals])

    @cached_property
    def _positions(self) -> Tensor:
        return torch.tensor(self.layout.positions(), device=self.rows.device)

    @cached_property
    def _counts(self) -> Tensor:
        return torch.bincount(self._positions, minlength=self.layout.grid.size)


def with_random_signs(parts: Tensor, rng: np.random.Generator, n_draws: int) -> Tensor:
    """Grids side by side, each the sum of the `parts` (n1, …, nk, items, d) with random signs."""
    signs = np.stack([rng.choice([-1.0, 1.0], parts.shape[-2]) for _ in range(n_draws)])
    return (parts.new_tensor(signs) @ parts).flatten(-2)
