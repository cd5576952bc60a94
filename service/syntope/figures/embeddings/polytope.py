"""The polytope of `decompose`, after Figures 1 (left) and 3 of Trager et al. (2024)."""

from itertools import combinations, product
from typing import Any

import numpy as np
import polars as pl

from syntope.figures import charts, placing
from syntope.figures.charts import Chart, Figure, Panel, marks, omission_note
from syntope.figures.colours import INK
from syntope.figures.embeddings.grid import at_last_layer, factor_values, title_with_layer
from syntope.figures.labels import TOOLTIP, labels
from syntope.figures.placing import Point
from syntope.results import RunResults
from syntope_core.arrays import Floats
from syntope_core.embeddings.cells.grid import Grid

# For one, two and three factors, how many values of each are drawn. More would make a tangle.
_MOST_VALUES = {1: (8,), 2: (3, 3), 3: (2, 2, 2)}
# Interactions are nearly orthogonal to the first-order components, so the plane of the first two
# principal axes would hide them. The view is tilted towards the third.
_VIEW = np.linalg.qr(np.array([[1, 0], [0, 1], [0.5, 0.35]]))[0]

# In pixels.
_MARGIN = 44
_HEIGHT_OF_A_VERTEX = 24  # so that even a flat polytope has room for all its names


def polytope(run: RunResults) -> Figure | None:
    """A few cells' vectors as the vertices of a polytope, without and with their interactions.

    It shows the first values of up to three factors.
    """
    grid = factor_values(run)
    varied = [name for name in grid if len(grid[name]) > 1]
    factors = _factors_to_draw(run, varied)
    if not factors:
        return None
    limits = zip(factors, _MOST_VALUES[len(factors)], strict=True)
    shape = [min(len(grid[name]), most) for name, most in limits]
    cells = np.array(list(product(*map(range, shape))))  # (vertices, factors)
    drawn = Grid(tuple(factors), tuple(grid[name] for name in factors))
    if not (vectors := _vertex_vectors(run, drawn, cells)):
        return None
    additive, whole = vectors
    centre = whole.mean(0)
    additive = additive - centre
    whole = whole - centre
    axes = np.linalg.svd(whole, full_matrices=False).Vh[:3]  # the first principal axes
    plane = axes.T @ _VIEW[: len(axes)]  # (d, 2)

    names = [
        " ".join(grid[name][i] for name, i in zip(factors, cell, strict=True)) for cell in cells
    ]
    title = "As fitted" if run.metrics.get("missing_cells") else "As embedded"
    views = {"Without interactions": additive @ plane, title: whole @ plane}
    both = np.concatenate(list(views.values()))
    size = np.ptp(both, axis=0)
    middle = both.min(0) + size / 2

    def draw(width: int) -> Chart:
        columns, room = charts.share_out(width, len(views))
        scale = (room - 2 * _MARGIN) / (size.max() or 1)  # one for both axes and both panels
        height = max(round(size[1] * scale) + 2 * _MARGIN, _HEIGHT_OF_A_VERTEX * len(cells))
        panel = Panel(room, height, 0, 0)
        colour = Panel(width, 0, 0).colours("series", factors, "differ in")
        panels = [
            panel.chart(*_layers(panel, xy, cells, names, colour), title=title)
            for title, view in views.items()
            for xy in [(view - middle) * scale + [room / 2, panel.height / 2]]
        ]
        return charts.in_rows(panels, columns)

    share_in_view = float(((whole @ plane) ** 2).sum() / ((whole**2).sum() or 1))
    caption = (
        "An edge joins cells that differ in one factor. Without interactions, the same change is "
        f"always the same step. This view holds {share_in_view:.0%} of these vectors' variance."
    )
    if run.metrics.get("missing_cells"):
        caption += " Cells are missing, so these are fitted vectors, without higher interactions."
    note = omission_note(len(factors), len(varied), "factors, averaged over the rest")
    note += omission_note(len(cells), drawn.size, "cells, the first values")
    return Figure(title_with_layer("The polytope", run), caption, draw, note)


def _factors_to_draw(run: RunResults, varied: list[str]) -> list[str]:
    """Those with the largest shares, or none if the observed cells do not determine the shape.

    A ragged grid has only some interactions, so unless its missing cells were predicted, its
    factors are those of the largest one.
    """
    shares = run.metrics["shares"]
    if "observed_cells" in run.metrics and run.spec["missing"] != "fit":
        subsets = (subset for size in (2, 3) for subset in combinations(varied, size))
        fitted = [subset for subset in subsets if shares.get(":".join(subset)) is not None]
        return list(max(fitted, key=lambda subset: shares[":".join(subset)], default=()))
    if None in shares.values():
        return []
    strongest = sorted(varied, key=lambda name: -shares.get(name, 0))[:3]
    return [name for name in varied if name in strongest]


def _vertex_vectors(run: RunResults, grid: Grid, cells: Any) -> tuple[Floats, Floats] | None:
    """For each cell, the sum of its first-order components, and the sum of all its components.

    `grid` has the factors that are drawn. `cells` has the shape (vertices, factors), and holds
    indices of values. Both results have the shape (vertices, d). There are none if a factor's own
    component was not fitted.
    """
    positions_of_component = {}
    for subset in grid.subsets()[1:]:
        positions = np.ravel_multi_index(tuple(cells[:, subset].T), grid.subgrid(subset).shape)
        positions_of_component[grid.name(subset)] = np.asarray(positions).tolist()
    stored = (
        at_last_layer(run, "components")
        .filter(pl.col("component").is_in(list(positions_of_component)))
        .filter(pl.col("position").is_in(sorted(set().union(*positions_of_component.values()))))
        .select("component", "position", "vector")
        .collect()
    )
    found = {(name, position): vector for name, position, vector in stored.iter_rows()}
    parts = {
        name: np.array([found[name, position] for position in positions])
        for name, positions in positions_of_component.items()
        if all((name, position) in found for position in positions)  # not all terms are fitted
    }
    if not set(grid.factors) <= set(parts):
        return None
    return np.sum([parts[name] for name in grid.factors], 0), np.sum(list(parts.values()), 0)


def _layers(panel: Panel, xy: Floats, cells: Any, names: list[str], colour: Chart) -> list[Chart]:
    """The edges, names and vertices of one panel. `xy` is (vertices, 2), in pixels."""
    places = xy.tolist()
    vertices = [
        {"x": x, "y": y, "tip": tip}
        for (x, y), tip in zip(places, labels(names, TOOLTIP), strict=True)
    ]
    edges = []
    for i, j in combinations(range(len(cells)), 2):
        differing_factors = np.flatnonzero(cells[i] != cells[j])
        if len(differing_factors) == 1:
            ends = {"x": xy[i, 0], "y": xy[i, 1], "x2": xy[j, 0], "y2": xy[j, 1]}
            edges.append(ends | {"series": int(differing_factors[0])})
    shown = labels(names, 0.46 * panel.width)
    points = [Point(x, y, name) for (x, y), name in zip(places, shown, strict=True)]
    rule = {"type": "rule", "strokeWidth": 1.5, "opacity": 0.8}
    dot = {"type": "circle", "size": 50, "opacity": 1, "color": INK}
    return [
        marks(edges, rule, color=colour, **charts.IN_PIXELS, **charts.SEGMENT_ENDS),
        *placing.names_beside(panel, points, placing.along(edges)),
        marks(vertices, dot, **charts.IN_PIXELS),
    ]
