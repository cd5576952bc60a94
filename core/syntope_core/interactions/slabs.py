"""All that `decompose` asks of a slab: some coordinates of every cell.

Coordinates are independent, so the slabs' totals add up, and their vectors lie side by side.
"""

import numpy as np
import torch
from torch import Tensor

from syntope_core.arrays import Floats
from syntope_core.cells.grid import HIGHER
from syntope_core.interactions import components
from syntope_core.interactions.completion import completed
from syntope_core.interactions.plan import PREDICTIONS, RECONSTRUCTION, Plan, Sheet, Totals
from syntope_core.interactions.replicates import Replicates


def analyse(rows: Tensor, plan: Plan) -> tuple[Totals, dict[Sheet, Tensor]]:
    """The slab's totals, and its columns of each sheet of vectors. `rows` is float64."""
    replicates, order = Replicates(rows, plan.layout), plan.max_order
    subsets, observed = plan.layout.grid.subsets(order), replicates.observed

    def whole(w: Tensor) -> Tensor:
        return completed(w, observed, order) if plan.fits else w

    def listed(energies: dict[tuple[int, ...], Tensor]) -> Floats:
        return torch.stack([energies[subset] for subset in subsets]).cpu().numpy()

    def energies(grids: list[Floats]) -> Floats:
        return np.reshape(grids, (len(grids), len(subsets)))

    def shuffled(w: Tensor, rng: np.random.Generator) -> Tensor:
        seen = w[observed]
        return w.index_put((observed,), seen[rng.permutation(len(seen))])

    w = whole(replicates.mean())
    rng = np.random.default_rng(plan.seed)  # every slab makes the same draws
    resampled = (whole(replicates.resampled(rng)) for _ in range(plan.resamples))
    permuted = (whole(shuffled(w, rng)) for _ in range(plan.permutations))
    parts = components.components(w, order)
    additive = components.reconstruct(parts, [s for s in parts if len(s) == 1], w)
    totals = Totals(
        energies=listed(components.energies(w, order)),
        noise=listed(replicates.noise(order)) if plan.layout.replicated else np.zeros(len(subsets)),
        resampled=energies([listed(components.energies(grid, order)) for grid in resampled]),
        permuted=energies([listed(components.energies(grid, order)) for grid in permuted]),
        interaction=_squared_distances(additive, w),
        error=np.zeros(0),
    )

    sheets: dict[Sheet, Tensor] = {s: parts[s].flatten(0, -2) for s in subsets if s != HIGHER}
    if plan.fits:
        sheets[PREDICTIONS] = w[~observed]
    if plan.reconstruct:
        rebuilt = components.reconstruct(parts, plan.reconstruct, w)
        sheets[RECONSTRUCTION] = rebuilt.flatten(0, -2)
        totals = totals._replace(error=_squared_distances(rebuilt, w))
    return totals, sheets


def _squared_distances(a: Tensor, b: Tensor) -> Floats:
    return torch.linalg.vector_norm(a - b, dim=-1).square().flatten().cpu().numpy()
