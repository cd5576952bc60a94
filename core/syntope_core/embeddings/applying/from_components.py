"""The moments of a run that stored only its components, as those before 0.3.0 did."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from syntope_core.embeddings.applying import moments, tables
from syntope_core.embeddings.cells.grid import Grid
from syntope_core.errors import InputError


def moments_from_components(
    metrics: Mapping[str, Any],
    spec: Mapping[str, Any],
    cells: pl.DataFrame,
    components: pl.DataFrame,
    energies: pl.DataFrame,
) -> tuple[Grid, moments.Moments]:
    """The moments of the fitted cells, from one layer's rows of three tables.

    The values' means are those of the rows if the fit passes through every cell. They are so too
    if the cells count alike, since the residuals of each value then add up to 0.
    """
    factors, dimension = metrics["factors"], metrics["dimension"]
    observed = cells.filter(pl.col("replicates") > 0)
    if len(observed) * dimension > moments.MOST_NUMBERS_IN_MEANS:
        raise InputError(
            "this run did not keep the covariance that a classifier or an eraser needs, and its "
            "cells are too many to find it from"
        )
    stored = components.sort("position").partition_by("component", as_dict=True)
    is_whole = len(stored) == 2 ** len(factors)
    if (
        spec["project"]
        or any((factor,) not in stored for factor in factors)
        or not (is_whole or observed["replicates"].n_unique() == 1)
    ):
        raise InputError(
            "this run did not keep the mean vector of each value, which a classifier or an eraser "
            "needs; repeat it"
        )
    levels = (stored[factor,]["cell"].list.first().to_list() for factor in factors)
    grid = Grid(tuple(factors), tuple(levels))
    codes = np.stack(np.unravel_index(observed["position"].to_numpy(), grid.shape), axis=1)
    fitted = np.zeros((len(observed), dimension))
    for (name,), rows in stored.items():
        subset = () if name == "(mean)" else grid.subset(str(name))
        vectors = tables.matrix(rows, dimension).reshape(*grid.subgrid(subset).shape, dimension)
        fitted += vectors[tuple(codes[:, axis] for axis in subset)]
    counts = observed["replicates"].to_numpy()
    found = moments.of_cells(grid.shape, codes, counts, fitted, None)
    # Only the size of what the fit leaves out is known, so it is spread over all directions.
    of_rows = energies["noise"].sum() / (1 / counts).sum()
    of_cells = energies.filter(component="(higher)")["energy"].sum() / grid.size
    return grid, replace(found, axes=found.axes.with_noise((of_rows + of_cells) / dimension))
