"""All that `decompose` asks of a slab: some coordinates of every cell.

Coordinates are independent, so the slabs' totals add up, and their vectors lie side by side.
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
    Design,
    Plan,
    Sheet,
    Totals,
)
from syntope_core.embeddings.interactions.replicates import Replicates


def analyse(rows: Tensor, plan: Plan) -> tuple[Totals, dict[Sheet, Tensor]]:
    """The slab's totals, and its columns of each sheet of vectors. `rows` is float64."""
    replicates, order = Replicates(rows, plan.layout), plan.max_order
    subsets, observed, design = plan.subsets, replicates.observed, plan.design

    def whole(w: Tensor) -> Tensor:
        return completed(w, observed, order) if design else w

    def energies(grids: Iterable[Tensor]) -> Floats:
        found = [estimates.energies(grid, observed, plan) for grid in grids]
        return np.reshape(found, (len(found), len(subsets)))

    def shuffled(w: Tensor, rng: np.random.Generator) -> Tensor:
        seen = w[observed]
        return w.index_put((observed,), seen[rng.permutation(len(seen))])

    w = whole(replicates.mean())
    rng = np.random.default_rng(plan.seed)  # every slab makes the same draws
    parts = components.components(w, order)
    additive = components.reconstruct(parts, [s for s in parts if len(s) == 1], w)
    totals = Totals(
        energies=estimates.energies(w, observed, plan),
        noise=(
            estimates.listed(replicates.noise(order), subsets)
            if plan.layout.replicated
            else np.zeros(len(subsets))
        ),
        resampled=energies(whole(replicates.resampled(rng)) for _ in range(plan.resamples)),
        permuted=energies(whole(shuffled(w, rng)) for _ in range(plan.permutations)),
        interaction=_squared_distances(additive, w),
        error=np.zeros(0),
    )

    sheets: dict[Sheet, Tensor] = {s: parts[s].flatten(0, -2) for s in subsets if s != HIGHER}
    if plan.reconstruct:
        rebuilt = components.reconstruct(parts, plan.reconstruct, w)
        sheets[RECONSTRUCTION] = rebuilt.flatten(0, -2)
        totals = totals._replace(error=_squared_distances(rebuilt, w))
    if design:
        sheets[PREDICTIONS] = w.flatten(0, -2)[torch.from_numpy(plan.predicted_cells())]
        totals = _allowing_for_missing_cells(totals, w, observed, plan, design)
    return totals, sheets


def _allowing_for_missing_cells(
    totals: Totals, w: Tensor, observed: Tensor, plan: Plan, design: Design
) -> Totals:
    """With the cells' distances corrected, and the bootstrap widened by the fit's own error."""
    residuals = _squared_distances(components.truncated(w, plan.max_order), w)

    def corrected(distances: Floats, shrinkage: Floats) -> Floats:
        return estimates.squared_distances(distances, residuals, observed, shrinkage)

    return totals._replace(
        resampled=totals.resampled + estimates.sampling_errors(w, observed, plan, design),
        interaction=corrected(totals.interaction, design.interaction_shrinkage),
        error=corrected(totals.error, design.error_shrinkage) if plan.reconstruct else totals.error,
    )


def _squared_distances(a: Tensor, b: Tensor) -> Floats:
    return torch.linalg.vector_norm(a - b, dim=-1).square().flatten().cpu().numpy()
