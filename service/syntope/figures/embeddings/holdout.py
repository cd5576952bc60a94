"""The figures of `decompose --holdout`: how well a fit predicts the cells that it never saw."""

import polars as pl

from syntope.figures import by_layer
from syntope.figures.by_layer import Curves, series
from syntope.figures.charts import Figure
from syntope.figures.embeddings.decompose import beside_control, control_name
from syntope.results import RunResults


def accuracy(run: RunResults) -> Figure | None:
    caption = "How often the real cell that is nearest to a held-out cell's prediction is its own."
    points = beside_control(run, run.table("additivity"), "holdout_top1")
    curves = Curves(points, "held-out accuracy", "~%")
    return by_layer.figure("Held-out accuracy by layer", caption, curves)


def r2(run: RunResults) -> Figure | None:
    caption = "The share of the held-out cells' variance that a fit to the other cells predicts."
    table = run.table("additivity")
    ceiling = series(table, "holdout_ceiling", "model's ceiling")
    points = beside_control(run, table, "holdout_r2")
    if (ceiling["value"] < 1).any():
        caption += " The ceiling is the most that the noise among replicates allows."
        points = pl.concat([points, ceiling])
    return by_layer.figure("Held-out R² by layer", caption, Curves(points, "held-out R²", "~%"))


def accuracy_difference(run: RunResults) -> Figure | None:
    return _difference(run, "holdout_top1_difference", "accuracy")


def r2_difference(run: RunResults) -> Figure | None:
    return _difference(run, "holdout_r2_difference", "R²")


def _difference(run: RunResults, column: str, measure: str) -> Figure | None:
    points = series(run.table("additivity"), column, f"model − {control_name(run)}")
    return by_layer.figure(
        f"Held-out {measure} above the control",
        f"The model's held-out {measure} less the control's, on the same held-out items. Where the "
        "interval is above 0, the model does better.",
        Curves(points, f"difference in {measure}", "~%", has_zero_line=True),
    )
