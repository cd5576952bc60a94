"""Figure 1, left, and Figure 3 of Trager et al. (2024): a grid's vectors as a polytope."""

from itertools import combinations, count, product
from typing import Any

import numpy as np
import polars as pl

from syntope.pictures import charts
from syntope.pictures.charts import Chart, Figure, cut, label, marks
from syntope.pictures.embeddings.decompose import at_last_layer, levels, titled
from syntope.store import Run
from syntope_core.arrays import Floats

_VALUES = {1: (8,), 2: (3, 3), 3: (2, 2, 2)}  # more vertices than these make a tangle
# Interactions are nearly orthogonal to the first-order components, so the plane of the first two
# principal axes would hide them. The view is tilted towards the third.
_VIEW = np.linalg.qr(np.array([[1, 0], [0, 1], [0.5, 0.35]]))[0]
_WIDTH, _MARGIN = 400, 40  # pixels
_LETTER, _LINE = 7, 14  # the pixels that a name takes


def polytope(run: Run) -> Figure | None:
    grid = levels(run)
    varied = [name for name in grid if len(grid[name]) > 1]
    if None in run.metrics["shares"].values():
        return None  # the observed cells do not determine its shape
    strongest = sorted(varied, key=lambda name: -run.metrics["shares"].get(name, 0))[:3]
    factors = [name for name in varied if name in strongest]
    if not factors:
        return None
    limits = zip(factors, _VALUES[len(factors)], strict=True)
    shape = [min(len(grid[name]), most) for name, most in limits]
    cells = np.array(list(product(*map(range, shape))))  # (vertices, factors)
    additive, whole = _vectors(run, {name: len(grid[name]) for name in factors}, cells)
    additive, whole = additive - whole.mean(0), whole - whole.mean(0)
    axes = np.linalg.svd(whole, full_matrices=False)[2][:3]
    plane = axes.T @ _VIEW[: len(axes)]  # (d, 2)

    names = [
        " ".join(label(grid[name][i], 16) for name, i in zip(factors, cell, strict=True))
        for cell in cells
    ]
    title = "As fitted" if run.metrics.get("missing_cells") else "As embedded"
    views = {"Without interactions": additive @ plane, title: whole @ plane}
    both = np.concatenate(list(views.values()))
    low, size = both.min(0), np.ptp(both, axis=0)
    scale = (_WIDTH - 2 * _MARGIN) / (size.max() or 1)  # one for both axes and both panels
    height = round(size[1] * scale) + 2 * _MARGIN
    panels = [
        charts.layered(
            _WIDTH,
            height,
            *_drawn((xy - low) * scale + _MARGIN, cells, names, factors),
            title=title,
        )
        for title, xy in views.items()
    ]
    seen = float(((whole @ plane) ** 2).sum() / ((whole**2).sum() or 1))
    caption = (
        "An edge joins cells that differ in one factor. Without interactions, the same change is "
        f"always the same step. This view holds {seen:.0%} of these vectors' variance."
    )
    if run.metrics.get("missing_cells"):
        caption += " Cells are missing, so these are fitted vectors, without higher interactions."
    note = cut(len(factors), len(varied), "factors, averaged over the rest") + cut(
        len(cells), int(np.prod([len(grid[name]) for name in factors])), "cells, the first values"
    )
    return Figure(titled("The polytope", run), caption, {"hconcat": panels}, note)


def _vectors(run: Run, sizes: dict[str, int], cells: Any) -> tuple[Floats, Floats]:
    """For each cell, the sum of its first-order components, and that of all its components."""
    factors, wanted = list(sizes), {}
    for order in range(1, len(factors) + 1):
        for subset in combinations(range(len(factors)), order):
            shape = [sizes[factors[i]] for i in subset]
            positions = np.ravel_multi_index(tuple(cells[:, subset].T), shape)
            wanted[":".join(factors[i] for i in subset)] = np.asarray(positions).tolist()
    stored = (
        at_last_layer(run, "components")
        .filter(pl.col("component").is_in(list(wanted)))
        .filter(pl.col("position").is_in(sorted(set().union(*wanted.values()))))
        .select("component", "position", "vector")
        .collect()
    )
    found = {(name, position): vector for name, position, vector in stored.iter_rows()}
    parts = {
        name: np.array([found[name, position] for position in positions])
        for name, positions in wanted.items()
        if (name, 0) in found  # not above --max-order
    }
    return np.sum([parts[name] for name in factors], 0), np.sum(list(parts.values()), 0)


def _drawn(xy: Floats, cells: Any, names: list[str], factors: list[str]) -> list[Chart]:
    vertices = [
        {"x": x, "y": y, "tip": name} for (x, y), name in zip(xy.tolist(), names, strict=True)
    ]
    edges = [
        {"x": xy[i, 0], "y": xy[i, 1], "x2": xy[j, 0], "y2": xy[j, 1], "series": int(differ[0])}
        for i, j in combinations(range(len(cells)), 2)
        if len(differ := np.flatnonzero(cells[i] != cells[j])) == 1
    ]
    place = {c: {"field": c, "type": "quantitative", "scale": None} for c in "xy"}
    colour = charts.coloured("series", list(map(label, factors)), "differ in")
    ends = {c: {"field": c} for c in ("x2", "y2")}
    text, placed = {"type": "text", "fontSize": 12}, _placed(xy, names)
    halo = text | {"stroke": "white", "strokeWidth": 4, "strokeJoin": "round"}
    rule = {"type": "rule", "strokeWidth": 1.5, "opacity": 0.8}
    return [
        marks(edges, rule, color=colour, **place, **ends),
        *(marks(placed, style, text={"field": "name"}, **place) for style in (halo, text)),
        marks(vertices, {"type": "circle", "size": 50, "opacity": 1, "color": charts.INK}, **place),
    ]


def _placed(xy: Floats, names: list[str]) -> list[dict[str, Any]]:
    """Each name on the outer side of its vertex, or as near as the names before it allow."""
    placed: list[dict[str, Any]] = []
    for (x, y), name in zip(xy.tolist(), names, strict=True):
        beside = [
            other["y"]
            for other in placed
            if abs(other["x"] - x) < _LETTER * (len(name) + len(other["name"])) / 2
        ]
        step = _LINE if y > xy[:, 1].mean() else -_LINE
        heights = (y + side * n * step for n in count(1) for side in (1, -1))
        free = next(h for h in heights if all(abs(h - other) >= _LINE - 1 for other in beside))
        placed.append({"x": x, "y": free, "name": name})
    return placed
