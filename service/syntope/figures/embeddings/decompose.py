"""The figures of `decompose`, after Trager et al. (2024). Its polytope has a module of its own."""

import math

import numpy as np
import polars as pl

from syntope.figures import by_layer, charts
from syntope.figures.by_layer import Curves, series
from syntope.figures.charts import (
    COLOURS,
    MOST_ROWS,
    Figure,
    index_in,
    label,
    marks,
    numeric_axis,
    omission_note,
)
from syntope.figures.embeddings.grid import (
    at_last_layer,
    factor_values,
    surest_norm,
    title_with_layer,
)
from syntope.results import RunResults

_MOST_BARS = 20  # about a screenful
_MOST_CELLS = 2_000_000  # that are searched for the largest interactions, to bound the memory


def shares(run: RunResults) -> Figure | None:
    """A bar for each component's share of the variance, at the last layer."""
    table = at_last_layer(run, "energies").drop_nulls("share").collect()
    if table.is_empty():
        return None
    shown = table.filter(pl.col("share").rank("ordinal", descending=True) <= _MOST_BARS)
    names = [label(name, 40) for name in shown["component"]]
    rows = [
        {key: row[key] for key in ("share", "share_low", "share_high", "chance_share")}
        | {"row": i, "series": int(row["order"] != 1), "text": f"{row['share']:.1%}"}
        | {"tip": f"{names[i]}: {row['share']:.2%}, and by chance {row['chance_share']:.2%}"}
        for i, row in enumerate(shown.to_dicts())
    ]
    x = numeric_axis("share", "share of the variance", ".0%")
    y = charts.category_axis("row", names)
    colour = charts.category_colours(
        "series", ["one factor", "interaction"], None, ["#56a0d3", "#f0a15f"]
    )
    tick = {"type": "tick", "color": charts.INK, "thickness": 2, "size": 26, "opacity": 1}
    intervals = [row for row in rows if row["share_low"] is not None]
    chart = charts.layered(
        480,
        32 * len(rows),
        marks(rows, {"type": "bar", "size": 20}, x=x, y=y, color=charts.with_legend_above(colour)),
        marks(rows, tick, x=x | {"field": "chance_share"}, y=y),
        marks(intervals, "rule", x=x | {"field": "share_low"}, x2={"field": "share_high"}, y=y),
        marks(rows, {"type": "text", "align": "left", "x": 490}, y=y, text={"field": "text"}),
    )
    caption = "What each component explains. The upright tick is its share by chance."
    if shown["control_share"].count():
        diamond = {"type": "point", "shape": "diamond", "filled": True, "color": charts.INK}
        of_control = shown.select("control_share", row=pl.int_range(pl.len()))
        chart["layer"].append(marks(of_control, diamond, x=x | {"field": "control_share"}, y=y))
        caption += f" The diamond is its share in the control, {run.spec['control']}."
    if intervals:
        caption += " The thin line is its confidence interval."
    caption += _estimate_note(run)
    note = omission_note(len(shown), len(table), "components, the largest") + _withheld_note(run)
    return Figure(
        title_with_layer(_title("Shares of the components", run), run), caption, chart, note
    )


def shares_by_layer(run: RunResults) -> Figure | None:
    """A curve for each of the largest components' shares, if there are several layers."""
    table = run.table("energies").drop_nulls("share")
    if table["layer"].n_unique() < 2:
        return None
    peaks = table.group_by("component", maintain_order=True).agg(pl.max("share"))
    # Every factor comes before any interaction, whose share is at most 1.
    is_interaction = pl.col("component").str.contains(":", literal=True)
    priority = pl.col("share") + pl.when(is_interaction).then(0).otherwise(2)
    largest = priority.rank("ordinal", descending=True) <= len(COLOURS)
    names = peaks.filter(largest)["component"].to_list()
    shown = table.filter(pl.col("component").is_in(names))
    points = series(shown, "share", pl.col("component"))
    return by_layer.figure(
        _title("Shares by layer", run),
        "What each component explains at each depth. A name with a colon is an interaction."
        + _estimate_note(run),
        Curves(points, "share of the variance", "~%", "component"),
        omission_note(len(names), len(peaks), "components, factors first") + _withheld_note(run),
    )


