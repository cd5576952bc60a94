"""The pieces of Vega-Lite that all the charts are built from. Lengths are in pixels.

Users' text is only ever a value, and never the name of a field. Things are placed and coloured
by their index.
"""

import json
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Self

import polars as pl

from syntope.figures.colours import BLUE, COLOURS
from syntope.figures.labels import TOOLTIP, label, labels, widest, width_of, wrapped

Chart = dict[str, Any]  # a Vega-Lite specification, or a part of one
Row = dict[str, Any]  # a row of a table, or what one mark is drawn from

NARROW, WIDE = 300, 740  # the widths of a figure on a phone, and on a desk or in a file
MOST_ROWS = 48  # or columns, of a chart that labels each: about a screenful
TITLE_LETTER = 12  # of an axis or a legend
HEADING_LETTER = 13  # of a panel
GAP = 20  # between panels
LABEL_GAP = 5  # between an axis and its labels

# The encodings of marks whose x and y are already in pixels, and of the far ends of line segments.
IN_PIXELS = {axis: {"field": axis, "type": "quantitative", "scale": None} for axis in ("x", "y")}
SEGMENT_ENDS = {"x2": {"field": "x2"}, "y2": {"field": "y2"}}
AT_THE_LEFT = {"titleX": 0, "titleAlign": "left"}  # of an axis, for its title


@dataclass(frozen=True)
class Figure:
    """A chart, with the words that go round it on a page or in an image."""

    title: str
    caption: str  # how to read it
    draw: Callable[[int], Chart]  # lays the chart out, with its axes and legends, within a width
    cut: str = ""  # a note of what was left out to keep it legible

    @property
    def chart(self) -> Chart:
        return self.draw(WIDE)


