"""The figure of `criteria`, after Figure 3 of Bailly, Leblond and Gábor (2023)."""

import math
from collections.abc import Iterator

from syntope.figures import charts
from syntope.figures.charts import Chart, Figure, Panel, marks
from syntope.figures.colours import BLUE, LIGHT_BLUE, ORANGE
from syntope.results import RunResults

_NAMES = {"ci": "(CI)", "mk": "(MK)", "brown": "Brown"}  # as the paper writes them

# In pixels.
_PERCENTAGES = 54  # the margin that holds them
_ROW_HEIGHT = 40
_BAR_HEIGHT = 24
_HATCH_SPACING = 7


def accuracy(run: RunResults) -> Figure:
    """A bar for each criterion: how often it keeps a word in its class, by type and by token."""
    table = run.table("criteria").to_dicts()
    names = [_NAMES.get(row["criterion"], row["criterion"]) for row in table]
    bars = []
    dots = []
    hatched = {}  # the share of the axis, by row
    for i, (name, row) in enumerate(zip(names, table, strict=True)):
        by_type = row["accuracy"]
        by_token = row["token_accuracy"]
        certainty = row["certainty"]
        tip = f"{name}: {by_type:.1%} of types"
        if certainty is not None:
            tip += f", certainty {certainty:.3f}"
        bars.append({"row": i, "x": by_type, "series": 0, "tip": tip, "text": f"{by_type:.1%}"})
        dots.append({"row": i, "x": by_token, "series": 1, "tip": f"{by_token:.1%} of tokens"})
        if certainty is not None and certainty > 0:
            hatched[i] = min(certainty, 1) * by_type

    def draw(width: int) -> Chart:
        panel = Panel.of_rows(width, names, _ROW_HEIGHT, right=_PERCENTAGES)
        x = panel.x("x", "local accuracy", ".0%", domain=[0, 1])
        y = panel.rows("row")
        colour = panel.colours("series", ["by type", "by token"], None, [LIGHT_BLUE, ORANGE])
        strokes = [
            stroke
            for i, share in hatched.items()
            for stroke in _hatching(share * panel.width, (i + 0.5) * _ROW_HEIGHT)
        ]
        hatch = {"type": "rule", "color": BLUE}
        percentages = {"type": "text", "align": "right", "x": panel.width + _PERCENTAGES}
        return panel.chart(
            marks(bars, {"type": "bar", "size": _BAR_HEIGHT}, x=x, y=y, color=colour),
            marks(strokes, hatch, **charts.IN_PIXELS, **charts.SEGMENT_ENDS),
            marks(dots, {"type": "circle", "size": 80, "opacity": 1}, x=x, y=y, color=colour),
            marks(bars, percentages, y=y, text={"field": "text"}),
        )

    caption = (
        "How many words a criterion leaves in their class, given all the others. The hatched part "
        "is implicit disentanglement: what a likelihood gets right by following abstraction."
    )
    return Figure("Local accuracy of each criterion", caption, draw)


def _hatching(length: float, middle: float) -> Iterator[dict[str, float]]:
    """The diagonal strokes that hatch the first `length` pixels of a bar centred at `middle`.

    Vega has no patterned fill, so each stroke is a line segment. The last one closes the
    hatching.
    """
    bottom = middle + _BAR_HEIGHT / 2
    for foot in range(1 - _BAR_HEIGHT, math.ceil(length), _HATCH_SPACING):
        left = max(foot, 0)
        right = min(foot + _BAR_HEIGHT, length)
        yield {"x": left, "y": bottom - (left - foot), "x2": right, "y2": bottom - (right - foot)}
    yield {"x": length, "y": bottom, "x2": length, "y2": bottom - _BAR_HEIGHT}
