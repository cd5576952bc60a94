"""What the charts are built from: pieces of Vega-Lite.

Users' text is only ever a value. It never names a field, and things are placed and coloured by
their index, so two names that are cut to the same label stay two things.
"""

import json
import unicodedata
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import polars as pl

from syntope.terminal import plain

Chart = dict[str, Any]
INK, FAINT = "#1f2933", "#7b8794"
# Okabe and Ito's colours, which colour-blind readers can tell apart, with grey for their yellow.
COLOURS = ["#0072b2", "#d55e00", "#009e73", "#e69f00", "#cc79a7", "#56b4e9", "#8c8c8c", "#000000"]
BLUE, ORANGE = COLOURS[:2]
MOST_ROWS = 48  # or columns, of a chart that labels each: about a screenful
_MOST_NUMBERED = 20  # columns of a heat map that have room for their numbers


@dataclass(frozen=True)
class Figure:
    title: str
    caption: str  # how to read it
    chart: Chart
    cut: str = ""  # what was left out to keep it legible


def label(text: str, most: int = 28) -> str:
    """Short, on one line, valid in XML, and unable to reorder the text around it."""
    text = " ".join(plain(text[: most + 1]).plain.split())
    text = text.replace("\ufffe", "\ufffd").replace("\uffff", "\ufffd")
    text = text if len(text) <= most else text[: most - 1] + "…"
    runs_leftwards = any(unicodedata.bidirectional(c) in ("R", "AL") for c in text)
    return f"\u200e{text}\u200e" if runs_leftwards else text


def phrase(words: Iterable[str], room: int = 40) -> str:
    """As many of the words as fit, and at least one."""
    shown: list[str] = []
    for word in words:
        shown.append(label(word, 20))
        if len(shown) > 1 and len(" ".join(shown)) > room:
            return " ".join(shown[:-1]) + " …"
    return " ".join(shown)


def cut(shown: int, total: int, what: str) -> str:
    return f"Shows {shown:,} of {total:,} {what}. " if shown < total else ""


def marks(
    rows: pl.DataFrame | Sequence[dict[str, Any]], mark: str | Chart, **encoding: Any
) -> Chart:
    """One mark a row. A row's `tip` is what a reader is told on pointing at it."""
    values = rows.fill_nan(None).to_dicts() if isinstance(rows, pl.DataFrame) else list(rows)
    mark = {"type": mark} if isinstance(mark, str) else mark
    if values and "tip" in values[0] and mark["type"] not in ("line", "text"):
        encoding["description"] = {"field": "tip"}
    else:
        mark = mark | {"aria": False}
    return {"data": {"values": values}, "mark": mark, "encoding": encoding}


def layered(width: int, height: int, *layers: Chart, title: str | None = None) -> Chart:
    chart = {"width": width, "height": height, "layer": list(layers)}
    return chart | ({"title": {"text": title, "fontSize": 13}} if title else {})


def number(field: str, title: str | None = None, format: str | None = None, **scale: Any) -> Chart:
    axis = {"title": title, "tickCount": 6} | ({"format": format} if format else {})
    return {"field": field, "type": "quantitative", "scale": scale, "axis": axis}


def named(field: str, names: Sequence[str], title: str | None = None, **axis: Any) -> Chart:
    """A position, from a field that indexes the names."""
    return {
        "field": field,
        "type": "ordinal",
        "scale": {"domain": list(range(len(names)))},
        "axis": {"title": title, "labelExpr": _lookup(names), "ticks": False, "domain": False}
        | axis,
    }


def coloured(
    field: str, names: Sequence[str], title: str | None = None, colours: Sequence[str] = COLOURS
) -> Chart:
    """A colour, from a field that indexes the names."""
    return {
        "field": field,
        "type": "nominal",
        "scale": {"domain": list(range(len(names))), "range": list(colours)},
        "legend": {"title": title, "labelExpr": _lookup(names), "symbolOpacity": 1},
    }


def above(colour: Chart) -> Chart:
    """With its legend over the chart, which leaves the right-hand side for numbers."""
    return colour | {"legend": colour["legend"] | {"orient": "top"}}


def _lookup(names: Sequence[str]) -> str:
    """Vega's parser takes the bare strings "if" and "constructor" for code, hence the prefix."""
    return f"slice({json.dumps(['_' + name for name in names])}[datum.value], 1)"


def index(column: str, values: Sequence[Any]) -> pl.Expr:
    """Where a column's value is among these, or null."""
    places = list(range(len(values)))
    return pl.col(column).replace_strict(list(values), places, default=None, return_dtype=pl.Int32)


def heat_map(
    cells: Iterable[tuple[int, int, float]],
    rows: Sequence[str],
    columns: Sequence[str],
    titles: tuple[str, str, str],
    format: str,
) -> Chart:
    """Cells are (row, column, value), and the titles are of those three."""
    cells = list(cells)
    are_shares = format.endswith("%")
    most = max((value for _, _, value in cells), default=0) or 1
    least = 0 if are_shares else min((value for _, _, value in cells), default=0)
    exact = ".2%" if are_shares else format
    values: list[dict[str, Any]] = [
        {"row": i, "column": j, "value": value, "text": f"{value:{format}}"}
        | {"tip": f"{rows[i]} × {columns[j]}: {value:{exact}}"}
        for i, j, value in cells
    ]
    numbered = len(columns) <= _MOST_NUMBERED
    across, down = (
        (14, 14) if not numbered else (36, 22) if max(len(columns), len(rows)) > 10 else (56, 36)
    )
    upright = 8 * max(map(len, columns)) > across
    place = {
        "x": named("column", columns, titles[1], labelAngle=-55 if upright else 0),
        "y": named("row", rows, titles[0]),
    }
    colour = {
        "field": "value",
        "type": "quantitative",
        "scale": {"range": ["#f4f8fc", "#6baed6", "#08306b"], "interpolate": "lab"}
        | {"domain": [least if least < most else 0, most]},
        "legend": {
            "title": titles[2],
            "format": exact if most < 0.1 else format,
            "gradientLength": 110,
        },
    }
    layers = [marks(values, {"type": "rect", "stroke": "white"}, color=colour, **place)]
    if numbered:
        ink = {"test": f"datum.value > {least + 0.6 * (most - least)}", "value": "white"}
        legible = [cell for cell in values if not are_shares or cell["value"] >= 0.01]
        style = {"type": "text", "fontSize": 10}
        colour = {"condition": ink, "value": INK}
        layers.append(marks(legible, style, text={"field": "text"}, color=colour, **place))
    return layered(across * len(columns), down * len(rows), *layers)


def curves(
    rows: pl.DataFrame, x: Chart, y: Chart, names: Sequence[str], legend: str | None = None
) -> list[Chart]:
    """A line for each `series`, which indexes the names."""
    across, up = x["field"], y["field"]
    values = [
        row | {"tip": f"{names[row['series']]}, {across} {row[across]:,}: {row[up]:.4g}"}
        for row in rows.select("series", across, up).drop_nulls().to_dicts()
    ]
    colour = coloured("series", names, legend) if len(names) > 1 else {"value": BLUE}
    dots = {"type": "circle", "opacity": 1, "size": 36 if len(values) < 30 * len(names) else 6}
    return [marks(values, mark, x=x, y=y, color=colour) for mark in ("line", dots)]


def layer_axis(layers: pl.Series) -> Chart:
    axis = number("layer", "layer", "d", nice=False, zero=False, padding=10)
    axis["axis"] = {"title": "layer", "format": "d", "values": layers.unique().sort().to_list()}
    return axis
