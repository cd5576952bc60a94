"""The figure of `count`."""

import numpy as np

from syntope.figures.charts import Chart, Figure, Panel, marks, omission_note
from syntope.figures.colours import BLUE
from syntope.figures.labels import label
from syntope.results import RunResults

_RANKS = 300  # points that make a smooth curve


def frequencies(run: RunResults) -> Figure:
    """Word counts against their ranks, on logarithmic axes."""
    counts = run.scan("vocabulary").select("word", "count").collect()
    ranks = np.unique(np.geomspace(1, len(counts), _RANKS).round().astype(int))
    rows = [
        {"rank": rank, "count": count, "tip": f"{label(word)}: {count:,}"}
        for rank, (word, count) in zip(ranks.tolist(), counts[ranks - 1].iter_rows(), strict=True)
    ]

    def draw(width: int) -> Chart:
        panel = Panel(width, min(width * 3 // 4, 320), right=16)
        x = panel.x("rank", "rank", "~s", type="log")
        y = panel.y("count", "count", "~s", type="log")
        return panel.chart(marks(rows, {"type": "circle", "color": BLUE, "opacity": 0.8}, x=x, y=y))

    caption = "Each word's count against its rank. Zipf's law makes this a straight line."
    note = omission_note(len(rows), len(counts), "words, evenly spaced")
    return Figure("Word frequencies", caption, draw, note)
