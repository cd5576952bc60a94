"""Charts of interaction decompositions, after Trager et al. (2024)."""

import math

import numpy as np
import polars as pl

from syntope.pictures import charts
from syntope.pictures.charts import COLOURS, MOST_ROWS, Figure, cut, index, label, marks, number
from syntope.store import Run

_MOST_BARS = 20
_MOST_CELLS = 2_000_000  # that are searched for the largest interactions
_MOST_STEPS = 200  # of a curve


def at_last_layer(run: Run, table: str) -> pl.LazyFrame:
    """The rows of the layer that the run's metrics are for."""
    layers = run.metrics.get("layers")
    return run.scan(table).filter(pl.col("layer") == layers[-1]) if layers else run.scan(table)


def titled(title: str, run: Run) -> str:
    layers = run.metrics.get("layers")
    return f"{title}, layer {layers[-1]}" if layers else title


def levels(run: Run, side: str = "input") -> dict[str, list[str]]:
    """Each factor's values, in the grid's order."""
    factors = run.table("factors").filter(side=side)
    return dict(factors.group_by("factor", maintain_order=True).agg("value").iter_rows())


def _withheld_note(run: Run) -> str:
    withheld = [name for name, share in run.metrics.get("shares", {}).items() if share is None]
    if not withheld:
        return ""
    return f"The observed cells do not determine the shares of {label(', '.join(withheld), 80)}. "


def shares(run: Run) -> Figure | None:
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
    x, y = number("share", "share of the variance", ".0%"), charts.named("row", names)
    colour = charts.coloured("series", ["one factor", "interaction"], None, ["#56a0d3", "#f0a15f"])
    tick = {"type": "tick", "color": charts.INK, "thickness": 2, "size": 26, "opacity": 1}
    spans = [row for row in rows if row["share_low"] is not None]
    chart = charts.layered(
        480,
        32 * len(rows),
        marks(rows, {"type": "bar", "size": 20}, x=x, y=y, color=charts.above(colour)),
        marks(rows, tick, x=x | {"field": "chance_share"}, y=y),
        marks(spans, "rule", x=x | {"field": "share_low"}, x2={"field": "share_high"}, y=y),
        marks(rows, {"type": "text", "align": "left", "x": 490}, y=y, text={"field": "text"}),
    )
    caption = "What each component explains. The upright tick is its share by chance."
    caption += " The thin line is its confidence interval." * bool(spans)
    note = cut(len(shown), len(table), "components, the largest") + _withheld_note(run)
    return Figure(titled("Shares of the components", run), caption, chart, note)


def shares_by_layer(run: Run) -> Figure | None:
    table = run.table("energies").drop_nulls("share")
    if table["layer"].n_unique() < 2:
        return None
    peaks = table.group_by("component", maintain_order=True).agg(pl.max("share"))
    largest = pl.col("share").rank("ordinal", descending=True) <= len(COLOURS)
    names = peaks.filter(largest)["component"].to_list()
    table = table.with_columns(series=index("component", names)).drop_nulls("series")
    x, y = charts.layer_axis(table["layer"]), number("share", "share of the variance", ".0%")
    colour = charts.coloured("series", list(map(label, names)), "component")
    spans = table.select("layer", "series", "share_low", "share_high").drop_nulls()
    low, high = y | {"field": "share_low"}, {"field": "share_high"}
    band = marks(spans, {"type": "area", "opacity": 0.15}, x=x, y=low, y2=high, color=colour)
    lines = charts.curves(table, x, y, list(map(label, names)), "component")
    return Figure(
        "Shares by layer",
        "What each component explains at each depth. A name with a colon is an interaction.",
        charts.layered(560, 300, *[band] * bool(len(spans)), *lines),
        cut(len(names), len(peaks), "components, the largest") + _withheld_note(run),
    )


