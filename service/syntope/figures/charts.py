"""The pieces of Vega-Lite that all the charts are built from.

Users' text is only ever a value, and never the name of a field. Things are placed and coloured
by their index, so two names that are shortened to the same label stay two things.
"""

import json
import unicodedata
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import polars as pl

from syntope.terminal import plain

Chart = dict[str, Any]  # a Vega-Lite specification, or a part of one

INK = "#1f2933"
FAINT = "#7b8794"
# Okabe and Ito's colours, which colour-blind readers can tell apart, with grey for their yellow.
COLOURS = ["#0072b2", "#d55e00", "#009e73", "#e69f00", "#cc79a7", "#56b4e9", "#8c8c8c", "#000000"]
BLUE = COLOURS[0]
ORANGE = COLOURS[1]

MOST_ROWS = 48  # or columns, of a chart that labels each: about a screenful
_MOST_NUMBERED = 20  # columns of a heat map that have room for their numbers

# The encodings of marks whose x and y are already in pixels, and of the far ends of line segments.
IN_PIXELS = {axis: {"field": axis, "type": "quantitative", "scale": None} for axis in ("x", "y")}
SEGMENT_ENDS = {"x2": {"field": "x2"}, "y2": {"field": "y2"}}


@dataclass(frozen=True)
class Figure:
    """A chart, with the words that go round it on a page or in an image."""

    title: str
    caption: str  # how to read it
    chart: Chart
    cut: str = ""  # a note of what was left out to keep it legible
    can_be_resized: bool = False  # whether the chart places nothing by pixels


def label(text: str, most: int = 28) -> str:
    """Make a user's text fit to be a label.

    The label has at most `most` characters, is on one line, is valid in XML, and cannot reorder
    the text around it.
    """
    text = " ".join(plain(text[: most + 1]).plain.split())
    text = text.replace("\ufffe", "\ufffd").replace("\uffff", "\ufffd")
    text = text if len(text) <= most else text[: most - 1] + "…"
    # Left-to-right marks keep Hebrew or Arabic from pulling its neighbours into its own order.
    runs_leftwards = any(unicodedata.bidirectional(c) in ("R", "AL") for c in text)
    return f"\u200e{text}\u200e" if runs_leftwards else text


def phrase(words: Iterable[str], room: int = 40) -> str:
    """Join as many of the words as fit in `room` characters, and at least one."""
    shown: list[str] = []
    for word in words:
        shown.append(label(word, 20))
        if len(shown) > 1 and len(" ".join(shown)) > room:
            return " ".join(shown[:-1]) + " …"
    return " ".join(shown)


def omission_note(shown: int, total: int, what: str) -> str:
    """A sentence such as "Shows 48 of 200 classes. ", or nothing if all are shown."""
    return f"Shows {shown:,} of {total:,} {what}. " if shown < total else ""


def marks(
    rows: pl.DataFrame | Sequence[dict[str, Any]], mark: str | Chart, **encoding: Any
) -> Chart:
    """A layer with one mark for each row. A row's `tip` is its tooltip."""
    values = rows.fill_nan(None).to_dicts() if isinstance(rows, pl.DataFrame) else list(rows)
    mark = {"type": mark} if isinstance(mark, str) else mark
    if values and "tip" in values[0] and mark["type"] not in ("line", "text"):
        encoding["description"] = {"field": "tip"}
    else:
        mark = mark | {"aria": False}
    return {"data": {"values": values}, "mark": mark, "encoding": encoding}


def layered(width: int, height: int, *layers: Chart, title: str | None = None) -> Chart:
    """A chart of this many pixels, with its layers drawn in order, each over the one before."""
    chart = {"width": width, "height": height, "layer": list(layers)}
    return chart | ({"title": {"text": title, "fontSize": 13}} if title else {})


def numeric_axis(
    field: str, title: str | None = None, format: str | None = None, **scale: Any
) -> Chart:
    """Encode a numeric field as a position. `format` is d3's, and `scale` is Vega-Lite's."""
    axis = {"title": title, "tickCount": 6} | ({"format": format} if format else {})
    return {"field": field, "type": "quantitative", "scale": scale, "axis": axis}


