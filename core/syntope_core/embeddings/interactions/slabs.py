"""Decomposing one slab, which is some of the coordinates of every cell.

Each coordinate is decomposed independently, so the slabs' sums of squares add up, and their vectors
lie side by side.
"""

from collections.abc import Callable
from functools import partial

import numpy as np
import torch
from torch import Tensor

from syntope_core.arrays import Floats
from syntope_core.embeddings.cells.grid import HIGHER
from syntope_core.embeddings.interactions import components, draws, estimates
from syntope_core.embeddings.interactions.completion import completed
from syntope_core.embeddings.interactions.plan import (
    PREDICTIONS,
    RECONSTRUCTION,
    DecompositionPlan,
    ObservedDesign,
    SumsOfSquares,
    VectorSet,
)
from syntope_core.embeddings.interactions.replicates import Replicates


def analyse(rows: Tensor, plan: DecompositionPlan) -> tuple[SumsOfSquares, dict[VectorSet, Tensor]]:
    """A slab's sums of squares, and its columns of each set of vectors to store.

    `rows` is (rows of the layout, coordinates), in float64.
    """
    replicates = Replicates(rows, plan.layout)
    observed = replicates.observed
    order = plan.max_order
    subsets = plan.subsets
    design = plan.design

    def filled_in(w: Tensor) -> Tensor:
        return completed(w, observed, order) if design else w

    w = filled_in(replicates.mean())
    rng = np.random.default_rng(plan.seed)  # every slab makes the same draws

    def shuffled(n_draws: int) -> Tensor:
        """Grids side by side, in each of which the observed cells have changed places."""
        seen = np.flatnonzero(plan.layout.counts())
        sources = np.tile(np.arange(observed.numel()), (n_draws, 1))
        for source in sources:
            source[seen] = seen[rng.permutation(len(seen))]
        return draws.side_by_side(w.flatten(0, -2), list(sources)).unflatten(0, observed.shape)

    def energies_of(draw: Callable[[int], Tensor], n_draws: int) -> Floats:
        """(draws, components). `draw(n)` makes n grids, side by side."""
        batches = [
            estimates.energies(filled_in(draw(size)), size, observed, plan)
            for size in draws.batch_sizes(n_draws, max(rows, w, key=Tensor.numel))
        ]
        return np.concatenate([np.empty((0, len(subsets))), *batches])

    parts = components.components(w, order)
    additive = components.reconstruct(parts, [s for s in parts if len(s) == 1], w)
    totals = SumsOfSquares(
        energies=estimates.energies(w, 1, observed, plan)[0],
        noise=(
            estimates.listed(replicates.noise(order), subsets)
            if plan.layout.replicated
            else np.zeros(len(subsets))
        ),
        resampled=energies_of(partial(replicates.resampled, rng), plan.resamples),
        permuted=energies_of(shuffled, plan.permutations),
        interaction=_squared_distances(additive, w),
        error=np.zeros(0),
    )

    vector_sets: dict[VectorSet, Tensor] = {
        s: parts[s].flatten(0, -2) for s in subsets if s != HIGHER
    }
    if plan.reconstruct:
        rebuilt = components.reconstruct(parts, plan.reconstruct, w)
        vector_sets[RECONSTRUCTION] = rebuilt.flatten(0, -2)
        totals = totals._replace(error=_squared_distances(rebuilt, w))
    if design:
        vector_sets[PREDICTIONS] = w.flatten(0, -2)[torch.from_numpy(plan.predicted_cells())]
        totals = _allowing_for_missing_cells(totals, w, observed, plan, design)
    return totals, vector_sets


def _allowing_for_missing_cells(
    totals: SumsOfSquares,
    w: Tensor,
    observed: Tensor,
    plan: DecompositionPlan,
    design: ObservedDesign,
) -> SumsOfSquares:
    """Correct the cells' distances, and widen the bootstrap by the fit's own error."""
    residuals = _squared_distances(components.truncated(w, plan.max_order), w)

    def corrected(distances: Floats, shrinkage: Floats) -> Floats:
        return estimates.squared_distances(distances, residuals, observed, shrinkage)

    return totals._replace(
        resampled=totals.resampled + estimates.sampling_errors(w, observed, plan, design),
        interaction=corrected(totals.interaction, design.interaction_shrinkage),
        error=corrected(totals.error, design.error_shrinkage) if plan.reconstruct else totals.error,
    )


def _squared_distances(a: Tensor, b: Tensor) -> Floats:
    """(cells,): the squared distance between two grids in each cell."""
    return torch.linalg.vector_norm(a - b, dim=-1).square().flatten().cpu().numpy()
