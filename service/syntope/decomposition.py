"""The interaction decomposition of an array or a tensor in memory."""

import warnings
from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np
import torch
from torch import Tensor

from syntope_core.embeddings.cells.grid import Grid
from syntope_core.embeddings.interactions import components
from syntope_core.errors import InputError


class Interactions:
    """The interaction decomposition (Proposition 1) of a grid of vectors.

    Components are named by their factors: "f1", "f1:f2", and "(mean)".

    From a tensor come tensors, on its device and with its gradients, so that a share can be a
    training loss. From an array come floats and arrays. Each part is computed when first used.
    """

    def __init__(self, w: Tensor, grid: Grid, max_order: int | None, as_numpy: bool) -> None:
        self._w = w
        self._grid = grid
        self._max_order = max_order
        self._as_numpy = as_numpy
        self._subsets = grid.subsets(max_order)

    def __repr__(self) -> str:
        shares = ", ".join(f"{name} {share:.4f}" for name, share in self.shares.items())
        return f"<Interactions: {shares}>"

    @property
    def energies(self) -> dict[str, Any]:
        """Each component's sum of squares over all cells."""
        return {self._grid.name(s): self._in_callers_type(self._energies[s]) for s in self._subsets}

    @property
    def shares(self) -> dict[str, Any]:
        """Each energy over that of all components but the mean."""
        total = torch.stack([self._energies[s] for s in self._subsets[1:]]).sum()
        total = torch.where(total > 0, total, 1)
        return {
            self._grid.name(s): self._in_callers_type(self._energies[s] / total)
            for s in self._subsets[1:]
        }

    def component(self, name: str) -> Any:
        """w_I, with a size of 1 on the other factors' axes, so that components broadcast."""
        return self._in_callers_type(self._components[self._subset(name)])

    def reconstruct(self, *names: str) -> Any:
        """The mean plus these components, in the shape of the input."""
        chosen = {self._subset(name) for name in names} - {()}
        return self._in_callers_type(
            components.reconstruct(self._components, sorted(chosen), self._w)
        )

    @property
    def interaction_norms(self) -> Any:
        """For each cell, its distance from the sum of the mean and the first-order components."""
        return self._in_callers_type((self._w - components.truncated(self._w, 1)).norm(dim=-1))

    @cached_property
    def _energies(self) -> dict[tuple[int, ...], Tensor]:
        energies = components.energies(self._w, self._max_order)
        if not energies[()].isfinite():
            raise InputError("the vectors have a NaN or an infinity")
        return energies

    @cached_property
    def _components(self) -> dict[tuple[int, ...], Tensor]:
        return components.components(self._w, self._max_order)

    def _subset(self, name: str) -> tuple[int, ...]:
        subset = () if name == "(mean)" else self._grid.subset(name)
        if subset not in self._subsets:
            raise InputError(f"{name} is above max_order={self._max_order}")
        return subset

    def _in_callers_type(self, value: Tensor) -> Any:
        """A tensor if the caller gave a tensor, and otherwise an array or a float."""
        if not self._as_numpy:
            return value
        return value.numpy() if value.ndim else value.item()


def interactions(
    vectors: Any, factors: Sequence[str] | None = None, *, max_order: int | None = None
) -> Interactions:
    """Decompose an array or a tensor of shape (n1, …, nk, d), with no store and no Ray."""
    w = vectors if isinstance(vectors, Tensor) else _as_tensor(vectors)
    if w.ndim < 2 or not w.numel() or w.is_complex():
        raise InputError(f"expected real numbers of shape (n1, …, nk, d), not {tuple(w.shape)}")
    if max_order is not None and max_order < 1:
        raise InputError("max_order is at least 1")
    grid = Grid.numbered("f", w.shape[:-1])
    if factors is not None:
        if not len(set(factors)) == len(factors) == w.ndim - 1:
            raise InputError(f"the shape {tuple(w.shape)} needs {w.ndim - 1} distinct factor names")
        grid = Grid.checked(dict(zip(factors, grid.levels, strict=True)), "factors")
    if w.dtype not in (torch.float32, torch.float64):
        w = w.float() if w.is_floating_point() else w.double()
    return Interactions(w, grid, max_order, as_numpy=not isinstance(vectors, Tensor))


def _as_tensor(vectors: Any) -> Tensor:
    """An array or nested lists as a tensor, without a copy where that is possible."""
    try:
        array = np.asarray(vectors)
        with warnings.catch_warnings(action="ignore"):  # a read-only array is never written to
            return torch.from_numpy(np.ascontiguousarray(array, array.dtype.newbyteorder("=")))
    except (ValueError, TypeError):
        raise InputError("the vectors are ragged, or are not numbers") from None
