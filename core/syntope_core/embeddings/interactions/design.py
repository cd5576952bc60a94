"""What the pattern of observed cells determines, and how much noise it adds to a fit.

None of this depends on the vectors, so a job works it out once, for all its layers and slabs.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
import torch
from torch import Tensor

from syntope_core.arrays import Floats
from syntope_core.embeddings.cells.grid import Grid, Subset
from syntope_core.embeddings.interactions import completion, components
from syntope_core.embeddings.interactions.plan import DecompositionPlan, ObservedDesign
from syntope_core.errors import InputError

# The numbers in one batch of probes. A grid of up to 512 cells gets a probe for each cell.
_NUMBERS_AT_ONCE = 1 << 18
# So many random probes give a correction to within 18% for one degree of freedom, and 2% for 100.
_FEWEST_PROBES = 64
_ROUNDING = 1e-12  # of a sum of squares whose terms are about 1


def planned(plan: DecompositionPlan, order_is_given: bool, observed: Tensor) -> DecompositionPlan:
    """The plan for a grid with missing cells. An order that is not given may be raised."""
    grid, order = plan.layout.grid, plan.max_order
    if not order_is_given:
        order = max(order, _default_order(grid, observed))
    # At order 1 there is no lower one to advise, so the run gives whatever is determined.
    needs_every_cell = order > 1 or plan.reconstruct or len(grid.factors) == 1
    if needs_every_cell and (lost := completion.undetermined(observed, order)).any():
        remedy = "lower --max-order" if order > 1 else "leave out --reconstruct"
        raise InputError(
            f"the other cells do not determine {grid.describe(int(lost.int().argmax()))} with "
            f"components up to order {order}; add cells, or {remedy}"
        )
    return replace(plan, max_order=order, design=assess(grid, observed, order, plan.reconstruct))


def _default_order(grid: Grid, observed: Tensor) -> int:
    """The highest order that the observed cells determine with cells to spare, or else 1.

    A fit of p parameters to n of N cells adds about p(N − n)/(n − p) residual variances to the
    energies. Cells are to spare while that is at most N, about the residual's own energy.
    """
    seen = int(observed.sum())
    for order in range(2, len(grid.factors)):
        try:
            parameters = _parameters(grid, order)
            is_steady = parameters * (grid.size - seen) <= grid.size * (seen - parameters)
            if not is_steady or completion.undetermined(observed, order).any():
                return order - 1
        except InputError:  # the order has too many components, or its fit does not converge
            return order - 1
    return max(len(grid.factors) - 1, 1)


def assess(
    grid: Grid, observed: Tensor, max_order: int, reconstruct: Sequence[Subset]
) -> ObservedDesign:
    """Measure what the observed cells determine, and how a fit to them biases sums of squares.

    Grids of unit noise are fitted to their observed cells, and compared with the fit to all their
    cells.
    """
    subsets = grid.subsets(max_order)
    first_order = [subset for subset in subsets[:-1] if len(subset) == 1]
    is_seen = observed.cpu().numpy()
    seen = int(is_seen.sum())
    excess = np.zeros(len(subsets))
    residual, interaction, error = np.zeros((3, seen))

    def by_cell(w: Tensor) -> Floats:
        return w.square().sum(-1).cpu().numpy()[is_seen]

    for probes in _probes(grid, observed.device):
        fit = components.truncated(completion.completed(probes, observed, max_order), max_order)
        miss = fit - components.truncated(probes, max_order)
        energies = components.energies(miss, max_order)
        parts = components.components(miss, max_order)
        excess += torch.stack([energies[subset] for subset in subsets]).cpu().numpy()
        residual += by_cell(probes - fit)
        for shrinkage, chosen in [(interaction, first_order), (error, reconstruct)]:
            shrinkage += by_cell(miss) - by_cell(miss - components.reconstruct(parts, chosen, miss))

    lost = completion.recovery_error(observed, max_order)
    lost_parts = components.components(lost, max_order)
    undetermined = np.flatnonzero(
        (lost.abs().amax(-1) > completion.MOST_SOLVER_ERROR).cpu().numpy()
    )
    # The fit passes through some cells whatever their vectors are, such as a value's only cell.
    residual[residual < _ROUNDING] = np.nan
    return ObservedDesign(
        undetermined_cells=undetermined,
        undetermined_components=tuple(
            subset
            for subset, part in lost_parts.items()
            if part.abs().max() > completion.MOST_SOLVER_ERROR
        ),
        residual_freedom=(
            float(np.nansum(residual)) if len(undetermined) else seen - _parameters(grid, max_order)
        ),
        excess=excess,
        interaction_shrinkage=interaction / residual,
        error_shrinkage=error / residual,
    )


def _parameters(grid: Grid, max_order: int) -> int:
    """The degrees of freedom of the components up to an order, which is not the highest."""
    return sum(map(grid.degrees_of_freedom, grid.subsets(max_order)[:-1]))


def _probes(grid: Grid, device: torch.device) -> Iterator[Tensor]:
    """Batches (n1, …, nk, ·) of grids z such that the sum of all zᵀAz is the trace of A.

    That is exact on a small grid. On a large one it is Hutchinson's estimate, by random signs.
    """
    width = max(_NUMBERS_AT_ONCE // grid.size, 1)
    if width >= grid.size:
        yield torch.eye(grid.size, dtype=torch.float64, device=device).reshape(*grid.shape, -1)
        return
    rng, batches = np.random.default_rng(0), math.ceil(_FEWEST_PROBES / width)
    for _ in range(batches):
        signs = rng.choice([-1.0, 1.0], (*grid.shape, width))
        yield torch.from_numpy(signs / np.sqrt(batches * width)).to(device)
