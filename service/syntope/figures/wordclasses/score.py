"""The figure of `score`."""

from syntope.figures import charts
from syntope.figures.charts import Figure, label, omission_note
from syntope.figures.wordclasses import plane
from syntope.results import RunResults

_MOST_NAMED = 20  # points that can have a name beside them and stay legible


def scores(run: RunResults) -> Figure | None:
    """The most abstract of the scored partitions, as named points in the information space."""
    if {"search_trace", "points", "layers"} & set(run.tables):
        return None  # the figures of induce, space and probe show these partitions already
    table = run.table("scores").drop_nulls(["x", "y"])
    best = table.sort("abstraction", descending=True, maintain_order=True).head(_MOST_NAMED)
    names = [label(name.rpartition("/")[2]) for name in best["partition"]]
    rows = [
        plane.point(row, f"{name} ({row['classes']:,} classes)")
        for name, row in zip(names, best.to_dicts(), strict=True)
    ]
    # An invisible point at (0, 1) makes the axes span the whole space.
    corner = plane.layer([{"x": 0, "y": 1}], {"type": "point", "opacity": 0})
    chart = charts.layered(
        480, 400, corner, *plane.ideal_corner(), *plane.named_dots(rows, charts.BLUE)
    )
    note = omission_note(len(best), len(table), "partitions, the most abstract")
    return Figure("Partitions in the information space", plane.HOW_TO_READ, chart, note)
