"""Least squares for a grid with missing cells."""

import torch
from torch import Tensor

from syntope_core.embeddings.interactions.components import truncated
from syntope_core.errors import InputError

_TOLERANCE = 1e-11  # the relative residual at which the solver stops, near the limit of float64
_MOST_STEPS = 2000
# The solver passes over its grids many times, so a CPU takes a block that stays in its cache.
_NUMBERS_IN_CPU_CACHE = 1 << 17
_NARROWEST = 16  # the fewest coordinates in a block
# The host must wait for a GPU to learn whether the solver is done, so it asks only now and then.
# Steps after that leave the fit as it is.
_GPU_STEPS_PER_CHECK = 8
MOST_SOLVER_ERROR = 1e-6  # a number of `recovery_error` above this is more than the solver's error


def completed(w: Tensor, observed: Tensor, max_order: int) -> Tensor:
    """w with its missing cells predicted by the best fit of the components up to `max_order`.

    With P the projection onto those components and M the mask, the fit x solves P·M·x = P·M·w.
    Conjugate gradients solve that for many coordinates at once, and never form a design matrix.
    What is left of w is orthogonal to P, so the completed grid's own components are the fit.
    """
    width = (
        max(_NUMBERS_IN_CPU_CACHE // observed.numel(), _NARROWEST)
        if w.device.type == "cpu"
        else w.shape[-1]
    )
    blocks = [_solved(block.contiguous(), observed, max_order) for block in w.split(width, -1)]
    return torch.cat(blocks, -1)


def _solved(w: Tensor, observed: Tensor, max_order: int) -> Tensor:
    """Complete one block of coordinates by conjugate gradients, each with its own step size."""
    mask = observed[..., None]
    weights = mask.to(w.dtype)

    def dot(a: Tensor, b: Tensor) -> Tensor:
        return (a * b).flatten(0, -2).sum(0)

    mean = dot(w, weights) / weights.sum()
    residual = truncated((w - mean) * mask, max_order)
    fit = torch.zeros_like(w)
    direction = residual.clone()
    residual_energy = dot(residual, residual)
    enough = _TOLERANCE**2 * residual_energy
    steps_per_check = 1 if w.device.type == "cpu" else _GPU_STEPS_PER_CHECK
    for n_steps in range(_MOST_STEPS):
        unsolved = residual_energy > enough
        if n_steps % steps_per_check == 0 and not unsolved.any():
            return torch.where(mask, w, fit + mean)
        image = truncated(direction * weights, max_order)
        step = torch.where(unsolved, residual_energy / dot(direction, image), 0)
        fit.addcmul_(step, direction)
        residual.addcmul_(step, image, value=-1)
        previous = residual_energy
        residual_energy = dot(residual, residual)
        direction.mul_(torch.where(unsolved, residual_energy / previous, 0)).add_(residual)
    raise InputError("too many cells are missing for the fit to converge; lower --max-order")


def recovery_error(observed: Tensor, max_order: int) -> Tensor:
    """(n1, …, nk, 2): what a fit fails to recover of two random grids that it could match exactly.

    It is 0 in each cell, and in each component, that the observed cells determine.
    """
    noise = torch.randn(
        *observed.shape, 2, dtype=torch.float64, generator=torch.Generator().manual_seed(0)
    )
    model = truncated(noise.to(observed.device), max_order)
    return (completed(model, observed, max_order) - model) / model.std()


def undetermined(observed: Tensor, max_order: int) -> Tensor:
    """(n1, …, nk): whether a cell is missing and cannot be predicted from the observed ones."""
    return recovery_error(observed, max_order).abs().amax(-1) > MOST_SOLVER_ERROR
