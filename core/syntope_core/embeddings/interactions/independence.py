"""Measuring and imposing conditional independence in softmax(⟨u(x), v(y)⟩).

Theorem 3, in `statements`, says which inner products ⟨u_I, v_J⟩ must vanish. This module computes
their sizes. u is (m1, …, mk, d) and v is (n1, …, nl, d), both float64.
"""

import math
from collections import defaultdict

import numpy as np
import torch
from torch import Tensor

from syntope_core.arrays import Floats
from syntope_core.embeddings.cells.grid import Subset
from syntope_core.embeddings.interactions import spectra
from syntope_core.embeddings.interactions.components import averaged, components, pieces
from syntope_core.embeddings.interactions.plan import without_noise
from syntope_core.embeddings.interactions.replicates import Replicates
from syntope_core.embeddings.interactions.statements import Variables

_LOGITS_AT_ONCE = 1 << 22


def _gram_factors(w: Tensor, subsets: list[Subset]) -> list[Tensor]:
    """For each component, an R with RᵀR equal to its Gram matrix over the whole grid."""
    found: dict[Subset, Tensor] = defaultdict(lambda: w.new_empty(0, w.shape[-1]))
    for subset, rows, cells in pieces(w):
        stacked = torch.cat([found[subset], rows * math.sqrt(cells)])
        tall = len(stacked) > w.shape[-1]
        found[subset] = torch.linalg.qr(stacked, mode="r").R if tall else stacked
    return [found[subset] for subset in subsets]


def pair_energies(
    u: Tensor, v: Tensor, u_components: list[Subset], v_components: list[Subset]
) -> Floats:
    """[I, J]: the sum of ⟨u_I(x), v_J(y)⟩² over all x and y, which is ‖R_I · R_Jᵀ‖².

    The logits are never formed. The trace of the two Gram matrices would be the same on paper,
    but it loses small energies and can come out negative.
    """
    right = _gram_factors(v, v_components)
    stacked, starts = torch.cat(right), np.cumsum([0, *map(len, right[:-1])])
    squares = [(left @ stacked.T).square().sum(0) for left in _gram_factors(u, u_components)]
    return np.add.reduceat(torch.stack(squares).cpu().numpy(), starts, axis=1)


def bootstrapped_pair_energies(
    u: Replicates, v: Replicates, resamples: int, seed: int
) -> tuple[Floats, Floats]:
    """The pair energies [I, J], and bootstrap draws of them without the replicates' noise."""
    # Only the span of v reaches the logits, and it is often far smaller than d.
    basis = torch.linalg.qr(v.rows.T).Q
    u = Replicates(u.rows @ basis, u.layout)
    v = Replicates(v.rows @ basis, v.layout)
    subsets = u.layout.grid.subsets(), v.layout.grid.subsets()
    energies = pair_energies(u.mean(), v.mean(), *subsets)
    rng = np.random.default_rng(seed)
    drawn = np.array(
        [pair_energies(u.resampled(rng), v.resampled(rng), *subsets) for _ in range(resamples)]
    )
    if not resamples:
        return energies, drawn
    return energies, without_noise(energies, drawn)


def spans(u: Tensor, v: Tensor) -> dict[int, int]:
    """The dimensions of Span(u(x)) and Span(v(y) − v(y′)), keyed by their propositions, 4 and 5."""
    u_matrix, v_matrix = (w.flatten(0, -2).cpu().numpy() for w in (u, v))
    return {
        4: spectra.rank(np.linalg.svdvals(u_matrix)),
        5: len(spectra.span_of_differences(v_matrix)),
    }


def first_order_logits(u: Tensor, v: Tensor) -> dict[tuple[int, int], Floats]:
    """⟨u_i, v_j⟩ for each input and output factor: a matrix over their values (Proposition 6)."""
    u_components, v_components = (
        {s[0]: part.flatten(0, -2) for s, part in components(w, 1).items() if s} for w in (u, v)
    )
    return {
        (i, j): (u_components[i] @ v_components[j].T).cpu().numpy()
        for i in sorted(u_components)
        for j in sorted(v_components)
    }


def imposed(u: Tensor, v: Tensor, a: Variables, b: Variables) -> tuple[Tensor, Tensor]:
    """Embeddings whose logits are (P_A + P_B − P_A·P_B)⟨u, v⟩, with P_S averaging over S.

    Each of the three terms is an inner product of an averaged u and an averaged v. Terms that
    have one side in common share their coordinates, so the result has d, 2d or 3d of them.
    """
    terms = [(1, a), (1, b), (-1, a.union(b))]

    def grouped(shared: Tensor, other: Tensor, side: int) -> tuple[Tensor, Tensor]:
        sums: dict[frozenset[int], Tensor] = defaultdict(lambda: torch.zeros_like(other))
        for sign, over in terms:
            sums[over[side]] += sign * averaged(other, over[1 - side])
        kept = torch.cat([averaged(shared, axes) for axes in sums], -1)
        return kept, torch.cat(list(sums.values()), -1)

    if len({over.inputs for _, over in terms}) <= len({over.outputs for _, over in terms}):
        return grouped(u, v, 0)
    new_v, new_u = grouped(v, u, 1)
    return new_u, new_v


def divergence(u: Tensor, v: Tensor, new_u: Tensor, new_v: Tensor) -> float:
    """The mean over x of KL(original ‖ edited), in nats."""
    u, v, new_u, new_v = (w.flatten(0, -2) for w in (u, v, new_u, new_v))
    step, total = max(_LOGITS_AT_ONCE // len(v), 1), 0.0
    for old, new in zip(u.split(step), new_u.split(step), strict=True):
        p, q = (old @ v.T).log_softmax(1), (new @ new_v.T).log_softmax(1)
        total += float((p.exp() * (p - q)).sum())
    return max(total / len(u), 0.0)