def interactions(run: Run) -> Figure | None:
    """Figure 1, right. The last factor runs across, and all the others down."""
    factors = levels(run)
    if len(factors) < 2:
        return None
    *down, across = factors
    shape, width = [len(factors[name]) for name in down], len(factors[across])
    position, norm = pl.col("position"), pl.col("interaction_norm")
    cells = (
        at_last_layer(run, "cells")
        .filter(position < _MOST_CELLS, pl.col("replicates") > 0, norm.is_not_null())
        .select(row=position // width, column=position % width, interaction_norm=norm)
        .collect()
    )
    if cells.is_empty():
        return None
    rows, columns = (
        sorted(
            cells.group_by(axis).agg(norm.max()).sort(-norm, axis).head(MOST_ROWS)[axis].to_list()
        )
        for axis in ("row", "column")
    )
    cells = cells.select(index("row", rows), index("column", columns), norm).drop_nulls()
    names = [
        " · ".join(
            label(factors[name][i], max(48 // len(down), 8))
            for name, i in zip(down, np.unravel_index(row, shape), strict=True)
        )
        for row in rows
    ]
    titles = label(" · ".join(down), 48), label(across), "norm"
    tops = [label(factors[across][column]) for column in columns]
    size = math.prod(shape) * width
    among = f" among the first {_MOST_CELLS:,}" * (size > _MOST_CELLS)
    caption = (
        "How far each cell's vector is from the sum of its parts. Dark is least compositional."
    )
    if run.metrics.get("missing_cells"):
        caption += " A blank cell is missing, or has too few others to be compared with."
    return Figure(
        titled("Interactions", run),
        caption,
        charts.heat_map(cells.iter_rows(), names, tops, titles, "#.3g"),
        cut(
            len(rows) * len(columns) if run.metrics.get("missing_cells") else len(cells),
            size,
            f"cells: the rows and columns of the largest norms{among}",
        ),
    )


def emergence(run: Run) -> Figure:
    """Figure 2: a column for each condition."""
    trace = run.table("training_trace")
    steps = trace["step"].unique().sort()
    kept = [*steps.gather_every(math.ceil(len(steps) / _MOST_STEPS)), steps[-1]]
    names = trace["component"].unique(maintain_order=True).to_list()
    trace = trace.filter(pl.col("step").is_in(kept)).with_columns(series=index("component", names))
    x = number("step", "training step", "~s", nice=False)
    conditions = trace.partition_by("condition", maintain_order=True)

    def row(measure: str, title: str, format: str, heads: bool) -> charts.Chart:
        panels = [
            charts.layered(
                240,
                170,
                *charts.curves(
                    one, x, number(measure, None if i else title, format), names, "component"
                ),
                title=one["condition"][0] if heads else None,
            )
            for i, one in enumerate(conditions)
        ]
        return {"hconcat": panels, "resolve": {"scale": {"y": "shared"}}, "spacing": 16}

    rows = [
        row("share", "share of the variance", ".0%", heads=True),
        row("norm_ratio", "norm ratio", ".1f", heads=False),
    ]
    caption = "Where the pairwise component z1:z2 is near 0, the embeddings are decomposable."
    chart = {"vconcat": rows, "spacing": 16}
    return Figure("Emergence in training", caption, chart, cut(len(set(kept)), len(steps), "steps"))


def frames(run: Run) -> Figure | None:
    measures = ["additive_share", "scrambled_additive_share"]
    table = run.table("layers").unpivot(measures, index="layer", value_name="share").drop_nulls()
    if table.is_empty():
        return None
    table = table.with_columns(series=index("variable", measures))
    x, y = charts.layer_axis(table["layer"]), number("share", "additive share", ".1%", zero=False)
    lines = charts.curves(table, x, y, ["grammatical order", "scrambled order"])
    caption = (
        "The variance that the words explain one by one, in the corpus's frequent patterns and "
        "with the same words in a scrambled order."
    )
    return Figure("Additivity over frames", caption, charts.layered(560, 280, *lines))
