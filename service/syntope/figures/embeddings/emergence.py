"""The figure of `emergence`, after Figure 2 of Trager et al. (2024)."""

import math

import polars as pl

from syntope.figures import charts
from syntope.figures.charts import (
    Chart,
    Figure,
    index_in,
    numeric_axis,
    omission_note,
)
from syntope.results import RunResults

_MOST_STEPS = 200  # that a curve is drawn through, which is about one for each pixel


def emergence(run: RunResults) -> Figure:
    """Each component's share and norm ratio during training, with a column for each condition."""
    trace = run.table("training_trace")
    steps = trace["step"].unique().sort()
    kept = [*steps.gather_every(math.ceil(len(steps) / _MOST_STEPS)), steps[-1]]
    names = trace["component"].unique(maintain_order=True).to_list()
    trace = trace.filter(pl.col("step").is_in(kept))
    trace = trace.with_columns(series=index_in("component", names))
    x = numeric_axis("step", "training step", "~s", nice=False)
    conditions = trace.partition_by("condition", maintain_order=True)

    def row_of_panels(measure: str, axis_title: str, format: str, with_headings: bool) -> Chart:
        panels = []
        for column, condition in enumerate(conditions):
            y = numeric_axis(measure, axis_title if column == 0 else None, format)
            lines = charts.curves(condition, x, y, names, "component")
            heading = condition["condition"][0] if with_headings else None
            panels.append(charts.layered(240, 170, *lines, title=heading))
        return {"hconcat": panels, "resolve": {"scale": {"y": "shared"}}, "spacing": 16}

    rows = [
        row_of_panels("share", "share of the variance", ".0%", with_headings=True),
        row_of_panels("norm_ratio", "norm ratio", ".1f", with_headings=False),
    ]
    caption = "Where the pairwise component z1:z2 is near 0, the embeddings are decomposable."
    note = omission_note(len(set(kept)), len(steps), "steps")
    return Figure("Emergence in training", caption, {"vconcat": rows, "spacing": 16}, note)
