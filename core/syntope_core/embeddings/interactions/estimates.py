"""What the whole grid's sums of squares would be, from a grid that has been completed by a fit.

Filled cells have no residual, and the fitted components take up some of the observed cells'
residuals. Both make a grid look more additive than it is, and both are corrected here. Each
estimate is a sum over coordinates, so slabs add up, and one may be negative until they have.
"""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from syntope_core.arrays import Floats
from syntope_core.embeddings.cells.grid import HIGHER, Subset
from syntope_core.embeddings.interactions import components, draws
from syntope_core.embeddings.interactions.completion import completed
from syntope_core.embeddings.interactions.plan import DecompositionPlan, ObservedDesign


def listed(energies: dict[Subset, Tensor], subsets: Sequence[Subset]) -> Floats:
    """(…, components): the components' energies (…) as an array, in the order of `subsets`."""
    return torch.stack([energies[subset] for subset in subsets], -1).cpu().numpy()


def energies(w: Tensor, n_draws: int, observed: Tensor, plan: DecompositionPlan) -> Floats:
    """(draws, components): the energies over the whole grid, for grids that lie side by side in w.

    The withheld components divide evenly what the others leave of the observed cells' variance.
    That keeps the total right, and they are never reported.
    """
    grid, subsets, design = plan.layout.grid, plan.subsets, plan.design
    found = listed(components.energies_of_draws(w, n_draws, plan.max_order), subsets)
    if design is None:
        return found
    freedom = design.residual_freedom
    variance = found[:, -1] / freedom if freedom else np.zeros(n_draws)
    found = found - np.outer(variance, design.excess)
    found[:, -1] = variance * grid.degrees_of_freedom(HIGHER, plan.max_order)
    withheld = np.array([subset in plan.withheld for subset in subsets[1:]])
    if withheld.any():
        total = w[observed].var(0).view(n_draws, -1).sum(1).cpu().numpy() * (grid.size - 1)
        without_mean = found[:, 1:]
        rest = total - without_mean[:, ~withheld].sum(1)
        without_mean[:, withheld] = rest[:, None] / withheld.sum()
    return found


def filled_in(w: Tensor, observed: Tensor, plan: DecompositionPlan) -> Tensor:
    """w with any missing cells predicted."""
    return completed(w, observed, plan.max_order) if plan.design else w


def squared_distances(
    w: Tensor, n_draws: int, chosen: Sequence[Subset], observed: Tensor, plan: DecompositionPlan
) -> Floats:
    """(draws, cells): each cell's squared distance from the mean and the chosen components.

    They are the first order or the reconstruction. The distance leaves out a fit's pull on the
    cell, and is NaN in a missing cell and in one that the fit has to pass through.
    """

    def distances_from(fit: Tensor) -> Floats:
        by_draw = (w - fit).flatten(0, -2).unflatten(1, (n_draws, -1))
        return torch.linalg.vector_norm(by_draw, dim=2).square().T.cpu().numpy()

    parts = components.components(w, max(map(len, chosen), default=1))
    distances = distances_from(components.reconstruct(parts, chosen, w))
    if (design := plan.design) is None:
        return distances
    is_additive = chosen == plan.first_order
    shrinkage = np.full(observed.numel(), np.nan)
    shrinkage[plan.layout.counts() > 0] = (
        design.interaction_shrinkage if is_additive else design.error_shrinkage
    )
    return distances + shrinkage * distances_from(components.truncated(w, plan.max_order))


def sampling_errors(
    w: Tensor, observed: Tensor, plan: DecompositionPlan, design: ObservedDesign
) -> Floats:
    """(resamples, components): bootstrap draws of how far `energies` is from the whole grid's.

    Each draw is a whole grid, made of the fit and of resampled residuals, whose energies are
    known and are then estimated from its observed cells.
    """
    if not design.residual_freedom:
        return np.zeros((plan.resamples, len(plan.subsets)))
    order = plan.max_order
    fit = components.truncated(w, order)
    has_residual = np.flatnonzero(~np.isnan(design.interaction_shrinkage))
    residuals = (w - fit)[observed][torch.from_numpy(has_residual).to(w.device)]
    residuals *= (len(residuals) / design.residual_freedom) ** 0.5
    rng = np.random.default_rng([plan.seed, 1])  # every slab makes the same draws
    batches = []
    for n_draws in draws.batch_sizes(plan.resamples, w):
        drawn = [rng.integers(len(residuals), size=observed.shape) for _ in range(n_draws)]
        whole = fit.tile(n_draws) + draws.side_by_side(residuals, drawn)
        estimated = energies(completed(whole, observed, order), n_draws, observed, plan)
        known = listed(components.energies_of_draws(whole, n_draws, order), plan.subsets)
        batches.append(estimated - known)
    errors = np.concatenate(batches)
    return errors - errors.mean(axis=0)
