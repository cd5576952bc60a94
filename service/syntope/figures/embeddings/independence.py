"""The figures of `independence`: which factors a softmax treats as dependent.

They show Theorem 3 of Trager et al. (2024).
"""

import math
from collections.abc import Iterable

import polars as pl

from syntope.figures import by_layer, charts, placing
from syntope.figures.by_layer import Curves, series
from syntope.figures.charts import Chart, Figure, Panel, Row, index_in, marks, omission_note
from syntope.figures.colours import COLOURS, FAINT
from syntope.figures.embeddings.grid import at_last_layer, factor_values, title_with_layer
from syntope.figures.heat_maps import heat_map
from syntope.figures.labels import TOOLTIP, labels, widest
from syntope.figures.placing import Point
from syntope.results import RunResults

_MOST_COMPONENTS = 32  # on each side of the heat map: all those of five factors
_MOST_NUMBERED_EDGES = 15  # all those between six factors; more numbers would overlap
_NODE_RADIUS = 11  # pixels

_Side = tuple[str, ...]  # the factors A, or the factors B, of a statement A ⫫ B


def graph(run: RunResults) -> Figure | None:
    """The dependency graph: a node for each side of a statement, and an edge for each statement."""
    rows = at_last_layer(run, "statements").collect().to_dicts()
    statements = [row for row in rows if row["a"]]  # Proposition 6 has no sides
    if not statements:
        return None
    outputs = list(factor_values(run, "output"))
    strongest = max(statement["rms_logit"] for statement in statements) or 1
    tips = labels([statement["statement"] for statement in statements], TOOLTIP)

    def draw(width: int) -> Chart:
        room = min(width, 560)
        panel = Panel(room, min(room + 40, 440), left=0, right=0)
        nodes = _nodes_in_a_ring(statements, outputs, panel)
        edges = [
            _edge(statement, tip, nodes, strongest)
            for statement, tip in zip(statements, tips, strict=True)
        ]
        failing = [edge for edge in edges if not edge["holds"]]
        holding = [edge for edge in edges if edge["holds"]]
        numbered = [edge for edge in edges if not edge["holds"] or edge["text"].endswith("?")]
        numbered = numbered if len(numbered) <= _MOST_NUMBERED_EDGES else []
        names = labels([node["name"] for node in nodes.values()], 0.4 * room)
        points = [
            Point(node["x"], node["y"], name, _NODE_RADIUS + 2)
            for node, name in zip(nodes.values(), names, strict=True)
        ]
        points += [Point(*_clear_spot(edge, edges), edge["text"], radius=0) for edge in numbered]
        ends = charts.IN_PIXELS | charts.SEGMENT_ENDS
        rule = {"type": "rule", "color": FAINT, "opacity": 0.7}
        thickness = {"field": "width", "type": "quantitative", "scale": None}
        circle = {"type": "circle", "size": (2 * _NODE_RADIUS) ** 2, "opacity": 1}
        colour = panel.colours("series", ["input", "output"])
        return panel.chart(
            marks(holding, rule | {"strokeDash": [4, 4]}, **ends),
            marks(failing, rule, strokeWidth=thickness, **ends),
            *placing.names_beside(panel, points, placing.along(edges)),
            marks(list(nodes.values()), circle, color=colour, **charts.IN_PIXELS),
        )

    caption = (
        "A solid edge joins factors that depend on each other, given the rest. Its width is the "
        "root mean square of the logits that make them so. A dashed edge is an independence"
    )
    is_any_undecided = any(_verdict(statement) == "undecided" for statement in statements)
    caption += ", or with a question mark is undecided." if is_any_undecided else "."
    return Figure(title_with_layer("The dependency graph", run), caption, draw)


def dependence_by_layer(run: RunResults) -> Figure | None:
    """A curve for each of the statements that fail by most, if there are several layers."""
    table = run.scan("statements").collect()
    if table["layer"].n_unique() < 2:
        return None
    peaks = (
        table.group_by("statement").agg(pl.max("rms_logit")).sort(-pl.col("rms_logit"), "statement")
    )
    room = len(COLOURS) // (2 if table["control_rms_logit"].count() else 1)
    shown = peaks.head(room).select("statement").join(table, "statement", maintain_order="left")
    name = pl.col("statement").str.replace(" ⫫ ", " – ")  # few fonts have that sign
    points = [
        series(shown, "rms_logit", name),
        series(shown, "control_rms_logit", name + ", random weights"),
    ]
    return by_layer.figure(
        "Dependence by layer",
        "The root mean square of the logits that make two factors depend on each other. Before "
        "the last layer, they are those of a logit lens.",
        Curves(pl.concat(points), "rms logit (nats)", None, "dependence"),
        omission_note(min(room, len(peaks)), len(peaks), "statements, those that fail by most"),
    )


