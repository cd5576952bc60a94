"""The figures of `intervene`: what an edit at each layer does, beside a random one."""

import polars as pl

from syntope.figures import by_layer
from syntope.figures.by_layer import Curves, series
from syntope.figures.charts import Figure, omission_note
from syntope.figures.colours import COLOURS
from syntope.figures.labels import label
from syntope.results import RunResults


def accuracy(run: RunResults) -> Figure | None:
    """The share of trials whose likeliest output is right."""
    names = {"accuracy_before": "no edit", "control_accuracy": "random weights"}
    return by_layer.figure(
        f"Accuracy {_after_the_edit(run)}",
        "How often the right output is the likeliest, when one layer is edited. The random edit "
        "has the same size.",
        Curves(_points(run, "accuracy", names), "accuracy", "~%"),
    )


def divergence(run: RunResults) -> Figure | None:
    """How far the probabilities move."""
    points = _points(run, "kl_divergence", {"control_kl_divergence": "random weights"})
    return by_layer.figure(
        f"Divergence {_after_the_edit(run)}",
        "KL(original ‖ edited) among the outputs, when one layer is edited. The random edit has "
        "the same size.",
        Curves(points, "KL divergence (nats)", None),
    )


def conditions(run: RunResults) -> Figure | None:
    """The edit's effect on the prompts of each cell, which may cancel in the mean of them all."""
    table = run.table("conditions").with_columns(condition=pl.col("input").list.join(" · "))
    if table["log_odds_change"].count():
        column, measure = "log_odds_change", "change in log odds (nats)"
        caption = "How the log odds of the right output change"
    else:
        column, measure = "kl_divergence", "KL divergence (nats)"
        caption = "KL(original ‖ edited) among the outputs"
    peaks = table.group_by("condition", maintain_order=True).agg(pl.col(column).abs().max())
    largest = peaks.filter(pl.col(column).rank("ordinal", descending=True) <= len(COLOURS))
    shown = table.filter(pl.col("condition").is_in(largest["condition"].implode()))
    points = series(shown, column, pl.col("condition"))
    return by_layer.figure(
        f"Each condition {_after_the_edit(run)}",
        f"{caption} for each kind of prompt, when one layer is edited.",
        Curves(points, measure, None, "condition", has_zero_line=True),
        omission_note(len(largest), len(peaks), "conditions, those with the largest effects"),
    )


def _points(run: RunResults, measure: str, others: dict[str, str]) -> pl.DataFrame:
    names = {measure: run.spec["edit"], f"random_{measure}": "random direction"} | others
    table = run.table("interventions")
    return pl.concat(series(table, column, name) for column, name in names.items())


def _after_the_edit(run: RunResults) -> str:
    verb = "swapping" if run.spec["edit"] == "swap" else "removing"
    return f"after {verb} {label(run.spec['component'])}"
