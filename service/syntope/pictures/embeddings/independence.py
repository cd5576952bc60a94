"""Charts of Theorem 3 of Trager et al. (2024): which factors a softmax treats as dependent."""

import math
from collections.abc import Iterable
from typing import Any

import polars as pl

from syntope.pictures import charts
from syntope.pictures.charts import Figure, cut, index, label, marks, number
from syntope.pictures.embeddings.decompose import at_last_layer, levels, titled
from syntope.store import Run

_MOST_COMPONENTS = 32
_MOST_NUMBERED = 15  # edges


def graph(run: Run) -> Figure | None:
    """A node for each side of a statement, on a circle, and an edge for each statement."""
    statements = [s for s in at_last_layer(run, "statements").collect().to_dicts() if s["a"]]
    if not statements:
        return None
    outputs = levels(run, "output")
    sides = list(dict.fromkeys(tuple(s[side]) for s in statements for side in "ab"))
    is_output = {
        side: all(name in outputs or name.startswith("out.") for name in side) for side in sides
    }
    sides.sort(key=lambda side: (is_output[side], side))
    nodes = {}
    for i, side in enumerate(sides):
        angle = math.pi * (1 + (2 * i - sum(not o for o in is_output.values()) + 1) / len(sides))
        nodes[side] = {"x": math.cos(angle), "y": math.sin(angle), "series": int(is_output[side])}
    strongest = max(s["rms_logit"] for s in statements) or 1
    edges = []
    for s in statements:
        a, b = nodes[tuple(s["a"])], nodes[tuple(s["b"])]
        verdict = "holds" if s["holds"] else "fails"
        edges.append(
            {"x": a["x"], "y": a["y"], "x2": b["x"], "y2": b["y"], "holds": s["holds"]}
            | {"width": 1 if s["holds"] else 1 + 9 * s["rms_logit"] / strongest}
            | {"tip": f"{label(s['statement'], 80)} {verdict}: {s['rms_logit']:.3g} in the logits"}
            | {"text": f"{s['rms_logit']:.2f}"}
        )

    place = {c: number(c, domain=[-1.2, 1.2], nice=False) | {"axis": None} for c in "xy"}
    ends = {"x2": {"field": "x2"}, "y2": {"field": "y2"}}
    width = {"field": "width", "type": "quantitative", "scale": None}
    rule = {"type": "rule", "color": "#9aa5b1"}
    failing = [edge for edge in edges if not edge["holds"]]
    holding = [edge for edge in edges if edge["holds"]]
    numbers = [
        _clear_spot(edge, edges) | {"text": edge["text"]}
        for edge in (failing if len(failing) <= _MOST_NUMBERED else [])
    ]
    vertices = [node | {"tip": label(", ".join(side), 40)} for side, node in nodes.items()]
    halo = {"type": "text", "stroke": "white", "strokeWidth": 5, "strokeJoin": "round"}
    name = {"type": "text", "fontSize": 13, "dy": {"expr": "datum.y > -0.01 ? -23 : 24"}}
    colour = charts.coloured("series", ["input", "output"])
    chart = charts.layered(
        420,
        400,
        marks(holding, rule | {"strokeDash": [4, 4]}, **place, **ends),
        marks(failing, rule, strokeWidth=width, **place, **ends),
        *(marks(numbers, style, text={"field": "text"}, **place) for style in (halo, "text")),
        marks(vertices, {"type": "circle", "size": 600, "opacity": 1}, color=colour, **place),
        *(marks(vertices, s, text={"field": "tip"}, **place) for s in (halo | name, name)),
    )
    caption = (
        "A solid edge joins factors that depend on each other, given the rest. Its width is the "
        "root mean square of the logits that make them so. A dashed edge is an independence."
    )
    return Figure(titled("The dependency graph", run), caption, chart)


def _clear_spot(edge: dict[str, Any], edges: list[dict[str, Any]]) -> dict[str, float]:
    """The point near an edge's middle that is farthest from the other edges."""

    def along(line: dict[str, Any], steps: Iterable[int]) -> list[complex]:
        start, end = complex(line["x"], line["y"]), complex(line["x2"], line["y2"])
        return [start + (end - start) * step / 40 for step in steps]

    taken = [point for other in edges if other is not edge for point in along(other, range(41))]
    spot = max(
        along(edge, (20, 17, 23, 14, 26, 11, 29)),
        key=lambda point: min((abs(point - other) for other in taken), default=0),
    )
    return {"x": spot.real, "y": spot.imag}


def pairs(run: Run) -> Figure:
    table = at_last_layer(run, "pairs").drop_nulls("share").collect()
    largest = pl.col("share").rank("ordinal", descending=True) <= _MOST_COMPONENTS
    rows, columns = (
        table.group_by(side, maintain_order=True)
        .agg(pl.sum("share"))
        .filter(largest)[side]
        .to_list()
        for side in ("input", "output")
    )
    cells = table.select(index("input", rows), index("output", columns), "share").drop_nulls()
    titles = "input component", "output component", "share"
    return Figure(
        titled("Pairs of components", run),
        "Each pair's share of the logits' energy. An independence needs certain pairs to be 0.",
        charts.heat_map(
            cells.iter_rows(), list(map(label, rows)), list(map(label, columns)), titles, ".1%"
        ),
        cut(len(cells), len(table), "pairs, those of the largest components"),
    )
