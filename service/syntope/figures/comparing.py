"""One figure for several runs."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial

from syntope.figures import by_layer, catalogue, charts
from syntope.figures.by_layer import FigureByLayer
from syntope.figures.charts import HEADING_LETTER, Chart, Figure, omission_note
from syntope.figures.colours import COLOURS
from syntope.figures.labels import TOOLTIP, labels
from syntope.results import RunResults
from syntope_core.errors import InputError

_MOST_CURVES = 24  # that can be followed in one panel


@dataclass(frozen=True, kw_only=True)
class SideBySide(Figure):
    """A figure that keeps each run's own, with the run's name, for a page to arrange."""

    parts: list[tuple[str, Figure]]


def common_figures(
    runs: Sequence[RunResults], only: str | None = None
) -> Iterator[tuple[str, Figure]]:
    """The figures that all the runs have. Curves share a chart, and the rest lie side by side."""
    if len(runs) > len(COLOURS):
        raise InputError(f"a figure can show {len(COLOURS)} runs, and these are {len(runs)}")
    for name, first in catalogue.build_figures(runs[0], only):
        others = [found for run in runs[1:] for _, found in catalogue.build_figures(run, name)]
        if len(others) == len(runs) - 1:
            yield name, _joined([first, *others], run_names(runs)) if others else first


def run_names(runs: Sequence[RunResults]) -> list[str]:
    """Each run's name, or else its model, if that tells it from the others. Or else its id."""
    models = [str(run.metrics.get("model") or "").rstrip("/").rpartition("/")[2] for run in runs]
    names = [run.name or model for run, model in zip(runs, models, strict=True)]
    return [
        name if name and names.count(name) == 1 else f"{run.name or ''} {run.id}".strip()
        for run, name in zip(runs, names, strict=True)
    ]


def _joined(parts: list[Figure], names: list[str]) -> Figure:
    title = " / ".join(dict.fromkeys(part.title for part in parts))
    caption = max((part.caption for part in parts), key=len)
    if len({part.cut for part in parts}) == 1:
        cut = parts[0].cut
    else:
        cuts = zip(labels(names, TOOLTIP), parts, strict=True)
        cut = "".join(f"{name}: {part.cut}" for name, part in cuts if part.cut)

    if isinstance(parts[0], FigureByLayer):
        curves = [part.curves for part in parts if isinstance(part, FigureByLayer)]
        n_series = len({name for each in curves for name in each.points["series"]})
        cut += omission_note(min(n_series, len(COLOURS)), n_series, "series")
        if curves[0].legend and len(parts) * n_series > _MOST_CURVES:
            curves = [each.in_panels() for each in curves]
        draw = partial(by_layer.chart, curves, names)
        return FigureByLayer(title, caption, draw, cut, curves=curves[0])

    def side_by_side(width: int) -> Chart:
        panels = [
            charts.heading(name, width) | {"vconcat": [part.draw(width)]}
            for name, part in zip(labels(names, width, HEADING_LETTER), parts, strict=True)
        ]
        own_scales = dict.fromkeys(["color", "opacity"], "independent")
        return {"hconcat": panels, "resolve": {"scale": own_scales}}

    return SideBySide(title, caption, side_by_side, cut, parts=list(zip(names, parts, strict=True)))
