"""Charts of the information space, after Bailly, Leblond and Gábor (2023)."""

from collections.abc import Sequence
from typing import Any

import polars as pl

from syntope.pictures import charts
from syntope.pictures.charts import Chart, Figure, coloured, cut, index, label, marks, number
from syntope.store import Run

_X = number("x", "structural information kept (x)", zero=False, padding=24, nice=False)
_Y = number("y", "contextual information kept (y)", zero=False, padding=24, nice=False)
_READING = "Syntax lies towards (1, 0): all of word order kept, and none of what goes with what."
_DOT = {"type": "circle", "opacity": 1, "size": 70, "color": charts.BLUE}
_FAMILIES = {
    "all": "every partition",
    "random": "random partitions",
    "split": "classes split",
    "merged": "classes merged",
    "noisy": "words moved at random",
    "partition": "the partition",
}
_COLOURS = ["#0072b2", "#8c8c8c", "#009e73", "#56b4e9", "#d55e00", "#000000"]
_MOST_POINTS, _MOST_NAMED = 1000, 20  # of one family; of those that have their name beside them


def points(run: Run) -> Figure:
    """Figures 1 and 2."""
    table = run.table("points").drop_nulls(["x", "y"])
    families = [family for family in _FAMILIES if family in table["family"]]
    nth = pl.int_range(pl.len()) % ((pl.len() - 1) // _MOST_POINTS + 1)
    is_best = pl.col("abstraction") == pl.col("abstraction").max()
    shown = table.filter(((nth == 0) | (is_best & (is_best.cum_sum() == 1))).over("family"))
    rows = [
        _placed(row, f"{_FAMILIES[row['family']]}, {row['classes']:,} classes")
        | {"series": families.index(row["family"])}
        for row in shown.iter_rows(named=True)
    ]
    rows.sort(key=lambda row: row["series"])
    colours = [_COLOURS[list(_FAMILIES).index(family)] for family in families]
    colour = coloured("series", [_FAMILIES[family] for family in families], None, colours)
    cloud = marks(rows, {"type": "circle", "opacity": 0.65, "size": 30}, x=_X, y=_Y, color=colour)
    own = [_placed(row, "the partition") for row in shown.filter(family="partition").to_dicts()]
    chart = charts.layered(560, 420, *_ideal(), cloud, *_named(own, charts.INK))
    note = cut(len(shown), len(table), "partitions")
    caption = f"{_READING} Each of the {len(table):,} partitions is a point, and some may coincide."
    return Figure("The information space", caption, chart, note)


def scores(run: Run) -> Figure | None:
    if {"search_trace", "points", "layers"} & set(run.tables):
        return None  # their charts have these points
    table = run.table("scores").drop_nulls(["x", "y"])
    best = table.sort("abstraction", descending=True, maintain_order=True).head(_MOST_NAMED)
    names = [label(name.rpartition("/")[2]) for name in best["partition"]]
    rows = [
        _placed(row, f"{name} ({row['classes']:,} classes)")
        for name, row in zip(names, best.to_dicts(), strict=True)
    ]
    corner = marks([{"x": 0, "y": 1}], {"type": "point", "opacity": 0}, x=_X, y=_Y)
    chart = charts.layered(480, 400, corner, *_ideal(), *_named(rows, charts.BLUE))
    note = cut(len(best), len(table), "partitions, the most abstract")
    return Figure("Partitions in the information space", _READING, chart, note)


def search(run: Run) -> Figure | None:
    trace = run.table("search_trace").with_row_index("step", 1)
    if trace.is_empty():
        return None
    stages = trace.unique("stage", keep="first", maintain_order=True)
    names = [f"{row['objective']}, {row['classes']:,} classes" for row in stages.to_dicts()]
    trace = trace.with_columns(series=index("stage", stages["stage"].to_list()))
    sweep = number("step", "sweep", "d", nice=False)
    gain = number("bigram_information", "information between neighbours (nats)", zero=False)
    panels = [charts.layered(300, 320, *charts.curves(trace, sweep, gain, names, "stage"))]
    path = [
        _placed(row, f"{names[row['series']]}, sweep {row['step']}, {row['moved']:,} words moved")
        | {"series": row["series"], "step": row["step"]}
        for row in trace.drop_nulls(["x", "y"]).to_dicts()
    ]
    if path:
        line = {"type": "line", "color": "#c3cad2", "strokeWidth": 1.5}
        colour = coloured("series", names, "stage")
        ends = [path[0] | {"name": "start"}] * (len(path) > 1) + [path[-1] | {"name": "end"}]
        layers = [
            marks(path, line, x=_X, y=_Y, order={"field": "step"}),
            marks(path, _DOT | {"size": 40}, x=_X, y=_Y, color=colour),
            _names(ends),
        ]
        panels.insert(0, charts.layered(380, 320, *layers))
    caption = (
        "A point a sweep. Down and to the right is more abstract. A stage that counts only "
        "bigrams has no place in the information space."
    )
    return Figure("The search's path", caption, {"hconcat": panels})


def layers(run: Run) -> Figure:
    """Where each layer's clusters lie, beside the partition that they are compared with."""
    table = run.table("layers").sort("layer")
    rows = [
        _placed(row, f"layer {row['layer']}") | {"name": str(row["layer"]), "layer": row["layer"]}
        for row in table.drop_nulls(["x", "y"]).to_dicts()
    ]
    own = [_placed(run.metrics, "the partition")] if "x" in run.metrics else []
    line = marks(rows, {"type": "line", "color": "#c3cad2"}, x=_X, y=_Y, order={"field": "layer"})
    dots = marks(rows, _DOT | {"size": 30}, x=_X, y=_Y)
    whole = charts.layered(230, 320, dots, *_named(own, charts.ORANGE), title="With the partition")
    close = charts.layered(280, 320, line, *_named(rows, charts.BLUE), title="Close up")
    x, series = charts.layer_axis(table["layer"]), table.with_columns(series=0)
    beside = [
        charts.layered(200, 120, *charts.curves(series, x, number(c, c, zero=False), [c]))
        for c in ("abstraction", "agreement")
    ]
    chart = {"hconcat": [whole, close, {"vconcat": beside}]}
    caption = (
        "Each numbered point is a layer's word vectors, clustered. Down and to the right is more "
        "syntactic. Agreement is with the partition."
    )
    return Figure("Layers in the information space", caption, chart)


def _placed(row: dict[str, Any], name: str) -> dict[str, Any]:
    tip = f"{name}: x {row['x']:.4f}, y {row['y']:.4f}"
    return {"x": row["x"], "y": row["y"], "name": name, "tip": tip}


def _named(rows: Sequence[dict[str, Any]], colour: str) -> list[Chart]:
    return [marks(rows, _DOT | {"color": colour, "stroke": "white"}, x=_X, y=_Y), _names(rows)]


def _names(rows: Sequence[dict[str, Any]]) -> Chart:
    style = {"type": "text", "align": "left", "dx": 7, "dy": 10}
    return marks(rows, style, x=_X, y=_Y, text={"field": "name"})


def _ideal() -> list[Chart]:
    ideal = [{"x": 1, "y": 0, "tip": "A minimal factorisation would lie here"}]
    ring = {"type": "point", "shape": "diamond", "size": 220, "color": charts.INK, "strokeWidth": 1}
    name = marks(ideal, {"type": "text", "dy": -16}, x=_X, y=_Y, text={"value": "ideal"})
    return [marks(ideal, ring, x=_X, y=_Y), name]