def _nodes_in_a_ring(
    statements: list[Row], output_factors: list[str], panel: Panel
) -> dict[_Side, Row]:
    """Space the statements' sides evenly in a ring, with the inputs on the left."""

    def is_output(side: _Side) -> bool:
        return all(name in output_factors or name.startswith("out.") for name in side)

    distinct = {tuple(statement[key]) for statement in statements for key in ("a", "b")}
    sides = sorted(distinct, key=lambda side: (is_output(side), side))
    n_inputs = sum(not is_output(side) for side in sides)
    names = [", ".join(side) for side in sides]
    # The outermost names need room beside the ring.
    half_width = panel.width / 2 - max(widest(labels(names, 0.4 * panel.width)) * 0.7, 40)
    half_height = panel.height / 2 - 36
    nodes = {}
    for i, (side, tip) in enumerate(zip(sides, labels(names, TOOLTIP), strict=True)):
        angle = math.pi * (1 + (2 * i - n_inputs + 1) / len(sides))
        nodes[side] = {
            "x": panel.width / 2 + half_width * math.cos(angle),
            "y": panel.height / 2 - half_height * math.sin(angle),
            "series": int(is_output(side)),
            "name": names[i],
            "tip": tip,
        }
    return nodes


def _verdict(statement: Row) -> str:
    """A run of 0.1.0 has only `holds`, and one on a model with no softmax has neither."""
    by_truth = {True: "holds", False: "fails", None: "undecided"}
    return str(statement["verdict"] or by_truth[statement["holds"]])


def _edge(statement: Row, name: str, nodes: dict[_Side, Row], strongest: float) -> Row:
    """A statement's edge, from 1 to 10 pixels wide by how badly the statement fails."""
    start, end = nodes[tuple(statement["a"])], nodes[tuple(statement["b"])]
    verdict, strength = _verdict(statement), statement["rms_logit"]
    said = "is undecided" if verdict == "undecided" else verdict
    return {
        "x": start["x"],
        "y": start["y"],
        "x2": end["x"],
        "y2": end["y"],
        "holds": verdict != "fails",
        "width": 1 + 9 * strength / strongest,
        "tip": f"{name} {said}: {strength:.3g} in the logits",
        "text": f"{strength:.2f}" + ("?" if verdict == "undecided" else ""),
    }


def _clear_spot(edge: Row, edges: list[Row]) -> tuple[float, float]:
    """Where to write an edge's number: the point near its middle farthest from the other edges."""

    def along(line: Row, steps: Iterable[int]) -> list[complex]:
        """Points on a line, each so many fortieths of the way along, as complex numbers."""
        start = complex(line["x"], line["y"])
        end = complex(line["x2"], line["y2"])
        return [start + (end - start) * step / 40 for step in steps]

    taken = [point for other in edges if other is not edge for point in along(other, range(41))]
    spot = max(
        along(edge, (20, 17, 23, 14, 26, 11, 29)),
        key=lambda point: min((abs(point - other) for other in taken), default=0),
    )
    return spot.real, spot.imag


def pairs(run: RunResults) -> Figure | None:
    """A heat map of the share of the logits' energy in each input and output component's pair."""
    table = at_last_layer(run, "pairs").drop_nulls("share").collect()
    if table.is_empty():
        return None

    def largest_components(side: str) -> list[str]:
        totals = table.group_by(side, maintain_order=True).agg(pl.sum("share"))
        is_large = pl.col("share").rank("ordinal", descending=True) <= _MOST_COMPONENTS
        return totals.filter(is_large)[side].to_list()

    rows = largest_components("input")
    columns = largest_components("output")
    cells = table.select(index_in("input", rows), index_in("output", columns), "share").drop_nulls()
    titles = "input component", "output component", "share"
    return Figure(
        title_with_layer("Pairs of components", run),
        "Each pair's share of the logits' energy. An independence needs certain pairs to be 0.",
        heat_map(cells.iter_rows(), rows, columns, titles, ".1%"),
        omission_note(len(cells), len(table), "pairs, those of the largest components"),
    )
