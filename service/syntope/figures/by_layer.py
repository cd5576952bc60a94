"""Curves over a model's layers. Those of several runs can share one chart."""

from collections.abc import Sequence
from dataclasses import dataclass

import polars as pl

from syntope.figures import charts
from syntope.figures.charts import COLOURS, Chart, Figure, index_in, label, marks, numeric_axis

_DASHES = [[1, 0], [6, 4], [2, 3], [8, 3, 2, 3], [12, 4], [1, 5], [4, 2], [10, 2, 2, 2, 2, 2]]


@dataclass(frozen=True)
class Curves:
    """Some series of values by layer, and how to show them."""

    points: pl.DataFrame  # layer, series (a name), value, and any interval from low to high
    measure: str  # the title of the vertical axis
    format: str | None  # of its numbers, as d3 writes formats
    legend: str | None = None  # what the series are. None means a result beside its baselines


@dataclass(frozen=True, kw_only=True)
class FigureByLayer(Figure):
    """A figure that keeps its curves."""

    curves: Curves


def series(table: pl.DataFrame, column: str, name: str | pl.Expr) -> pl.DataFrame:
    """A column as points, with any interval that COLUMN_low and COLUMN_high give."""
    bounds = {
        end: pl.col(f"{column}_{end}") if f"{column}_{end}" in table.columns else pl.lit(None)
        for end in ("low", "high")
    }
    named = pl.lit(name) if isinstance(name, str) else name
    points = table.select("layer", series=named, value=column, **bounds)
    return points.cast(dict.fromkeys(bounds, pl.Float64)).drop_nulls(["layer", "value"])


def figure(title: str, caption: str, curves: Curves, cut: str = "") -> Figure | None:
    if curves.points.is_empty():
        return None
    if curves.points["low"].count():
        caption += " A band is a 95% interval."
    return FigureByLayer(title, caption, chart([curves], [""]), cut, True, curves=curves)


def chart(of_runs: Sequence[Curves], run_names: Sequence[str]) -> Chart:
    """Colour shows what is being compared, and the dashes show the other of runs and series."""
    first = of_runs[0]
    points = pl.concat(curves.points.with_columns(run=n) for n, curves in enumerate(of_runs))
    distinct = points["series"].unique(maintain_order=True).to_list()[: len(COLOURS)]
    points = points.with_columns(index_in("series", distinct)).drop_nulls("series")
    names = {"series": [label(name, 40) for name in distinct], "run": list(run_names)}
    titles = {"series": first.legend, "run": "run"}
    several = len(of_runs) > 1
    coloured = "run" if several and not (first.legend and len(distinct) > 1) else "series"
    dashed = "run" if several and coloured == "series" else "series"

    x = charts.layer_axis(points["layer"])
    y = numeric_axis("value", first.measure, first.format)
    colour = charts.category_colours(coloured, names[coloured], titles[coloured])
    shared = {"x": x, "y": y, "color": colour, "detail": [{"field": "run"}, {"field": "series"}]}
    dashes = {}
    if (several or not first.legend) and len(names[dashed]) > 1:
        legend = charts.category_colours(dashed, names[dashed], titles[dashed])["legend"]
        # Vega-Lite merges two legends whose domains are equal, so this one gets a spare value.
        domain = list(range(len(names[dashed])))
        dashes["strokeDash"] = {
            "field": dashed,
            "type": "nominal",
            "scale": {"domain": [*domain, -1], "range": _DASHES},
            "legend": legend | {"values": domain, "symbolSize": 300} if several else None,
        }

    def tip(row: dict[str, int]) -> str:
        name = " ".join(filter(None, (names[key][row[key]] for key in ("run", "series"))))
        return f"{name}, layer {row['layer']:,}: {row['value']:.4g}"

    rows = [row | {"tip": tip(row)} for row in points.to_dicts()]
    intervals = [row for row in rows if row["low"] is not None]
    band = {"type": "area", "opacity": 0.15}
    if points["layer"].n_unique() == 1:
        band = {"type": "rule"}
    layers = [
        marks(intervals, band, **shared | {"y": y | {"field": "low"}}, y2={"field": "high"}),
        marks(rows, "line", **shared, **dashes),
        marks(rows, {"type": "circle", "opacity": 1, "size": 12 if several else 24}, **shared),
    ]
    return charts.layered(560, 300, *layers[0 if intervals else 1 :])
