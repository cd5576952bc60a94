"""Using a decomposition on new vectors: a factor's classifier, and its eraser."""

import sys
import warnings
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import polars as pl

from syntope_core.arrays import Floats
from syntope_core.embeddings.applying import tables
from syntope_core.embeddings.applying.discriminant import discriminant
from syntope_core.embeddings.applying.erasure import leace
from syntope_core.embeddings.applying.from_components import moments_from_components
from syntope_core.embeddings.applying.moments import (
    MOST_NUMBERS_IN_MEANS,
    PrincipalAxes,
    ValueMeans,
)
from syntope_core.embeddings.cells.grid import Grid
from syntope_core.errors import InputError

Vectors = Any  # (…, d): a tensor, an array, or what NumPy makes an array of


def _is_tensor(vectors: Vectors) -> bool:
    return "torch" in sys.modules and isinstance(vectors, sys.modules["torch"].Tensor)


def _checked(vectors: Vectors, dimension: int) -> Vectors:
    """A tensor or an array of floating-point numbers, whose last axis is as long as it must be."""
    if _is_tensor(vectors):
        is_real = not vectors.is_complex()
        vectors = vectors.float() if is_real and not vectors.is_floating_point() else vectors
    else:
        if isinstance(vectors, pl.Series) or getattr(vectors, "dtype", None) == np.object_:
            vectors = list(map(np.asarray, vectors)) or np.zeros(
                (0, dimension)
            )  # a column of lists
        try:
            vectors = np.asarray(vectors)
        except ValueError:
            raise InputError(f"the vectors differ in length; each needs {dimension:,}") from None
        is_real = vectors.dtype.kind in "fiub"
        vectors = vectors.astype(np.float64) if vectors.dtype.kind in "iub" else vectors
    if not is_real:
        raise InputError(f"vectors are real numbers, and these are {vectors.dtype}")
    if tuple(vectors.shape[-1:]) != (dimension,):
        raise InputError(
            f"these vectors have the shape {tuple(vectors.shape)}, but the run's have "
            f"{dimension:,} coordinates, which go along the last axis"
        )
    return vectors


def _together(vectors: Vectors, *matrices: Floats) -> list[Vectors]:
    """The vectors and some matrices in one library, on one device, with 32 bits or more."""
    if not _is_tensor(vectors):
        return [vectors, *matrices]
    wide = vectors.float() if vectors.element_size() < 4 else vectors
    return [wide, *map(wide.new_tensor, matrices)]


def _like(given: Vectors, result: Vectors) -> Vectors:
    return result.to(given.dtype) if _is_tensor(given) else result.astype(given.dtype, copy=False)


@dataclass(frozen=True, eq=False)
class Eraser:
    """Removes a factor from vectors, so that no linear classifier finds it. This is LEACE.

    It maps x to x − (x − mean) @ read.T @ remove, where both matrices are (rank, d).
    """

    factor: str
    layer: int | None
    mean: Floats = field(repr=False)
    read: Floats = field(repr=False)
    remove: Floats = field(repr=False)

    @property
    def rank(self) -> int:
        """How many directions are removed: at most one fewer than the factor has values."""
        return len(self.remove)

    def __call__(self, vectors: Vectors) -> Vectors:
        """(…, d): the vectors without the factor. A tensor keeps its device and gradients."""
        given = _checked(vectors, len(self.mean))
        x, mean, read, remove = _together(given, self.mean, self.read, self.remove)
        return _like(given, x - (x - mean) @ read.T @ remove)


@dataclass(frozen=True, eq=False)
class Classifier:
    """Tells a factor's value from a vector. This is a linear discriminant.

    Its logits are (x − mean) @ weights.T + biases, with one for each of the `values`.
    """

    factor: str
    layer: int | None
    values: list[str]
    mean: Floats = field(repr=False)
    weights: Floats = field(repr=False)
    biases: Floats = field(repr=False)

    def __call__(self, vectors: Vectors) -> Any:
        """(…): the likeliest values, as an array of strings, or as a string for one vector."""
        logits = self._logits(_checked(vectors, len(self.mean)))
        if _is_tensor(logits):
            logits = logits.detach().cpu().double().numpy()
        if not np.isfinite(logits).all():
            raise InputError("a vector with a NaN or an infinity has no label")
        labels = np.array(self.values)[logits.argmax(-1)]
        return labels if labels.ndim else str(labels)

    def log_probabilities(self, vectors: Vectors) -> Vectors:
        """(…, values), in the order of `values`. A tensor keeps its device and gradients."""
        given = _checked(vectors, len(self.mean))
        logits = self._logits(given)
        if _is_tensor(logits):
            return _like(given, logits.log_softmax(-1))
        return _like(given, logits - np.logaddexp.reduce(logits, axis=-1, keepdims=True))

    def probabilities(self, vectors: Vectors) -> Vectors:
        """(…, values), in the order of `values`. A tensor keeps its device and gradients."""
        logs = self.log_probabilities(vectors)
        return logs.exp() if _is_tensor(logs) else np.exp(logs)

    def _logits(self, given: Vectors) -> Vectors:
        x, mean, weights, biases = _together(given, self.mean, self.weights, self.biases)
        return (x - mean) @ weights.T + biases


