"""Least squares for a grid with missing cells."""

import torch
from torch import Tensor

from syntope_core.embeddings.interactions.components import truncated
from syntope_core.errors import InputError

_TOLERANCE, _MOST_STEPS = 1e-11, 2000
# The solver passes over its grids many times, so a CPU takes a block that stays in its cache.
_CACHED, _NARROWEST = 1 << 17, 16  # numbers, and coordinates
LOST = 1e-6  # a number of `lost_part` above this is more than the solver's error


def completed(w: Tensor, observed: Tensor, max_order: int) -> Tensor:
    """w with its missing cells predicted by the best fit of the components up to `max_order`.

    With P the projection onto those components and M the mask, the fit x solves P·M·x = P·M·w.
    Conjugate gradients solve that for many coordinates at once, and never form a design matrix.
    What is left of w is orthogonal to P, so the completed grid's own components are the fit.
    """
    width = max(_CACHED // observed.numel(), _NARROWEST) if w.device.type == "cpu" else w.shape[-1]
    blocks = [_solved(block.contiguous(), observed, max_order) for block in w.split(width, -1)]
    return torch.cat(blocks, -1)


def _solved(w: Tensor, observed: Tensor, max_order: int) -> Tensor:
    """`completed`, for a block of coordinates."""
    mask = observed[..., None]
    weights = mask.to(w.dtype)

    def dot(a: Tensor, b: Tensor) -> Tensor:
        return (a * b).flatten(0, -2).sum(0)

    mean = w[observed].mean(0)
    residual = truncated((w - mean) * mask, max_order)
    fit, direction, size = torch.zeros_like(w), residual.clone(), dot(residual, residual)
    enough = _TOLERANCE**2 * size
    for _ in range(_MOST_STEPS):
        if not (unsolved := size > enough).any():
            return torch.where(mask, w, fit + mean)
        image = truncated(direction * weights, max_order)
        step = torch.where(unsolved, size / dot(direction, image), 0)
        fit.addcmul_(step, direction)
        residual.addcmul_(step, image, value=-1)
        previous, size = size, dot(residual, residual)
        direction.mul_(torch.where(unsolved, size / previous, 0)).add_(residual)
    raise InputError("too many cells are missing for the fit to converge; lower --max-order")


def lost_part(observed: Tensor, max_order: int) -> Tensor:
    """(n1, …, nk, 2): what a fit fails to recover of two random grids that it could match exactly.

    It is 0 in each cell, and in each component, that the observed cells determine.
    """
    noise = torch.randn(
        *observed.shape, 2, dtype=torch.float64, generator=torch.Generator().manual_seed(0)
    )
    model = truncated(noise.to(observed.device), max_order)
    return (completed(model, observed, max_order) - model) / model.std()


def undetermined(observed: Tensor, max_order: int) -> Tensor:
    """The missing cells that the others do not pin down: those where a random model is lost."""
    return lost_part(observed, max_order).abs().amax(-1) > LOST
