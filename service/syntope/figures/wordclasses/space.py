"""The figure of `space`, after Figures 1 and 2 of Bailly, Leblond and Gábor (2023)."""

import polars as pl

from syntope.figures import charts
from syntope.figures.charts import Figure, category_colours, marks, omission_note
from syntope.figures.wordclasses import plane
from syntope.results import RunResults

# The name in the legend, and the colour, of each family of partitions, in the order of drawing.
_FAMILY_NAMES = {
    "all": "every partition",
    "random": "random partitions",
    "split": "classes split",
    "merged": "classes merged",
    "noisy": "words moved at random",
    "partition": "the partition",
}
_FAMILY_COLOURS = {
    "all": "#0072b2",
    "random": "#8c8c8c",
    "split": "#009e73",
    "merged": "#56b4e9",
    "noisy": "#d55e00",
    "partition": "#000000",
}
_MOST_POINTS = 1000  # of one family; more would only make the file larger


def points(run: RunResults) -> Figure:
    """A partition and its variants in the information space, coloured by how they were made."""
    table = run.table("points").drop_nulls(["x", "y"])
    families = [family for family in _FAMILY_NAMES if family in table["family"]]
    # A large family is thinned evenly, but keeps its best point.
    stride = (pl.len() - 1) // _MOST_POINTS + 1
    is_sampled = pl.int_range(pl.len()) % stride == 0
    is_best = pl.col("abstraction") == pl.col("abstraction").max()
    is_first_best = is_best & (is_best.cum_sum() == 1)
    shown = table.filter((is_sampled | is_first_best).over("family"))
    rows = [
        plane.point(row, f"{_FAMILY_NAMES[row['family']]}, {row['classes']:,} classes")
        | {"series": families.index(row["family"])}
        for row in shown.iter_rows(named=True)
    ]
    rows.sort(key=lambda row: row["series"])
    colours = [_FAMILY_COLOURS[family] for family in families]
    colour = category_colours(
        "series", [_FAMILY_NAMES[family] for family in families], None, colours
    )
    cloud = marks(
        rows,
        {"type": "circle", "opacity": 0.65, "size": 30},
        x=plane.X_AXIS,
        y=plane.Y_AXIS,
        color=colour,
    )
    given = [
        plane.point(row, "the partition") for row in shown.filter(family="partition").to_dicts()
    ]
    chart = charts.layered(
        560, 420, *plane.ideal_corner(), cloud, *plane.named_dots(given, charts.INK)
    )
    note = omission_note(len(shown), len(table), "partitions")
    caption = (
        f"{plane.HOW_TO_READ} Each of the {len(table):,} partitions is a point, "
        "and some may coincide."
    )
    return Figure("The information space", caption, chart, note)
