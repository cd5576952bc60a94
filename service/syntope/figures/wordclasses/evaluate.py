"""The figure of `evaluate`, which `induce --gold` has too."""

import polars as pl

from syntope.figures.charts import MOST_ROWS, Figure, index_in, omission_note
from syntope.figures.heat_maps import heat_map
from syntope.figures.wordclasses.class_words import by_total_count, class_name, frequent_words
from syntope.results import RunResults


def confusion(run: RunResults) -> Figure:
    """A heat map of the share of each class's tokens that has each gold tag."""
    counts = run.table("confusion").with_columns(pl.col("class").fill_null("(no class)"))
    classes = by_total_count(counts, "class")
    tags = by_total_count(counts, "tag")
    counts = counts.with_columns(
        share=pl.col("count") / pl.col("count").sum().over("class"),
        column=index_in("tag", tags[:MOST_ROWS]),
    ).filter(pl.col("class").is_in(classes[:MOST_ROWS]))
    # Rows in the order of their commonest tags, so that agreement shows as a diagonal.
    commonest = counts.sort("count", "tag", descending=True).unique("class", keep="first")
    shown = commonest.sort("column", -pl.col("count"), "class", nulls_last=True)["class"].to_list()
    words = {}
    if "classes" in run.tables:
        words = {str(number): found for number, found in frequent_words(run).items()}
    rows = [class_name(name, words.get(name, [])) for name in shown]
    cells = counts.select(index_in("class", shown), "column", "share").drop_nulls()
    columns = tags[:MOST_ROWS]
    titles = ("class", "gold tag", "share of the row")
    return Figure(
        "Classes against gold tags",
        "How each class's tokens divide among the gold tags.",
        heat_map(cells.iter_rows(), rows, columns, titles, ".0%"),
        omission_note(len(shown), len(classes), "classes, those with the most tokens")
        + omission_note(len(columns), len(tags), "tags"),
    )