def additivity(run: RunResults) -> Figure | None:
    caption = "The share of the variance that the factors explain one by one."
    curves = _beside_control(run, "additive_share", "additive share")
    if curves.points["layer"].n_unique() < 2:
        return None
    return by_layer.figure(
        _title("Additivity by layer", run), caption + _estimate_note(run), curves
    )


def holdout_accuracy(run: RunResults) -> Figure | None:
    caption = "How often the real cell that is nearest to a held-out cell's prediction is its own."
    curves = _beside_control(run, "holdout_top1", "held-out accuracy")
    return by_layer.figure("Held-out accuracy by layer", caption, curves)


def holdout_r2(run: RunResults) -> Figure | None:
    caption = "The share of the held-out cells' variance that a fit to the other cells predicts."
    curves = _beside_control(run, "holdout_r2", "held-out R²")
    return by_layer.figure("Held-out R² by layer", caption, curves)


def _beside_control(run: RunResults, column: str, measure: str) -> Curves:
    table = run.table("additivity")
    control = series(table, f"control_{column}", str(run.spec["control"]).replace("-", " "))
    return Curves(pl.concat([series(table, column, "model"), control]), measure, "~%")


def interactions(run: RunResults) -> Figure | None:
    """A heat map of each cell's interactions, as on the right of the paper's Figure 1.

    The last factor runs across, and the combinations of all the other factors run down.
    """
    factors = factor_values(run)
    if len(factors) < 2:
        return None
    *down, across = factors
    shape = [len(factors[name]) for name in down]
    width = len(factors[across])
    position = pl.col("position")
    norm = pl.col("interaction_norm")
    measure = surest_norm(run)
    cells = (
        at_last_layer(run, "cells")
        .with_columns(interaction_norm=measure)
        .filter(position < _MOST_CELLS, pl.col("replicates") > 0, norm.is_not_null())
        .select(row=position // width, column=position % width, interaction_norm=norm)
        .collect()
    )
    if cells.is_empty():
        return None
    rows = _with_largest_norms(cells, "row")
    columns = _with_largest_norms(cells, "column")
    cells = cells.select(index_in("row", rows), index_in("column", columns), norm).drop_nulls()
    names = [
        " · ".join(
            label(factors[name][i], max(48 // len(down), 8))
            for name, i in zip(down, np.unravel_index(row, shape), strict=True)
        )
        for row in rows
    ]
    titles = label(" · ".join(down), 48), label(across), "norm"
    column_names = [label(factors[across][column]) for column in columns]
    size = math.prod(shape) * width
    among = f" among the first {_MOST_CELLS:,}" if size > _MOST_CELLS else ""
    caption = (
        "How far each cell's vector is from the sum of its parts. Dark is least compositional."
    )
    if measure == "interaction_norm_low":
        caption += " This is a lower bound, which allows for the noise among replicates."
    if run.metrics.get("missing_cells"):
        caption += " A blank cell is missing, or has too few others to be compared with."
    return Figure(
        title_with_layer("Interactions", run),
        caption,
        charts.heat_map(cells.iter_rows(), names, column_names, titles, "#.3g"),
        omission_note(
            len(rows) * len(columns) if run.metrics.get("missing_cells") else len(cells),
            size,
            f"cells: the rows and columns of the largest norms{among}",
        ),
    )


def _title(title: str, run: RunResults) -> str:
    return f"{title} (estimated)" if run.metrics.get("missing_cells") else title


def _estimate_note(run: RunResults) -> str:
    estimate_of = run.metrics.get("estimate_of")
    return f" This is an estimate of {estimate_of}." if estimate_of else ""


def _withheld_note(run: RunResults) -> str:
    """A sentence that names the components that have no share, or nothing if all have one."""
    withheld = [name for name, share in run.metrics.get("shares", {}).items() if share is None]
    if not withheld:
        return ""
    return f"The observed cells do not determine the shares of {label(', '.join(withheld), 80)}. "


def _with_largest_norms(cells: pl.DataFrame, axis: str) -> list[int]:
    """The rows, or the columns, that hold the largest interactions, in the grid's order."""
    norm = pl.col("interaction_norm")
    peaks = cells.group_by(axis).agg(norm.max()).sort(-norm, axis)
    return sorted(peaks.head(MOST_ROWS)[axis].to_list())
