"""Figure 3 of Bailly, Leblond and Gábor (2023): how often each criterion keeps a word's class."""

import math
from collections.abc import Iterator

from syntope.pictures import charts
from syntope.pictures.charts import Figure, coloured, marks, named, number
from syntope.store import Run

_NAMES = {"ci": "(CI)", "mk": "(MK)", "brown": "Brown"}
_WIDTH, _ROW, _BAR, _GAP = 520, 40, 24, 7  # pixels; the gap is between strokes of the hatching


def accuracy(run: Run) -> Figure:
    table = run.table("criteria").to_dicts()
    names = [_NAMES.get(row["criterion"], row["criterion"]) for row in table]
    bars, ticks = [], []
    strokes: list[dict[str, float]] = []
    for i, (name, row) in enumerate(zip(names, table, strict=True)):
        by_type, by_token, certainty = row["accuracy"], row["token_accuracy"], row["certainty"]
        tip = f"{name}: {by_type:.1%} of types"
        tip += f", certainty {certainty:.3f}" if certainty is not None else ""
        bars.append({"row": i, "x": by_type, "series": 0, "tip": tip, "text": f"{by_type:.1%}"})
        ticks.append({"row": i, "x": by_token, "series": 1, "tip": f"{by_token:.1%} of tokens"})
        if certainty is not None and certainty > 0:
            strokes += _hatching(min(certainty, 1) * by_type * _WIDTH, (i + 0.5) * _ROW)

    x, y = number("x", "local accuracy", ".0%", domain=[0, 1]), named("row", names)
    colour = coloured("series", ["by type", "by token"], None, ["#8fc1e3", charts.ORANGE])
    colour = charts.above(colour)
    pixels = {c: {"field": c, "type": "quantitative", "scale": None} for c in ("x", "y")}
    ends = {c: {"field": c} for c in ("x2", "y2")}
    figures = {"type": "text", "align": "left", "x": _WIDTH + 10}
    chart = charts.layered(
        _WIDTH,
        _ROW * len(table),
        marks(bars, {"type": "bar", "size": _BAR}, x=x, y=y, color=colour),
        marks(strokes, {"type": "rule", "color": charts.BLUE}, **pixels, **ends),
        marks(ticks, {"type": "circle", "size": 80, "opacity": 1}, x=x, y=y, color=colour),
        marks(bars, figures, y=y, text={"field": "text"}),
    )
    caption = (
        "How many words a criterion leaves in their class, given all the others. The hatched part "
        "is implicit disentanglement: what a likelihood gets right by following abstraction."
    )
    return Figure("Local accuracy of each criterion", caption, chart)


def _hatching(length: float, middle: float) -> Iterator[dict[str, float]]:
    """Diagonal strokes over the start of a bar, in pixels. Vega has no patterned fill."""
    bottom = middle + _BAR / 2
    for foot in range(1 - _BAR, math.ceil(length), _GAP):
        left, right = max(foot, 0), min(foot + _BAR, length)
        yield {"x": left, "y": bottom - (left - foot), "x2": right, "y2": bottom - (right - foot)}
    yield {"x": length, "y": bottom, "x2": length, "y2": bottom - _BAR}
