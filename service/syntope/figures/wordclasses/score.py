"""The figure of `score`."""

from syntope.figures.charts import Chart, Figure, Panel, omission_note
from syntope.figures.colours import BLUE
from syntope.figures.labels import TOOLTIP, labels, last_parts
from syntope.figures.wordclasses import plane
from syntope.results import RunResults

_MOST_SHOWN = 20
_MOST_NAMED = 4  # points that have their names beside them. More are numbered, and listed in a key
_RANK = 44  # pixels for a dot and a number in the key


def scores(run: RunResults) -> Figure | None:
    """The most abstract of the scored partitions, as named points in the information space."""
    if {"search_trace", "points", "layers"} & set(run.tables):
        return None  # the figures of induce, space and probe show these partitions already
    table = run.table("scores").drop_nulls(["x", "y"])
    best = table.sort("abstraction", descending=True, maintain_order=True).head(_MOST_SHOWN)
    names = last_parts(best["partition"].to_list())
    rows = [
        plane.point(row, f"{tip} ({row['classes']:,} classes)") | {"name": name}
        for name, tip, row in zip(names, labels(names, TOOLTIP / 2), best.to_dicts(), strict=True)
    ]

    if len(rows) > _MOST_NAMED:
        rows = [row | {"name": str(i + 1), "series": i} for i, row in enumerate(rows)]

    def draw(width: int) -> Chart:
        panel = Panel(min(width, 600), min(width, 400))
        space = plane.Plane(panel, [*rows, plane.IDEAL, {"x": 0, "y": 1}])
        keyed = {}
        if len(rows) > _MOST_NAMED:
            shown = labels(names, panel.width - _RANK)
            key = [f"{rank}. {name}" for rank, name in enumerate(shown, 1)]
            keyed["color"] = panel.colours("series", key, "the most abstract first", [BLUE])
        return panel.chart(
            *space.names([plane.IDEAL, *rows]),
            space.layer([plane.IDEAL], plane.IDEAL_MARK),
            space.layer(rows, plane.DOT, **keyed),
        )

    note = omission_note(len(best), len(table), "partitions, the most abstract")
    return Figure("Partitions in the information space", plane.HOW_TO_READ, draw, note)