@dataclass(frozen=True)
class Panel:
    """A plot between margins. It makes axes and legends that fit it."""

    room: int  # the whole width
    height: int  # of the plot
    left: int = 62  # by default, for an axis of numbers with its title
    right: int = 8
    row_labels: Sequence[str] = ()

    @classmethod
    def of_rows(cls, room: int, names: Sequence[str], row_height: int, right: int = 8) -> Self:
        """A panel with a row for each name."""
        shown = labels(names, min(0.45 * room, 260))
        return cls(room, row_height * len(names), widest(shown) + LABEL_GAP, right, shown)

    @property
    def width(self) -> int:
        """That of the plot."""
        return self.room - self.left - self.right

    def x(self, field: str, title: str = "", format: str | None = None, **scale: Any) -> Chart:
        """Encode a number as a position across. `format` is d3's, and `scale` is Vega-Lite's."""
        axis = self.title_below(title) | {"tickCount": min(max(self.width // 60, 2), 8)}
        return _numeric(field, axis, format, scale)

    def y(self, field: str, title: str = "", format: str | None = None, **scale: Any) -> Chart:
        """Encode a number as a height."""
        lines = wrapped(title, self.height + 20, TITLE_LETTER)
        axis = {"title": lines or None, "tickCount": min(self.height // 40, 6), "minExtent": 40}
        return _numeric(field, axis, format, scale)

    def layers(self, layers: pl.Series) -> Chart:
        """Encode the field `layer` as a position, with a tick at each of these layers."""
        x = self.x("layer", "layer", "d", nice=False, zero=False, padding=10)
        x["axis"] = {"title": "layer", "format": "d", "values": layers.unique().sort().to_list()}
        return x

    def rows(self, field: str, **axis: Any) -> Chart:
        """Encode an index as one of the panel's rows."""
        return categories(field, self.row_labels, minExtent=self.left, **axis)

    def title_below(self, title: str) -> Chart:
        """The title of the horizontal axis, which may run on under the right margin."""
        lines = wrapped(title, self.room - self.left, TITLE_LETTER)
        is_centred = width_of(title, TITLE_LETTER) <= self.width
        return {"title": lines or None} | ({} if is_centred else AT_THE_LEFT)

    def legend(self, names: Sequence[str], title: str | None = None, symbol: int = 18) -> Chart:
        """A legend over the plot, in as many columns as fit. Its values are indices of `names`."""
        room = self.room - self.left
        shown = labels(names, room - symbol)
        # Vega measures columns in a narrower font than a browser may use.
        padding = 8 + widest(shown) // 6
        columns = max((room + 8) // (widest(shown) + symbol + 8), 1)
        spacing = {"columns": min(columns, len(names)), "columnPadding": padding}
        return {"title": title, "labelExpr": _label_expression(shown), "symbolOpacity": 1} | spacing

    def colours(
        self,
        field: str,
        names: Sequence[str],
        title: str | None = None,
        colours: Sequence[str] = COLOURS,
    ) -> Chart:
        """Encode an index into `names` as a colour with a legend."""
        scale = {"domain": list(range(len(names))), "range": list(colours)}
        legend = self.legend(names, title)
        return {"field": field, "type": "nominal", "scale": scale, "legend": legend}

    def chart(self, *layers: Chart, title: str | None = None) -> Chart:
        """The panel with these layers, each drawn over the one before."""
        chart = {"width": self.width, "height": self.height, "layer": list(layers)}
        return chart | (heading(title, self.room) if title else {})


def _numeric(field: str, axis: Chart, format: str | None, scale: Chart) -> Chart:
    axis = axis | ({"format": format} if format else {})
    return {"field": field, "type": "quantitative", "scale": scale, "axis": axis}


def categories(field: str, shown: Sequence[str], **axis: Any) -> Chart:
    """Encode an index into the labels `shown` as a position."""
    bare = {"title": None, "ticks": False, "domain": False, "labelOverlap": False}
    return {
        "field": field,
        "type": "ordinal",
        "scale": {"domain": list(range(len(shown)))},
        "axis": bare | {"labelExpr": _label_expression(shown)} | axis,
    }


def _label_expression(names: Sequence[str]) -> str:
    """A Vega expression that turns an index into its name.

    Vega's parser takes the bare strings "if" and "constructor" for code. So each name is given a
    prefix, which the expression slices off again.
    """
    return f"slice({json.dumps(['_' + name for name in names])}[datum.value], 1)"


def heading(title: str, room: int) -> Chart:
    text = label(title, room, HEADING_LETTER)
    return {"title": {"text": text, "fontSize": HEADING_LETTER, "fontWeight": 400, "offset": 8}}


def share_out(width: int, n_panels: int, least: int = 280) -> tuple[int, int]:
    """How many of some panels lie in a row if each needs `least` pixels, and the room of each."""
    most = max((width + GAP) // (least + GAP), 1)
    n_rows = -(-n_panels // most)
    columns = -(-n_panels // n_rows)
    return columns, (width + GAP) // columns - GAP


def in_rows(panels: Sequence[Chart], columns: int) -> Chart:
    """Panels in rows of `columns`. They have one legend, and each has its own axes."""
    return {"concat": list(panels), "columns": columns, "spacing": GAP, "align": "each"}


def omission_note(shown: int, total: int, what: str) -> str:
    """A sentence such as "Shows 48 of 200 classes. ", or nothing if all are shown."""
    return f"Shows {shown:,} of {total:,} {what}. " if shown < total else ""


def marks(rows: pl.DataFrame | Sequence[Row], mark: str | Chart, **encoding: Any) -> Chart:
    """A layer with one mark for each row. A row's `tip` is its tooltip."""
    values = rows.fill_nan(None).to_dicts() if isinstance(rows, pl.DataFrame) else list(rows)
    mark = {"type": mark} if isinstance(mark, str) else mark
    if values and "tip" in values[0] and mark["type"] not in ("line", "area", "text"):
        encoding["description"] = {"field": "tip"}
    else:
        mark = mark | {"aria": False}
    return {"data": {"values": values}, "mark": mark, "encoding": encoding}


def index_in(column: str, values: Sequence[Any]) -> pl.Expr:
    """The index of each of a column's values in `values`, or null where it is not among them."""
    places = list(range(len(values)))
    return pl.col(column).replace_strict(list(values), places, default=None, return_dtype=pl.Int32)


def curves(
    panel: Panel,
    rows: pl.DataFrame,
    x: Chart,
    y: Chart,
    names: Sequence[str],
    legend: str | None = None,
) -> list[Chart]:
    """Two layers, of lines and of dots, with a curve for each `series`, an index into `names`."""
    x_field = x["field"]
    y_field = y["field"]
    tips = labels(names, TOOLTIP)
    values = [
        row | {"tip": f"{tips[row['series']]}, {x_field} {row[x_field]:,}: {row[y_field]:.4g}"}
        for row in rows.select("series", x_field, y_field).drop_nulls().to_dicts()
    ]
    colour = panel.colours("series", names, legend) if len(names) > 1 else {"value": BLUE}
    is_sparse = len(values) < len(names) * panel.width / 12
    dots = {"type": "circle", "opacity": 1, "size": 36 if is_sparse else 6}
    return [marks(values, mark, x=x, y=y, color=colour) for mark in ("line", dots)]
