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


def squared_distances(
    distances: Floats, residuals: Floats, observed: Tensor, shrinkage: Floats
) -> Floats:
    """Each cell's squared distance from some fitted components, without the fit's pull on it.

    It is NaN in a missing cell, and in one that the fit has to pass through.
    """
    seen = observed.flatten().cpu().numpy()
    corrected = np.full(len(distances), np.nan)
    corrected[seen] = distances[seen] + shrinkage * residuals[seen]
    return corrected


def sampling_errors(
    w: Tensor, observed: Tensor, plan: DecompositionPlan, design: ObservedDesign
) -> Floats:
    """(resamples, components): bootstrap draws of how far `energies` is from the whole grid's.

    Each draw is a whole grid, made of the fit and of resampled residuals, whose energies are
    known and are then estimated from its observed cells.
    """
    if not plan.resamples or not design.residual_freedom:
        return np.zeros((plan.resamples, len(plan.subsets)))
    order = plan.max_order
    fit = components.truncated(w, order)
    has_residual = torch.from_numpy(~np.isnan(design.interaction_shrinkage)).to(w.device)
    residuals = (w - fit)[observed][has_residual]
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
