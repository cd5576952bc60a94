"""The figure of `decompose` on a pattern of two tokens: a corpus's phrases, by idiomaticity."""

import polars as pl

from syntope.figures.charts import Chart, Figure, Panel, Row, marks, omission_note
from syntope.figures.colours import BLUE, FAINT, ORANGE
from syntope.figures.embeddings.grid import at_last_layer, title_with_layer
from syntope.figures.labels import TOOLTIP, labels, widest
from syntope.results import RunResults

_MOST_IDIOMATIC, _MOST_COMPOSITIONAL = 15, 5  # phrases that are shown


def ranking(run: RunResults) -> Figure | None:
    """The two ends of the ranking, each phrase as a dot on its interval."""
    ranked = at_last_layer(run, "phrases").drop_nulls(["rank", "idiomaticity"]).sort("rank")
    table = ranked.collect().with_row_index("place")
    if table.is_empty():
        return None
    is_first = pl.col("place") < _MOST_IDIOMATIC
    shown = table.filter(is_first | (pl.col("place") >= len(table) - _MOST_COMPOSITIONAL))
    names = [" ".join(cell) for cell in shown["cell"]]
    rows: list[Row] = [
        {end: row[f"idiomaticity_{end}"] for end in ("low", "high")}
        | {"row": i, "value": row["idiomaticity"], "series": int(row["place"] >= _MOST_IDIOMATIC)}
        | {"text": f"{row['count']:,}"}
        | {"tip": f"{tip}: {row['idiomaticity']:.3g}, rank {row['rank']:,} of {len(table):,}"}
        for i, (tip, row) in enumerate(zip(labels(names, TOOLTIP), shown.to_dicts(), strict=True))
    ]

    def draw(width: int) -> Chart:
        counts = widest(row["text"] for row in rows) + 12
        panel = Panel.of_rows(width, names, 20, right=counts)
        x, y = panel.x("value", "idiomaticity", nice=False, padding=8), panel.rows("row")
        colour: Chart = {"value": ORANGE}
        if len(shown) < len(table):
            ends = ["most idiomatic", "most compositional"]
            colour = panel.colours("series", ends, None, [ORANGE, BLUE])
        intervals = [row for row in rows if row["low"] is not None]
        line = {"type": "rule", "color": FAINT, "strokeWidth": 1.5}
        number = {"type": "text", "align": "right", "x": panel.width + counts}
        return panel.chart(
            marks(intervals, line, x=x | {"field": "low"}, x2={"field": "high"}, y=y),
            marks(rows, {"type": "circle", "size": 60, "opacity": 1}, x=x, y=y, color=colour),
            marks(rows, number, y=y, text={"field": "text"}),
        )

    caption = (
        "How far each phrase's vector is from what its words predict, allowing for noise. A line "
        "is a 95% interval, and the number on the right is the phrase's count."
    )
    note = omission_note(len(shown), len(table), "ranked phrases, those at the two ends")
    return Figure(title_with_layer("Idiomatic and compositional phrases", run), caption, draw, note)