@dataclass(frozen=True)
class _Factor:
    """What a run knows of one factor at one layer."""

    layer: int | None
    values: list[str]
    mean: Floats
    means: ValueMeans
    axes: PrincipalAxes


class WithFactors(ABC):
    """What a run of `decompose` offers, whether it is in a store or on a server."""

    id: str
    kind: str
    status: Any
    spec: dict[str, Any]
    metrics: dict[str, Any]
    tables: list[str]

    def classifier(self, factor: str, layer: int | None = None) -> Classifier:
        """A linear classifier of a factor's values, at one of the run's layers or at its last."""
        found = self._factor(factor, layer)
        weights, biases = discriminant(found.means, found.axes)
        return Classifier(factor, found.layer, found.values, found.mean, weights, biases)

    def eraser(self, factor: str | Sequence[str], layer: int | None = None) -> Eraser:
        """The least change that hides a factor, or each of a list, from linear classifiers."""
        names = list(factor) if isinstance(factor, list | tuple) else [str(factor)]
        if not names:
            raise InputError("name at least one factor to erase")
        found = [self._factor(name, layer) for name in names]
        name, first = " + ".join(names), found[0]
        matrices = leace([each.means for each in found], first.axes)
        eraser = Eraser(name, first.layer, first.mean, *matrices)
        if eraser.rank == len(first.mean):
            warnings.warn(
                f"the {sum(len(each.values) for each in found):,} values of {name} differ in all "
                f"{eraser.rank:,} directions, so its eraser maps every vector to the mean",
                stacklevel=2,
            )
        return eraser

    @abstractmethod
    def _rows_where(self, table: str, **values: str | int | None) -> pl.DataFrame:
        """A table's rows that have these values, in any order."""

    def _factor(self, factor: str, asked: int | None) -> _Factor:
        if self.kind != "decompose" or self.status != "succeeded":
            raise InputError(
                "a classifier or an eraser comes from a run of decompose that has succeeded, and "
                f"run {self.id} is of {self.kind}, with the status {self.status}"
            )
        if not self.spec["components"]:
            raise InputError(f"run {self.id} kept no vectors; repeat it without --no-components")
        layer = self._layer(asked)
        if "value_means" not in self.tables:
            return self._from_components(self._axis(factor), layer)
        [mean] = self._rows_where("value_means", layer=layer, factor=None)["vector"].to_list()
        rows = self._rows_where("value_means", layer=layer, factor=str(factor))
        if rows.is_empty():
            self._axis(factor)  # which refuses a name that the run lacks
            raise InputError(
                f"{factor} has too many values for a classifier or an eraser; with {len(mean):,} "
                f"coordinates, the limit is {MOST_NUMBERS_IN_MEANS // len(mean):,}"
            )
        values, means = tables.read_means(rows, len(mean))
        axes = tables.read_axes(self._rows_where("principal_axes", layer=layer), len(mean))
        return _Factor(layer, values, np.array(mean), means, axes)

    def _axis(self, factor: str) -> int:
        return Grid(tuple(self.metrics["factors"]), ()).axis(str(factor))

    def _layer(self, asked: int | None) -> int | None:
        layers: list[int] = self.metrics["layers"]
        if asked is None:
            return layers[-1] if layers else None
        if not layers:
            raise InputError(f"the vectors of run {self.id} have no layers")
        if asked in range(-len(layers), 0):  # as in --layers, these count from the last
            return sorted(layers)[int(asked)]
        if asked not in layers:
            present = ", ".join(map(str, sorted(layers)))
            raise InputError(f"run {self.id} has no layer {asked!r}, only {present}")
        return int(asked)

    def _from_components(self, axis: int, layer: int | None) -> _Factor:
        """For a run of an earlier release, which stored no moments."""
        rows = (self._rows_where(t, layer=layer) for t in ("cells", "components", "energies"))
        grid, moments = moments_from_components(self.metrics, self.spec, *rows)
        means = moments.factors[axis]
        return _Factor(layer, list(grid.levels[axis]), moments.mean, means, moments.axes)
