"""Decomposing one slab, which is some of the coordinates of every cell.

Each coordinate is decomposed independently, so the slabs' sums of squares add up, and their vectors
lie side by side.
"""

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np
import torch
from torch import Tensor

from syntope_core.arrays import Floats
from syntope_core.embeddings.cells.grid import HIGHER, Subset
from syntope_core.embeddings.interactions import components, draws, significance
from syntope_core.embeddings.interactions.plan import (
    RECONSTRUCTION,
    DecompositionPlan,
    SumsOfSquares,
    VectorSet,
)
from syntope_core.embeddings.interactions.replicates import Replicates

# Bootstrap samples of each cell's interaction. 64 give its standard error to within a tenth, and
# a large grid gets fewer, since every slab returns them all.
_MOST_CELL_DRAWS, _FEWEST_CELL_DRAWS, _CELLS_DRAWN = 64, 8, 1 << 22
_ERRORS_COMPARED = 128  # past so many degrees of freedom, Student's t hardly changes


def analyse(rows: Tensor, plan: DecompositionPlan) -> tuple[SumsOfSquares, dict[VectorSet, Tensor]]:
    """A slab's sums of squares, and its columns of each set of vectors to store.

    `rows` is (rows of the layout, coordinates), in float64.
    """
    slab = _Slab(rows, plan)
    parts = components.components(slab.w, plan.max_order)
    vector_sets: dict[VectorSet, Tensor] = {
        s: parts[s].flatten(0, -2) for s in plan.subsets if s != HIGHER
    }
    if plan.reconstruct:
        rebuilt = components.reconstruct(parts, plan.reconstruct, slab.w)
        vector_sets[RECONSTRUCTION] = rebuilt.flatten(0, -2)
    return slab.sums_of_squares(), vector_sets


class _Slab:
    """The measurements of one slab, whose cells' means are `w`."""

    def __init__(self, rows: Tensor, plan: DecompositionPlan) -> None:
        self._plan = plan
        self._replicates = Replicates(rows, plan.layout)
        self._rng = np.random.default_rng(plan.seed)  # every slab makes the same draws
        self.w = self._replicates.mean()
        self._errors_of_items = None  # side by side, as the coordinates of one grid
        if plan.layout.replicated and plan.layout.groups():
            self._errors_of_items = self._replicates.errors_of_items.flatten(-2)

    def sums_of_squares(self) -> SumsOfSquares:
        plan, size = self._plan, self._plan.layout.grid.size
        resample = partial(self._replicates.resampled, self._rng)
        resampled = self._of_draws(self._energies, resample, plan.resamples)
        permuted = self._of_draws(self._energies, self._shuffled, plan.permutations)
        n_draws = min(max(_CELLS_DRAWN // size, _FEWEST_CELL_DRAWS), _MOST_CELL_DRAWS)
        interactions = partial(self._distances, chosen=plan.first_order)
        tested, scatter = np.zeros((2, 0))
        if plan.permutations and plan.layout.replicated:
            tested, scatter = significance.energies_and_scatter(self._replicates, plan, self._rng)
        return SumsOfSquares(
            energies=self._energies(self.w, 1)[0],
            noise=self._noise(),
            resampled=resampled,
            permuted=permuted,
            tested=tested,
            scatter=scatter,
            interaction=self._without_noise(plan.first_order),
            resampled_interaction=self._of_draws(
                interactions, resample, min(n_draws, plan.resamples)
            ),
            noise_products=self._noise_products(),
            error=self._without_noise(plan.reconstruct) if plan.reconstruct else np.zeros(0),
        )

    def _noise(self) -> Floats:
        """(components,): the energy that the replicates' noise adds to each."""
        plan = self._plan
        if not plan.layout.replicated:
            return np.zeros(len(plan.subsets))
        if self._errors_of_items is not None:
            return self._energies(self._errors_of_items, 1)[0]
        # Every cell has the same weight in a component, so only their mean variance counts.
        return float(self._replicates.variances().mean()) * plan.degrees_of_freedom

    def _noise_products(self) -> Floats:
        if (errors := self._errors_of_items) is None:
            return np.zeros((0, 0))
        rows = (errors - components.truncated(errors, 1)).reshape(-1, self.w.shape[-1])
        some = rows[np.random.default_rng(0).permutation(len(rows))[:_ERRORS_COMPARED]]
        return (some @ some.T).cpu().numpy()

    def _without_noise(self, chosen: Sequence[Subset]) -> Floats:
        """(cells,): each one's squared distance from some components, less what noise adds."""
        distances: Floats = self._distances(self.w, 1, chosen)[0]
        if not self._plan.layout.replicated:
            return distances
        if self._errors_of_items is not None:
            return distances - self._distances(self._errors_of_items, 1, chosen)[0]
        return distances - _spread(self._replicates.variances().cpu().numpy(), chosen)

    def _shuffled(self, n_draws: int) -> Tensor:
        """Grids side by side, in each of which the cells have changed places."""
        grid = self._plan.layout.grid
        sources = [self._rng.permutation(grid.size) for _ in range(n_draws)]
        return draws.side_by_side(self.w.flatten(0, -2), sources).unflatten(0, grid.shape)

    def _of_draws(
        self, measure: Callable[[Tensor, int], Floats], draw: Callable[[int], Tensor], n_draws: int
    ) -> Floats:
        """(draws, ·): a measure of each draw. `draw(n)` makes n grids, side by side."""
        sizes = draws.batch_sizes(n_draws, max(self._replicates.rows, self.w, key=Tensor.numel))
        batches = [measure(draw(size), size) for size in sizes]
        return np.concatenate(batches) if batches else np.zeros(0)

    def _energies(self, w: Tensor, n_draws: int) -> Floats:
        return components.listed_energies(w, n_draws, self._plan.subsets)

    def _distances(self, w: Tensor, n_draws: int, chosen: Sequence[Subset]) -> Floats:
        """(draws, cells): each cell's squared distance from the mean and the chosen components."""
        parts = components.components(w, max(map(len, chosen), default=1))
        by_draw = (w - components.reconstruct(parts, chosen, w)).flatten(0, -2)
        norms = torch.linalg.vector_norm(by_draw.unflatten(1, (n_draws, -1)), dim=2)
        return norms.square().T.cpu().numpy()


def _spread(variances: Floats, chosen: Sequence[Subset]) -> Floats:
    """(cells,): what independent errors (n1, …, nk) add to the distances from some components.

    One cell's weight in another's distance depends only on which values they share. So the sum is a
    circular convolution with the squared weights of the first cell.
    """
    first = torch.zeros(*variances.shape, 1, dtype=torch.float64)
    first.view(-1)[0] = 1
    parts = components.components(first, max(map(len, chosen), default=1))
    weights = (first - components.reconstruct(parts, chosen, first))[..., 0].numpy()
    spread: Floats = np.fft.ifftn(np.fft.fftn(weights**2) * np.fft.fftn(variances)).real.ravel()
    return spread
