"""Whether a component is more than the replicates' noise: resampling tests, one slab at a time."""

from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor

from syntope_core.arrays import Floats
from syntope_core.embeddings.interactions import components, draws, items
from syntope_core.embeddings.interactions.plan import DecompositionPlan
from syntope_core.embeddings.interactions.replicates import Replicates, with_random_signs

_ENOUGH_ITEMS = 10  # so many have 512 patterns of signs, which p-values in steps of 1/200 need

Draw = Callable[[int], tuple[Tensor, Tensor]]  # n grids side by side, and the scatter (n,) of each


def energies_and_scatter(
    replicates: Replicates, plan: DecompositionPlan, rng: np.random.Generator
) -> tuple[Floats, Floats]:
    """(1 + permutations, components) and (1 + permutations,), first of the grid itself.

    The statistic is their ratio, once the slabs have been added.
    """
    test = _within_items if plan.layout.groups() else _among_rows
    itself, draw = test(replicates, plan, rng)

    def measured(grids: Tensor, scatter: Tensor) -> tuple[Floats, Floats]:
        return components.listed_energies(grids, len(scatter), plan.subsets), scatter.cpu().numpy()

    sizes = draws.batch_sizes(plan.permutations, replicates.rows)
    batches = [measured(replicates.mean(), itself), *(measured(*draw(n)) for n in sizes)]
    energies, scatter = map(np.concatenate, zip(*batches, strict=True))
    return energies, scatter


def _within_items(
    replicates: Replicates, plan: DecompositionPlan, rng: np.random.Generator
) -> tuple[Tensor, Draw]:
    """If a component is 0, each item's part in it could as well have had the other sign.

    A few items have too few patterns of signs, so each also gets its factors' values in a random
    order. Neither mixes one component with another, so one draw tests them all.
    """
    errors, shape = replicates.errors_of_items, plan.layout.grid.shape
    n_items = errors.shape[-2]
    parts = replicates.mean()[..., None, :] / n_items + errors * (1 - 1 / n_items) ** 0.5
    are_reordered = n_items < _ENOUGH_ITEMS and not items.are_incomplete(plan.layout)

    def reordered() -> Tensor:
        orders = [np.ix_(*map(rng.permutation, shape)) for _ in range(n_items)]
        cells = np.stack([np.ravel_multi_index(order, shape) for order in orders], -1)
        rows = torch.from_numpy(cells * n_items + np.arange(n_items)).to(parts.device)
        return with_random_signs(parts.flatten(0, -2)[rows], rng, 1)

    def draw(n_draws: int) -> tuple[Tensor, Tensor]:
        if are_reordered:
            return torch.cat([reordered() for _ in range(n_draws)], -1), parts.new_ones(n_draws)
        return with_random_signs(parts, rng, n_draws), parts.new_ones(n_draws)

    return parts.new_ones(1), draw  # the items' own sums of squares are the same in every draw


def _among_rows(
    replicates: Replicates, plan: DecompositionPlan, rng: np.random.Generator
) -> tuple[Tensor, Draw]:
    """Independent rows' residuals are shuffled among the cells, which each keep their own noise.

    The scatter is the noise in the cells' means, so the ratio is that of Welch's test.
    """
    given = plan.variances
    variances = replicates.variances() if given is None else replicates.rows.new_tensor(given)

    def scatter(rows: Tensor, n_draws: int) -> Tensor:
        return replicates.variances_of(rows, n_draws).sum(0)

    def draw(n_draws: int) -> tuple[Tensor, Tensor]:
        rows = replicates.shuffled_residuals(variances, rng, n_draws)
        return replicates.means_of(rows), scatter(rows, n_draws)

    return scatter(replicates.rows, 1), draw
