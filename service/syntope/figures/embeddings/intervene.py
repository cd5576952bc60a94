"""The figures of `intervene`: what an edit at each layer does, beside a random one."""

import polars as pl

from syntope.figures import by_layer
from syntope.figures.by_layer import Curves, series
from syntope.figures.charts import Figure, label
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


def _points(run: RunResults, measure: str, others: dict[str, str]) -> pl.DataFrame:
    names = {measure: run.spec["edit"], f"random_{measure}": "random direction"} | others
    table = run.table("interventions")
    return pl.concat(series(table, column, name) for column, name in names.items())


def _after_the_edit(run: RunResults) -> str:
    verb = "swapping" if run.spec["edit"] == "swap" else "removing"
    return f"after {verb} {label(run.spec['component'])}"
