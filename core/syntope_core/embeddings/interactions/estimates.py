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
from syntope_core.embeddings.interactions import components
from syntope_core.embeddings.interactions.completion import completed
from syntope_core.embeddings.interactions.plan import DecompositionPlan, ObservedDesign


def listed(energies: dict[Subset, Tensor], subsets: Sequence[Subset]) -> Floats:
    """The components' energies as an array, in the order of `subsets`."""
    return torch.stack([energies[subset] for subset in subsets]).cpu().numpy()


def energies(w: Tensor, observed: Tensor, plan: DecompositionPlan) -> Floats:
    """Each component's energy over the whole grid, in the order of the plan's subsets.

    The withheld components divide evenly what the others leave of the observed cells' variance.
    That keeps the total right, and they are never reported.
    """
    grid, subsets, design = plan.layout.grid, plan.subsets, plan.design
    found = listed(components.energies(w, plan.max_order), subsets)
    if design is None:
        return found
    variance = found[-1] / design.residual_freedom if design.residual_freedom else 0.0
    found = found - variance * design.excess
    found[-1] = variance * grid.degrees_of_freedom(HIGHER, plan.max_order)
    withheld = np.array([subset in plan.withheld for subset in subsets[1:]])
    if withheld.any():
        total = float(w[observed].var(0).sum()) * (grid.size - 1)
        found[1:][withheld] = (total - found[1:][~withheld].sum()) / withheld.sum()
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
    errors = np.zeros((plan.resamples, len(plan.subsets)))
    if not plan.resamples or not design.residual_freedom:
        return errors
    fit = components.truncated(w, plan.max_order)
    has_residual = torch.from_numpy(~np.isnan(design.interaction_shrinkage)).to(w.device)
    residuals = (w - fit)[observed][has_residual]
    residuals *= (len(residuals) / design.residual_freedom) ** 0.5
    rng = np.random.default_rng([plan.seed, 1])  # every slab makes the same draws
    for error in errors:
        drawn = torch.from_numpy(rng.integers(len(residuals), size=observed.shape))
        whole = fit + residuals[drawn.to(w.device)]
        estimated = energies(completed(whole, observed, plan.max_order), observed, plan)
        error[:] = estimated - listed(components.energies(whole, plan.max_order), plan.subsets)
    errors -= errors.mean(axis=0)
    return errors
