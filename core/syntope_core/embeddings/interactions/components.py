"""The interaction decomposition of Proposition 1, for w of shape (n1, …, nk, d).

Equation 3 taken literally costs 3^k passes and subtracts large terms to get small ones. Here
each axis in turn is split into its mean and the remainder, which gives the same components.
"""

import math
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence

import torch
from torch import Tensor

from syntope_core.arrays import Floats
from syntope_core.embeddings.cells.grid import HIGHER, Subset

# On a CPU, a remainder of this many numbers is still in the cache when the next axis needs it.
_NUMBERS_IN_CPU_CACHE = 1 << 18


def pieces(w: Tensor, max_order: int | None = None) -> Iterator[tuple[Subset, Tensor, int]]:
    """Compute the components w_I a piece at a time, so that none is held whole.

    Yields (I, rows, cells): chunk consecutive rows (·, d) of w_I, and the number of grid cells that
    share each row. Components above `max_order` are not told apart, and come under HIGHER.
    """
    shape, d = w.shape[:-1], w.shape[-1]
    block = _NUMBERS_IN_CPU_CACHE if w.device.type == "cpu" else 256 * _NUMBERS_IN_CPU_CACHE

    def split(
        rows: Tensor, axis: int, subset: Subset, cells: int
    ) -> Iterator[tuple[Subset, Tensor, int]]:
        if axis == len(shape):
            yield subset, rows.reshape(-1, d), cells
            return
        # (the levels kept so far, this axis, all later axes and d)
        levels = rows.reshape(-1, shape[axis], math.prod(shape[axis + 1 :]) * d)
        mean = levels.mean(1, keepdim=True)
        yield from split(mean, axis + 1, subset, cells * shape[axis])
        # Cutting any axis but the first that is kept would put the rows out of order.
        step = max(block // mean.numel(), 1) if len(levels) == 1 else shape[axis]
        for chunk in levels.split(step, 1):
            if len(subset) == max_order:
                yield HIGHER, (chunk - mean).reshape(-1, d), cells
            else:
                yield from split(chunk - mean, axis + 1, (*subset, axis), cells)

    return split(w, 0, (), 1)


def energies(w: Tensor, max_order: int | None = None) -> dict[Subset, Tensor]:
    """Each component's sum of squares over all cells, in float64. They add up to that of w."""
    return {subset: energy[0] for subset, energy in energies_of_draws(w, 1, max_order).items()}


def energies_of_draws(w: Tensor, n_draws: int, max_order: int | None) -> dict[Subset, Tensor]:
    """(draws,) for each component: `energies` of each of the grids that lie side by side in w."""
    terms = defaultdict(list)
    for subset, rows, cells in pieces(w, max_order):
        norms = torch.linalg.vector_norm(rows.unflatten(1, (n_draws, -1)), dim=2).double()
        terms[subset].append(cells * norms.square().sum(0))
    return {subset: torch.stack(parts).sum(0) for subset, parts in terms.items()}


def listed_energies(w: Tensor, n_draws: int, subsets: Sequence[Subset]) -> Floats:
    """(draws, components): `energies_of_draws` as an array, in the order of `Grid.subsets`."""
    found = energies_of_draws(w, n_draws, len(subsets[-2]) if HIGHER in subsets else None)
    return torch.stack([found[subset] for subset in subsets], -1).cpu().numpy()


def components(w: Tensor, max_order: int | None = None) -> dict[Subset, Tensor]:
    """Proposition 1: w is the sum of orthogonal components w_I = Q_I w, one for each I.

    I is a subset of the factors, and w_I depends on those alone. Each tensor has a size of 1 on the
    axes outside I, so that the components broadcast and sum to w.
    """
    runs = defaultdict(list)
    for subset, rows, _ in pieces(w, max_order):
        if subset != HIGHER:
            runs[subset].append(rows)
    return {
        subset: torch.cat(rows).reshape(
            *(n if axis in subset else 1 for axis, n in enumerate(w.shape[:-1])), w.shape[-1]
        )
        for subset, rows in runs.items()
    }


def reconstruct(parts: dict[Subset, Tensor], chosen: Collection[Subset], like: Tensor) -> Tensor:
    """The mean plus the chosen components, over the whole grid."""
    total = parts[()].expand_as(like).clone()
    for subset in chosen:
        total += parts[subset]
    return total


def truncated(w: Tensor, max_order: int) -> Tensor:
    """The projection of w onto its components up to an order."""
    parts = components(w, max_order)
    return reconstruct(parts, [subset for subset in parts if subset], w)


def averaged(w: Tensor, axes: Collection[int]) -> Tensor:
    """w with the factors in `axes` averaged out: π of the other factors, in Proposition 1."""
    return w.mean(tuple(axes), keepdim=True).expand_as(w) if axes else w
