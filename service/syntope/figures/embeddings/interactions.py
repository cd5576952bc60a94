"""The heat map of `decompose`, as on the right of Figure 1 of Trager et al. (2024)."""

import math

import numpy as np
import polars as pl

from syntope.figures.charts import MOST_ROWS, Figure, index_in, omission_note
from syntope.figures.embeddings.grid import (
    at_last_layer,
    factor_values,
    surest_norm,
    title_with_layer,
)
from syntope.figures.heat_maps import heat_map
from syntope.results import RunResults

_MOST_CELLS = 2_000_000  # that are searched for the largest interactions, to bound the memory
_MOST_COMBINATIONS = 24  # of several factors that run across


def interactions(run: RunResults) -> Figure | None:
    """Each cell's interactions. The last factors run across, and the others run down."""
    factors = factor_values(run)
    if len(factors) < 2 or "phrases" in run.tables:
        return None
    values = list(factors.values())
    sizes = list(map(len, values))
    n_down = _factors_down(sizes)
    width = math.prod(sizes[n_down:])
    position = pl.col("position")
    norm = pl.col("interaction_norm")
    measure = surest_norm(run)
    searched = (
        at_last_layer(run, "cells")
        .select("position", "replicates", interaction_norm=measure)
        .head(_MOST_CELLS)
        .collect()
    )
    cells = searched.filter(pl.col("replicates") > 0, norm.is_not_null()).select(
        row=position // width, column=position % width, interaction_norm=norm
    )
    if cells.is_empty():
        return None
    rows = _with_largest_norms(cells, "row")
    columns = _with_largest_norms(cells.filter(pl.col("row").is_in(rows)), "column")
    cells = cells.select(index_in("row", rows), index_in("column", columns), norm).drop_nulls()
    titles = " · ".join(list(factors)[:n_down]), " · ".join(list(factors)[n_down:]), "norm"
    names = _names(rows, values[:n_down]), _names(columns, values[n_down:])
    among = f" among the first {_MOST_CELLS:,}" if len(searched) == _MOST_CELLS else ""
    caption = (
        "How far each cell's vector is from the sum of its parts. The strongest colour is the "
        "least compositional."
    )
    if measure == "interaction_norm_low":
        caption += " This is a lower bound, which allows for the noise among replicates."
    if len(cells) < len(rows) * len(columns):
        caption += " A blank cell is missing, or has too few others to be compared with."
    return Figure(
        title_with_layer("Interactions", run),
        caption,
        heat_map(cells.iter_rows(), *names, titles, "#.3g"),
        omission_note(
            len(rows) * len(columns),
            math.prod(sizes),
            f"cells: the rows and columns of the largest norms{among}",
        ),
    )


def _factors_down(sizes: list[int]) -> int:
    """All but the last factor, or fewer if that leaves too many rows and the columns have room."""
    n_down = len(sizes) - 1
    while (
        n_down > 1
        and math.prod(sizes[:n_down]) > MOST_ROWS
        and math.prod(sizes[n_down - 1 :]) <= _MOST_COMBINATIONS
    ):
        n_down -= 1
    return n_down


def _names(positions: list[int], values: list[list[str]]) -> list[str]:
    """The names of some combinations of factors' values, given their positions among them all."""
    indices = zip(*np.unravel_index(positions, list(map(len, values))), strict=True)
    return [" · ".join(each[i] for each, i in zip(values, index, strict=True)) for index in indices]


def _with_largest_norms(cells: pl.DataFrame, axis: str) -> list[int]:
    """The rows, or the columns, that hold the largest interactions, in the grid's order."""
    norm = pl.col("interaction_norm")
    peaks = cells.group_by(axis).agg(norm.max()).sort(-norm, axis)
    return sorted(peaks.head(MOST_ROWS)[axis].to_list())
