"""Decomposing one slab, which is some of the coordinates of every cell.

Each coordinate is decomposed independently, so the slabs' sums of squares add up, and their vectors
lie side by side.
"""

from collections.abc import Iterable

import numpy as np
import torch
from torch import Tensor

from syntope_core.arrays import Floats
from syntope_core.embeddings.cells.grid import HIGHER
from syntope_core.embeddings.interactions import components, estimates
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

    def energies(grids: Iterable[Tensor]) -> Floats:
        found = [estimates.energies(grid, observed, plan) for grid in grids]
        return np.reshape(found, (len(found), len(subsets)))

    def shuffled(w: Tensor, rng: np.random.Generator) -> Tensor:
        seen = w[observed]
        return w.index_put((observed,), seen[rng.permutation(len(seen))])

    w = filled_in(replicates.mean())
    rng = np.random.default_rng(plan.seed)  # every slab makes the same draws
    parts = components.components(w, order)
    additive = components.reconstruct(parts, [s for s in parts if len(s) == 1], w)
    totals = SumsOfSquares(
        energies=estimates.energies(w, observed, plan),
        noise=(
            estimates.listed(replicates.noise(order), subsets)
            if plan.layout.replicated
            else np.zeros(len(subsets))
        ),
        resampled=energies(filled_in(replicates.resampled(rng)) for _ in range(plan.resamples)),
        permuted=energies(filled_in(shuffled(w, rng)) for _ in range(plan.permutations)),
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
