"""One figure for several runs."""

from collections.abc import Iterator, Sequence

from syntope.figures import by_layer, catalogue
from syntope.figures.by_layer import FigureByLayer
from syntope.figures.charts import COLOURS, Chart, Figure, label, omission_note
from syntope.results import RunResults
from syntope_core.errors import InputError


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
    """Each run's name, or else its model if that tells it from the others, or else its id."""
    models = [str(run.metrics.get("model", "")).rpartition("/")[2] for run in runs]
    return [
        label(run.name or (model if model and models.count(model) == 1 else run.id), 32)
        for run, model in zip(runs, models, strict=True)
    ]


def _joined(parts: list[Figure], names: list[str]) -> Figure:
    chart: Chart
    curves = [part.curves for part in parts if isinstance(part, FigureByLayer)]
    titles = list(dict.fromkeys(part.title for part in parts))
    if curves:
        chart = by_layer.chart(curves, names)
    else:
        panels = [
            {"title": {"text": name, "fontSize": 13}, "vconcat": [part.chart]}
            for name, part in zip(names, parts, strict=True)
        ]
        chart = {"hconcat": panels, "resolve": {"scale": {"color": "independent"}}}
    cuts = [f"{name}: {part.cut}" for name, part in zip(names, parts, strict=True) if part.cut]
    n_series = len({name for each in curves for name in each.points["series"]})
    cuts.append(
        omission_note(min(n_series, len(COLOURS)), n_series, "series; choose with --components")
    )
    caption = max((part.caption for part in parts), key=len)
    return Figure(" / ".join(titles), caption, chart, "".join(cuts), can_be_resized=bool(curves))
