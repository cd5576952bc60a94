"""Puts names beside points, where they cover no point and no other name. Lengths are in pixels."""

import math
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from syntope.figures import charts
from syntope.figures.charts import Chart, Panel, Row, marks
from syntope.figures.colours import PAPER, QUIET
from syntope.figures.labels import LETTER, width_of

_LINE = LETTER + 3  # the height of a name
# The costs of a place for a name, where each pixel of distance from its point costs 1.
_FORBIDDEN = 1e6  # for covering a pixel of a point or of a name
_CROWDED = 0.5  # for covering one of a line or of a cloud
_NEAR = 5  # a name that is further from its point is tied to it by a dotted line


class Point(NamedTuple):
    """A point to keep clear of. Its `name` may be empty. With no radius, its name lies on it."""

    x: float
    y: float
    name: str = ""
    radius: float = 7


def along(segments: Iterable[Row]) -> list[tuple[float, float]]:
    """A place at every pixel of some line segments, which go from x and y to x2 and y2."""
    places = []
    for segment in segments:
        start, end = (segment["x"], segment["y"]), (segment["x2"], segment["y2"])
        places += np.linspace(start, end, math.ceil(math.dist(start, end)) + 1).tolist()
    return places


def names_beside(
    panel: Panel, points: Sequence[Point], crowd: Iterable[tuple[float, float]] = ()
) -> list[Chart]:
    """Layers that write each point's name in the nearest free place within the panel.

    A name also avoids the places in `crowd`, if that does not take it far. A name for which there
    is no room at all is left to its point's tooltip.
    """
    cost = np.zeros((panel.height, panel.width))

    def cover(x: float, y: float, half_width: float, half_height: float, weight: float) -> None:
        down = slice(max(math.floor(y - half_height), 0), max(math.ceil(y + half_height), 0))
        across = slice(max(math.floor(x - half_width), 0), max(math.ceil(x + half_width), 0))
        cost[down, across] = np.maximum(cost[down, across], weight)

    for x, y in crowd:
        cover(x, y, 0.5, 0.5, _CROWDED)
    for point in points:
        if point.radius:
            cover(point.x, point.y, point.radius, point.radius, _FORBIDDEN)

    names, ties = [], []
    for point in points:
        width = math.ceil(width_of(point.name)) + 4
        if not point.name or width > panel.width:
            continue
        # The cost under the name, for each place of its top left corner.
        sums = np.pad(cost.cumsum(0).cumsum(1), ((1, 0), (1, 0)))
        under = sums[_LINE:] - sums[:-_LINE]
        under = under[:, width:] - under[:, :-width]
        ys, xs = np.ogrid[: under.shape[0], : under.shape[1]]
        near_x, near_y = np.clip(point.x, xs, xs + width), np.clip(point.y, ys, ys + _LINE)
        gap = np.hypot(near_x - point.x, near_y - point.y)
        off_centre = np.hypot(xs + width / 2 - point.x, ys + _LINE / 2 - point.y)
        total = under + gap + off_centre * (0.02 if point.radius else 20)
        top, left = map(int, np.unravel_index(total.argmin(), total.shape))
        if total[top, left] >= _FORBIDDEN:
            continue
        cover(left + width / 2, top + _LINE / 2, width / 2, _LINE / 2, _FORBIDDEN)
        names.append(_written(point, left, width) | {"y": top + _LINE / 2})
        end = float(near_x[0, left]), float(near_y[top, 0])
        if gap[top, left] > point.radius + _NEAR or _is_near_another(point, points, end):
            ties.append({"x": point.x, "y": point.y, "x2": end[0], "y2": end[1]})
            for x, y in along(ties[-1:]):
                cover(x, y, 0.5, 0.5, 3 * _CROWDED)
    return _layers(names, ties)


def _written(point: Point, left: int, width: int) -> Row:
    """A name may be narrower than its room, so it is set against the side that faces its point."""
    if left + width / 4 > point.x:
        return {"name": point.name, "x": left + 2, "align": "left"}
    if left + 3 * width / 4 < point.x:
        return {"name": point.name, "x": left + width - 2, "align": "right"}
    return {"name": point.name, "x": left + width / 2, "align": "center"}


def _is_near_another(point: Point, points: Sequence[Point], place: tuple[float, float]) -> bool:
    others = (other for other in points if other is not point and other.radius)
    return any(math.dist(place, other[:2]) < other.radius + _NEAR for other in others)


def _layers(names: list[Row], ties: list[Row]) -> list[Chart]:
    """Each name is drawn twice, first with an outline that keeps it legible over lines."""
    tie = {"type": "rule", "color": QUIET, "strokeDash": [1.5, 1.5]}
    text = {"type": "text", "align": {"expr": "datum.align"}}
    halo = text | {"color": PAPER, "stroke": PAPER, "strokeWidth": 3, "strokeJoin": "round"}
    return [
        marks(ties, tie, **charts.IN_PIXELS, **charts.SEGMENT_ENDS),
        *(marks(names, each, text={"field": "name"}, **charts.IN_PIXELS) for each in (halo, text)),
    ]
