"""What the figures of several jobs read of a grid: its factors, and its last layer."""

import polars as pl

from syntope.results import RunResults


def at_last_layer(run: RunResults, table: str) -> pl.LazyFrame:
    """A table's rows for the last layer that was asked for, which the run's metrics describe."""
    layers = run.metrics.get("layers")
    return run.scan(table).filter(pl.col("layer") == layers[-1]) if layers else run.scan(table)


def title_with_layer(title: str, run: RunResults) -> str:
    """A figure's title, followed by the last layer's number if the vectors are a model's."""
    layers = run.metrics.get("layers")
    return f"{title}, layer {layers[-1]}" if layers else title


def factor_values(run: RunResults, side: str = "input") -> dict[str, list[str]]:
    """Each factor's values, in the grid's order. `side` is input or output."""
    factors = run.table("factors").filter(side=side)
    return dict(factors.group_by("factor", maintain_order=True).agg("value").iter_rows())


def surest_norm(run: RunResults) -> str:
    """The column of `cells` to rank by. A lower bound does not favour those with few replicates."""
    has_bounds = run.scan("cells").select(pl.col("interaction_norm_low").count()).collect().item()
    return "interaction_norm_low" if has_bounds else "interaction_norm"


def least_compositional(run: RunResults, n_cells: int) -> pl.DataFrame:
    """The cells with the largest interactions that noise does not explain, at the last layer."""
    norm = surest_norm(run)
    cells = at_last_layer(run, "cells").filter(pl.col("replicates") > 0, pl.col(norm) > 0)
    largest = cells.sort(norm, "position", descending=[True, False]).head(n_cells)
    return largest.select("cell", *sorted({"interaction_norm", norm})).collect()
