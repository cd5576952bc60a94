"""The figure of `score`."""

from syntope.figures.charts import Chart, Figure, Panel, omission_note
from syntope.figures.labels import TOOLTIP, labels, last_parts
from syntope.figures.wordclasses import plane
from syntope.results import RunResults

_MOST_NAMED = 20  # points that can have a name beside them and stay legible


def scores(run: RunResults) -> Figure | None:
    """The most abstract of the scored partitions, as named points in the information space."""
    if {"search_trace", "points", "layers"} & set(run.tables):
        return None  # the figures of induce, space and probe show these partitions already
    table = run.table("scores").drop_nulls(["x", "y"])
    best = table.sort("abstraction", descending=True, maintain_order=True).head(_MOST_NAMED)
    names = last_parts(best["partition"].to_list())
    rows = [
        plane.point(row, f"{tip} ({row['classes']:,} classes)") | {"name": name}
        for name, tip, row in zip(names, labels(names, TOOLTIP / 2), best.to_dicts(), strict=True)
    ]

    def draw(width: int) -> Chart:
        panel = Panel(min(width, 600), max(min(width, 400), 22 * len(rows)))
        space = plane.Plane(panel, [*rows, plane.IDEAL, {"x": 0, "y": 1}])
        return panel.chart(
            *space.names([plane.IDEAL, *rows]),
            space.layer([plane.IDEAL], plane.IDEAL_MARK),
            space.layer(rows, plane.DOT),
        )

    note = omission_note(len(best), len(table), "partitions, the most abstract")
    return Figure("Partitions in the information space", plane.HOW_TO_READ, draw, note)
