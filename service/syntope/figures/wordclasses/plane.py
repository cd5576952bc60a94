"""The plane that several jobs draw partitions in: the information space.

Following Bailly, Leblond and Gábor (2023), x is the share of a corpus's structural information
that a partition keeps, and y the share of its contextual information.
"""

from collections.abc import Sequence
from typing import Any

from syntope.figures import charts
from syntope.figures.charts import Chart, marks, numeric_axis

_X_AXIS = numeric_axis("x", "structural information kept (x)", zero=False, padding=24, nice=False)
_Y_AXIS = numeric_axis("y", "contextual information kept (y)", zero=False, padding=24, nice=False)
HOW_TO_READ = "Syntax lies towards (1, 0): all of word order kept, and none of what goes with what."
DOT = {"type": "circle", "opacity": 1, "size": 70, "color": charts.BLUE}


def layer(rows: Sequence[dict[str, Any]], mark: Chart, **encoding: Any) -> Chart:
    """A layer with a mark at each row's x and y."""
    return marks(rows, mark, x=_X_AXIS, y=_Y_AXIS, **encoding)


def point(row: dict[str, Any], name: str) -> dict[str, Any]:
    """The point for a row that has an x and a y, with its name and its tooltip."""
    tip = f"{name}: x {row['x']:.4f}, y {row['y']:.4f}"
    return {"x": row["x"], "y": row["y"], "name": name, "tip": tip}


def named_dots(rows: Sequence[dict[str, Any]], colour: str) -> list[Chart]:
    """Two layers: a dot for each point, and its name beside it."""
    return [layer(rows, DOT | {"color": colour, "stroke": "white"}), point_names(rows)]


def point_names(rows: Sequence[dict[str, Any]]) -> Chart:
    """A layer that writes each point's name beside it."""
    style = {"type": "text", "align": "left", "dx": 7, "dy": 10}
    return layer(rows, style, text={"field": "name"})


def ideal_corner() -> list[Chart]:
    """Two layers that mark (1, 0), where a minimal factorisation would lie."""
    ideal = [{"x": 1, "y": 0, "tip": "A minimal factorisation would lie here"}]
    ring = {"type": "point", "shape": "diamond", "size": 220, "color": charts.INK, "strokeWidth": 1}
    name = layer(ideal, {"type": "text", "dy": -16}, text={"value": "ideal"})
    return [layer(ideal, ring), name]