def category_axis(field: str, names: Sequence[str], title: str | None = None, **axis: Any) -> Chart:
    """Encode a field as a position labelled with a name. The field is an index into `names`."""
    return {
        "field": field,
        "type": "ordinal",
        "scale": {"domain": list(range(len(names)))},
        "axis": {
            "title": title,
            "labelExpr": _label_expression(names),
            "ticks": False,
            "domain": False,
        }
        | axis,
    }


def category_colours(
    field: str, names: Sequence[str], title: str | None = None, colours: Sequence[str] = COLOURS
) -> Chart:
    """Encode a field as a colour with a legend. The field is an index into `names`."""
    return {
        "field": field,
        "type": "nominal",
        "scale": {"domain": list(range(len(names))), "range": list(colours)},
        "legend": {"title": title, "labelExpr": _label_expression(names), "symbolOpacity": 1},
    }


def with_legend_above(colour: Chart) -> Chart:
    """Move a colour's legend over the chart, which leaves the right-hand side for numbers."""
    return colour | {"legend": colour["legend"] | {"orient": "top"}}


def _label_expression(names: Sequence[str]) -> str:
    """A Vega expression that turns an index into its name.

    Vega's parser takes the bare strings "if" and "constructor" for code. So each name is given a
    prefix, which the expression slices off again.
    """
    return f"slice({json.dumps(['_' + name for name in names])}[datum.value], 1)"


def index_in(column: str, values: Sequence[Any]) -> pl.Expr:
    """The index of each of a column's values in `values`, or null where it is not among them."""
    places = list(range(len(values)))
    return pl.col(column).replace_strict(list(values), places, default=None, return_dtype=pl.Int32)


def heat_map(
    cells: Iterable[tuple[int, int, float]],
    rows: Sequence[str],
    columns: Sequence[str],
    titles: tuple[str, str, str],
    format: str,
) -> Chart:
    """A grid of shaded cells, with their numbers written in where there is room.

    Each cell is (index of its row, index of its column, value). `titles` name the rows, the
    columns and the values. A `format` that ends in % marks the values as shares, whose scale
    starts at 0.
    """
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
    cell_width, cell_height = _cell_size(len(rows), len(columns))
    slant_labels = 8 * max(map(len, columns)) > cell_width  # a letter takes about 8 pixels
    place = {
        "x": category_axis("column", columns, titles[1], labelAngle=-55 if slant_labels else 0),
        "y": category_axis("row", rows, titles[0]),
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
        # Numbers are white on the darker cells.
        ink = {"test": f"datum.value > {least + 0.6 * (most - least)}", "value": "white"}
        legible = [cell for cell in values if not are_shares or cell["value"] >= 0.01]
        style = {"type": "text", "fontSize": 10}
        colour = {"condition": ink, "value": INK}
        layers.append(marks(legible, style, text={"field": "text"}, color=colour, **place))
    return layered(cell_width * len(columns), cell_height * len(rows), *layers)


def _cell_size(n_rows: int, n_columns: int) -> tuple[int, int]:
    """The width and the height of a heat map's cell, in pixels."""
    if n_columns > _MOST_NUMBERED:
        return 14, 14
    if max(n_rows, n_columns) > 10:
        return 36, 22
    return 56, 36


def curves(
    rows: pl.DataFrame, x: Chart, y: Chart, names: Sequence[str], legend: str | None = None
) -> list[Chart]:
    """Two layers, of lines and of dots, with a curve for each `series`, an index into `names`."""
    x_field = x["field"]
    y_field = y["field"]
    values = [
        row | {"tip": f"{names[row['series']]}, {x_field} {row[x_field]:,}: {row[y_field]:.4g}"}
        for row in rows.select("series", x_field, y_field).drop_nulls().to_dicts()
    ]
    colour = category_colours("series", names, legend) if len(names) > 1 else {"value": BLUE}
    dots = {"type": "circle", "opacity": 1, "size": 36 if len(values) < 30 * len(names) else 6}
    return [marks(values, mark, x=x, y=y, color=colour) for mark in ("line", dots)]


def layer_axis(layers: pl.Series) -> Chart:
    """Encode the field `layer` as a position, with a tick at each of these layers of a model."""
    axis = numeric_axis("layer", "layer", "d", nice=False, zero=False, padding=10)
    axis["axis"] = {"title": "layer", "format": "d", "values": layers.unique().sort().to_list()}
    return axis
