"""Curves over a model's layers. Those of several runs can share one chart."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Self

import polars as pl

from syntope.figures import charts
from syntope.figures.charts import HEADING_LETTER, Chart, Figure, Panel, Row, index_in, marks
from syntope.figures.colours import COLOURS, FAINT, INK
from syntope.figures.labels import TOOLTIP, labels

_DASHES = [[1, 0], [6, 4], [2, 3], [8, 3, 2, 3], [12, 4], [1, 5], [4, 2], [10, 2, 2, 2, 2, 2]]
_DASHED_SYMBOL = 32  # pixels that show a pattern of dashes in a legend
_SMALL_PANEL = 220  # the least width of one of several, in pixels


@dataclass(frozen=True)
class Curves:
    """Some series of values by layer, and how to show them."""

    # layer, series (a name), value, any interval from low to high, and any panel (a name)
    points: pl.DataFrame
    measure: str  # the title of the vertical axis
    format: str | None  # of its numbers, as d3 writes formats
    legend: str | None = None  # what the series are. None means a result beside its baselines
    has_zero_line: bool = False

    @property
    def has_panels(self) -> bool:
        return "panel" in self.points.columns

    def in_panels(self) -> Self:
        """The same with a panel for each series."""
        points = self.points.with_columns(panel="series", series=pl.lit(""))
        return replace(self, points=points, legend=None)


@dataclass(frozen=True, kw_only=True)
class FigureByLayer(Figure):
    """A figure that keeps its curves."""

    curves: Curves


def series(table: pl.DataFrame, column: str, name: str | pl.Expr) -> pl.DataFrame:
    """A column as points, with any interval that COLUMN_low and COLUMN_high give."""

    def numbers(name: str) -> pl.Expr:
        return (pl.col(name) if name in table.columns else pl.lit(None)).cast(pl.Float64)

    points = table.select(
        "layer",
        series=pl.lit(name) if isinstance(name, str) else name,
        value=numbers(column),
        low=numbers(f"{column}_low"),
        high=numbers(f"{column}_high"),
    )
    return points.fill_nan(None).drop_nulls(["layer", "value"])


def figure(title: str, caption: str, curves: Curves, cut: str = "") -> Figure | None:
    if curves.points.is_empty():
        return None
    if curves.points["low"].count():
        shape = "band" if curves.points["layer"].n_unique() > 1 else "line"
        caption += f" A {shape} is a 95% interval."
    return FigureByLayer(title, caption, partial(chart, [curves], [""]), cut, curves=curves)


def chart(of_runs: Sequence[Curves], run_names: Sequence[str], width: int) -> Chart:
    """Some runs' curves in one panel, or in a panel for each name in their column `panel`."""
    first = of_runs[0]
    points = pl.concat(curves.points.with_columns(run=n) for n, curves in enumerate(of_runs))
    distinct = points["series"].unique(maintain_order=True).to_list()[: len(COLOURS)]
    points = points.with_columns(index_in("series", distinct)).drop_nulls("series")
    names = {"series": distinct, "run": list(run_names)}
    if not first.has_panels:
        panel = Panel(width, min(max(width // 2, 220), 300))
        return panel.chart(*_layers(panel, replace(first, points=points), names, panel))

    parts = points.partition_by("panel", maintain_order=True)[: len(COLOURS)]
    columns, room = charts.share_out(width, len(parts), _SMALL_PANEL)
    panel = Panel(room, 170)
    headings = labels([part["panel"][0] for part in parts], room, HEADING_LETTER)
    # An unseen mark above each plot keeps the headings level, wherever the axes' numbers end.
    headroom = marks([{}], {"type": "point", "opacity": 0, "x": 10, "y": -6})
    panels = [
        panel.chart(headroom, *layers, title=name)
        for name, part in zip(headings, parts, strict=True)
        for layers in [_layers(panel, replace(first, points=part), names, Panel(width, 0))]
    ]
    return charts.in_rows(panels, columns)


def _layers(panel: Panel, curves: Curves, names: dict[str, list[str]], whole: Panel) -> list[Chart]:
    """The bands, lines and dots of a panel. The legends have the width of the `whole`."""
    points = curves.points
    colour, dashes = _styles(whole, curves, names)
    x = panel.layers(points["layer"])
    y = panel.y("value", curves.measure, curves.format)
    shared = {"x": x, "y": y, "color": colour, "detail": [{"field": "run"}, {"field": "series"}]}
    tips = {key: labels(each, TOOLTIP) for key, each in names.items()}

    def tip(row: Row) -> str:
        name = " ".join(filter(None, (tips[key][row[key]] for key in ("run", "series"))))
        interval = "" if row["low"] is None else f" ({row['low']:.4g} to {row['high']:.4g})"
        return f"{name}, layer {row['layer']:,}: {row['value']:.4g}{interval}"

    rows: list[Row] = [row | {"tip": tip(row)} for row in points.to_dicts()]
    band = {"type": "area", "opacity": 0.2}
    if points["layer"].n_unique() == 1:  # the points stand side by side, each on its interval
        band = {"type": "rule", "strokeWidth": 1.5}
        spread = min(0.1, 0.8 / len(rows))
        x["scale"] |= {"domain": [rows[0]["layer"] - 0.5, rows[0]["layer"] + 0.5]}
        for i, row in enumerate(rows):
            row["layer"] += spread * (i - (len(rows) - 1) / 2)

    layers = []
    if intervals := [row for row in rows if row["low"] is not None]:
        ends = {"y": y | {"field": "low"}, "y2": {"field": "high"}}
        layers.append(marks(intervals, band, **shared | ends))
    if curves.has_zero_line:
        layers.append(marks([{"value": 0}], {"type": "rule", "color": FAINT}, y=y))
    is_crowded = len(names["run"]) > 1 or points["layer"].n_unique() > panel.width / 12
    dots = {"type": "circle", "opacity": 1, "size": 12 if is_crowded else 28}
    return [*layers, marks(rows, "line", **shared, **dashes), marks(rows, dots, **shared)]


def _styles(panel: Panel, curves: Curves, names: dict[str, list[str]]) -> tuple[Chart, Chart]:
    """Colour shows what is being compared, and any dashes show the other of runs and series."""
    several = len(names["run"]) > 1
    coloured = "run" if several and not (curves.legend and len(names["series"]) > 1) else "series"
    dashed = "run" if several and coloured == "series" else "series"
    titles = {"series": curves.legend, "run": "run"}
    colour = panel.colours(coloured, names[coloured], titles[coloured])
    if len(names[coloured]) == 1 and not curves.legend:
        colour["legend"] = None
    if len(names[dashed]) == 1 or (curves.legend and not several):
        return colour, {}
    # Vega-Lite merges two legends whose domains are equal, so this one gets a spare value.
    domain = list(range(len(names[dashed])))
    legend = panel.legend(names[dashed], titles[dashed], _DASHED_SYMBOL)
    legend |= {"values": domain, "symbolSize": 600, "symbolStrokeColor": INK, "clipHeight": 12}
    scale = {"domain": [*domain, -1], "range": _DASHES}
    dashes = {"field": dashed, "type": "nominal", "scale": scale}
    return colour, {"strokeDash": dashes | {"legend": legend if several else None}}
