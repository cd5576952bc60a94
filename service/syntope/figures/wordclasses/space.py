"""The figure of `space`, after Figures 1 and 2 of Bailly, Leblond and Gábor (2023)."""

import polars as pl

from syntope.figures import colours
from syntope.figures.charts import Chart, Figure, Panel, index_in, omission_note
from syntope.figures.wordclasses import plane
from syntope.results import RunResults

# The name in the legend, and the colour, of each family of partitions, in the order of drawing.
_FAMILIES = {
    "all": ("every partition", colours.BLUE),
    "random": ("random partitions", colours.GREY),
    "split": ("classes split", colours.GREEN),
    "merged": ("classes merged", colours.SKY),
    "noisy": ("words moved at random", colours.ORANGE),
    "partition": ("the partition", colours.BLACK),
}
_MOST_POINTS = 1000  # of one family; more would only make the file larger


def points(run: RunResults) -> Figure:
    """A partition and its variants in the information space, coloured by how they were made."""
    table = run.table("points").drop_nulls(["x", "y"])
    families = [family for family in _FAMILIES if family in table["family"]]
    names, shades = ([_FAMILIES[family][i] for family in families] for i in range(2))
    # A large family is thinned evenly, but keeps its best point.
    stride = (pl.len() - 1) // _MOST_POINTS + 1
    is_sampled = pl.int_range(pl.len()) % stride == 0
    is_best = pl.col("abstraction") == pl.col("abstraction").max()
    is_first_best = is_best & (is_best.cum_sum() == 1)
    shown = table.filter((is_sampled | is_first_best).over("family"))
    numbered = shown.with_columns(series=index_in("family", families))
    rows = [
        plane.point(row, f"{names[row['series']]}, {row['classes']:,} classes")
        | {"series": row["series"]}
        for row in numbered.sort("series", maintain_order=True).to_dicts()
    ]
    given = [
        plane.point(row, "the partition") for row in shown.filter(family="partition").to_dicts()
    ]

    def draw(width: int) -> Chart:
        panel = Panel(width, min(width, 420))
        space = plane.Plane(panel, [*rows, plane.IDEAL])
        colour = panel.colours("series", names, None, shades)
        return panel.chart(
            space.layer([plane.IDEAL], plane.IDEAL_MARK),
            space.layer(rows, {"type": "circle", "opacity": 0.65, "size": 30}, color=colour),
            *space.names([*given, plane.IDEAL], cloud=rows),
            space.layer(given, plane.DOT | {"color": colours.BLACK}),
        )

    note = omission_note(len(shown), len(table), "partitions")
    caption = (
        f"{plane.HOW_TO_READ} Each of the {len(table):,} partitions is a point, "
        "and some may coincide."
    )
    return Figure("The information space", caption, draw, note)
