"""The figure of `count`."""

import numpy as np
import polars as pl

from syntope.figures.charts import Chart, Figure, Panel, marks, omission_note
from syntope.figures.colours import BLUE
from syntope.figures.labels import label
from syntope.results import RunResults

_RANKS = 300  # points that make a smooth curve


def frequencies(run: RunResults) -> Figure:
    """Word counts against their ranks, on logarithmic axes."""
    vocabulary = run.scan("vocabulary").select("word", "count")
    n_words = vocabulary.select(pl.len()).collect().item()
    ranks = np.geomspace(1, n_words, _RANKS).round().astype(int).tolist()
    counts = vocabulary.with_row_index("rank", offset=1)
    shown = counts.filter(pl.col("rank").is_in(ranks)).collect(engine="streaming")
    rows = [
        {"rank": rank, "count": count, "tip": f"{label(word)}: {count:,}"}
        for rank, word, count in shown.iter_rows()
    ]

    def draw(width: int) -> Chart:
        panel = Panel(width, min(width * 3 // 4, 320), right=16)
        x = panel.x("rank", "rank", "~s", type="log")
        y = panel.y("count", "count", "~s", type="log")
        return panel.chart(marks(rows, {"type": "circle", "color": BLUE, "opacity": 0.8}, x=x, y=y))

    caption = "Each word's count against its rank. Zipf's law makes this a straight line."
    note = omission_note(len(rows), n_words, "words, evenly spaced")
    return Figure("Word frequencies", caption, draw, note)
