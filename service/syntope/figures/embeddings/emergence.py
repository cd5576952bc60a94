"""The figure of `emergence`, after Figure 2 of Trager et al. (2024)."""

import math

import polars as pl

from syntope.figures import charts
from syntope.figures.charts import Chart, Figure, Panel, index_in, omission_note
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
    conditions = trace.partition_by("condition", maintain_order=True)

    def draw(width: int) -> Chart:
        columns, room = charts.share_out(width, len(conditions), least=200)
        panel = Panel(room, 150, right=12)
        x = panel.x("step", "training step", ",d", nice=False)

        def of_measure(measure: str, title: str, format: str) -> Chart:
            y = panel.y(measure, title, format)
            panels = [
                panel.chart(
                    *charts.curves(Panel(width, 0), condition, x, y, names, "component"),
                    title=condition["condition"][0],
                )
                for condition in conditions
            ]
            return charts.in_rows(panels, columns) | {"resolve": {"scale": {"y": "shared"}}}

        shares = of_measure("share", "share of the variance", ".0%")
        return charts.in_rows([shares, of_measure("norm_ratio", "norm ratio", "~f")], 1)

    caption = "Where the pairwise component z1:z2 is near 0, the embeddings are decomposable."
    note = omission_note(len(set(kept)), len(steps), "steps")
    return Figure("Emergence in training", caption, draw, note)
