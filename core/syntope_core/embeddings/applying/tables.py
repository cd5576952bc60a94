"""Moments as the tables `value_means` and `principal_axes`."""

from collections.abc import Mapping

import numpy as np
import polars as pl
import pyarrow as pa

from syntope_core.arrays import Floats
from syntope_core.embeddings.applying.moments import Moments, PrincipalAxes, ValueMeans
from syntope_core.embeddings.cells.grid import Grid
from syntope_core.embeddings.cells.vectors import as_lists


def of_means(moments: Moments, grid: Grid, layer: int | None) -> Mapping[str, pl.Series]:
    """One layer's rows of `value_means`. A value that no row has is left out."""
    mean = {"count": [moments.rows], "vector": as_lists(moments.mean[None])}
    factors = [
        pl.DataFrame(
            {
                "factor": grid.factors[axis],
                "position": np.arange(len(means.counts)),
                "value": pl.Series(grid.levels[axis], dtype=pl.String),
                "count": means.counts,
                "vector": as_lists(means.offsets),
            }
        )
        for axis, means in moments.factors.items()
    ]
    rows = pl.concat([pl.DataFrame(mean), *factors], how="diagonal").filter(pl.col("count") > 0)
    return rows.with_columns(layer=pl.lit(layer, pl.Int32)).to_dict()


def of_axes(axes: PrincipalAxes, layer: int | None) -> pa.Table:
    """One layer's rows of `principal_axes`. Each axis points along its largest coordinate."""
    largest = np.abs(axes.directions).argmax(axis=1, keepdims=True)
    signs = np.sign(np.take_along_axis(axes.directions, largest, axis=1))
    return pa.table(
        {
            "layer": pa.repeat(pa.scalar(layer, pa.int32()), len(axes.variances)),
            "axis": np.arange(len(axes.variances)),
            "variance": axes.variances,
            "vector": as_lists(signs * axes.directions),
        }
    )


def matrix(rows: pl.DataFrame, dimension: int) -> Floats:
    """(rows, d): a table's column `vector`."""
    return rows["vector"].cast(pl.Array(pl.Float64, dimension)).to_numpy().reshape(-1, dimension)


def read_means(rows: pl.DataFrame, dimension: int) -> tuple[list[str], ValueMeans]:
    """The values and their means, from the rows of one layer and factor."""
    rows = rows.sort("position")
    return rows["value"].to_list(), ValueMeans(rows["count"].to_numpy(), matrix(rows, dimension))


def read_axes(rows: pl.DataFrame, dimension: int) -> PrincipalAxes:
    """From the rows of one layer. Rounding has left them not quite orthonormal, which QR mends."""
    rows = rows.sort("axis")
    return PrincipalAxes(rows["variance"].to_numpy(), np.linalg.qr(matrix(rows, dimension).T).Q.T)
