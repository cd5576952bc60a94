"""The plane that several jobs draw partitions in: the information space.

Following Bailly, Leblond and Gábor (2023), x is the share of a corpus's structural information
that a partition keeps, and y the share of its contextual information.
"""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any

from syntope.figures import placing
from syntope.figures.charts import Chart, Panel, Row, marks
from syntope.figures.colours import BLUE, INK, PALE, PAPER
from syntope.figures.labels import label, labels
from syntope.figures.placing import Point

HOW_TO_READ = "Syntax lies towards (1, 0): all of word order kept, and none of what goes with what."
DOT = {"type": "circle", "opacity": 1, "size": 70, "color": BLUE, "stroke": PAPER}
PATH = {"type": "line", "color": PALE, "strokeWidth": 1.5}
IDEAL = {"x": 1, "y": 0, "name": "ideal", "tip": "A minimal factorisation would lie here"}
IDEAL_MARK = {"type": "point", "shape": "diamond", "size": 160, "color": INK, "strokeWidth": 1}

_PADDING = 22  # pixels between the outermost points and the axes
_LEAST_SPAN = 1e-3  # of an axis, so that its numbers stay short


class Plane:
    """A panel whose axes span some points, each a row with an x and a y."""

    def __init__(self, panel: Panel, points: Sequence[Row]) -> None:
        self.panel = panel
        self._x = _domain([point["x"] for point in points], panel.width)
        self._y = _domain([point["y"] for point in points], panel.height)

    def layer(self, rows: Sequence[Row], mark: Chart, **encoding: Any) -> Chart:
        """A layer with a mark at each row's x and y."""
        exact: Chart = {"nice": False, "zero": False}
        x = self.panel.x("x", "structural information kept (x)", domain=self._x, **exact)
        y = self.panel.y("y", "contextual information kept (y)", domain=self._y, **exact)
        return marks(rows, mark, x=x, y=y, **encoding)

    def names(
        self, rows: Sequence[Row], cloud: Sequence[Row] = (), path: Sequence[Row] = ()
    ) -> list[Chart]:
        """Layers with each row's name beside it, and if possible off a `cloud` and a `path`."""
        names = labels([row["name"] for row in rows], 0.6 * self.panel.width)
        points = [Point(*self._pixel(row), name) for row, name in zip(rows, names, strict=True)]
        steps = pairwise(map(self._pixel, path))
        crowd = placing.along({"x": x, "y": y, "x2": x2, "y2": y2} for (x, y), (x2, y2) in steps)
        for x, y in map(self._pixel, cloud):
            crowd += [(x + across, y + down) for across in (-2, 2) for down in (-2, 2)]
        return placing.names_beside(self.panel, points, crowd)

    def _pixel(self, row: Row) -> tuple[float, float]:
        (left, right), (bottom, top) = self._x, self._y
        return (
            (row["x"] - left) / (right - left) * self.panel.width,
            (top - row["y"]) / (top - bottom) * self.panel.height,
        )


def point(row: Row, name: str) -> Row:
    """The point for a row that has an x and a y, with its name and its tooltip."""
    tip = f"{label(name)}: x {row['x']:.4f}, y {row['y']:.4f}"
    return {"x": row["x"], "y": row["y"], "name": name, "tip": tip}


def _domain(values: list[float], pixels: int) -> list[float]:
    low, high = min(values, default=0), max(values, default=1)
    half = max(high - low, _LEAST_SPAN) / 2 * pixels / (pixels - 2 * _PADDING)
    return [(low + high) / 2 - half, (low + high) / 2 + half]
