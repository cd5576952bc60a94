"""Theorem 3: conditional independence in softmax(⟨u(x), v(y)⟩), read off the embeddings.

u is (m1, …, mk, d) and v is (n1, …, nl, d), both float64.
"""

import math
from collections import defaultdict

import numpy as np
import torch
from torch import Tensor

from syntope_core.arrays import Floats
from syntope_core.embeddings.cells.grid import Subset
from syntope_core.embeddings.interactions.components import averaged, components, pieces
from syntope_core.embeddings.interactions.statements import Variables

_LOGITS_AT_ONCE = 1 << 22


def _factors(w: Tensor, subsets: list[Subset]) -> list[Tensor]:
    """For each component, an R with RᵀR equal to its Gram matrix over the whole grid."""
    found: dict[Subset, Tensor] = defaultdict(lambda: w.new_empty(0, w.shape[-1]))
    for subset, rows, cells in pieces(w):
        stacked = torch.cat([found[subset], rows * math.sqrt(cells)])
        tall = len(stacked) > w.shape[-1]
        found[subset] = torch.linalg.qr(stacked, mode="r").R if tall else stacked
    return [found[subset] for subset in subsets]


def pair_energies(u: Tensor, v: Tensor, of_u: list[Subset], of_v: list[Subset]) -> Floats:
    """[I, J]: the sum of ⟨u_I(x), v_J(y)⟩² over all x and y, which is ‖R_I · R_Jᵀ‖².

    The logits are never formed. The trace of the two Gram matrices would be the same on paper,
    but it loses small energies and can come out negative.
    """
    right = _factors(v, of_v)
    stacked, starts = torch.cat(right), np.cumsum([0, *map(len, right[:-1])])
    squares = [(left @ stacked.T).square().sum(0) for left in _factors(u, of_u)]
    return np.add.reduceat(torch.stack(squares).cpu().numpy(), starts, axis=1)


def first_order_logits(u: Tensor, v: Tensor) -> dict[tuple[int, int], Floats]:
    """⟨u_i, v_j⟩ for each input and output factor: a matrix over their values (Proposition 6)."""
    of_u, of_v = (
        {s[0]: part.flatten(0, -2) for s, part in components(w, 1).items() if s} for w in (u, v)
    )
    return {(i, j): (of_u[i] @ of_v[j].T).cpu().numpy() for i in sorted(of_u) for j in sorted(of_v)}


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
