"""The `report` command: some runs as one page, or one of their figures as an image."""

import json
from collections.abc import Sequence
from pathlib import PurePosixPath

from syntope.figures import comparing, drawing
from syntope.figures.drawing import Size
from syntope.figures.embeddings.selection import ChosenComponents
from syntope.pages import html
from syntope.results import RunResults
from syntope_core.errors import Conflict, InputError, NotFound, excerpt

_SUFFIXES = (".html", ".png", ".svg", ".pdf", ".json")
_FIGURES_OF_COMPONENTS = ("layers", "control", "shares", "graph", "dependence", "pairs")


def render(
    runs: Sequence[RunResults],
    uri: str,
    figure: str | None,
    components: Sequence[str],
    size: str | None,
    caption: bool,
) -> bytes:
    """The content of a report, in the format that the suffix of `uri` names."""
    suffix = PurePosixPath(uri).suffix.lower()
    if suffix not in _SUFFIXES:
        raise InputError(f"{uri}: a report's name ends in .html, .png or .svg, or .pdf or .json")
    if not runs:
        raise InputError("a report needs a run")
    for run in runs:
        if run.status != "succeeded":
            raise Conflict(f"run {run.id} has nothing to report: its status is {run.status}")
    if components:
        runs = [ChosenComponents(run, components) for run in runs]
    if suffix == ".html":
        if figure:
            raise InputError("--figure is for a single figure; a .html has every figure")
        if size or not caption:
            raise InputError("--size and --no-caption are for a single figure, and not a .html")
        return (html.run_page(runs[0]) if len(runs) == 1 else html.comparison_page(runs)).encode()

    if components and figure not in (None, *_FIGURES_OF_COMPONENTS):
        raise InputError(f"--components is for the figures {', '.join(_FIGURES_OF_COMPONENTS)}")
    found = comparing.common_figures(runs, figure)
    first = next(
        (each for each in found if not components or each[0] in _FIGURES_OF_COMPONENTS), None
    )
    if first is None:
        raise _no_figure(runs, figure)
    sheet = drawing.Sheet(first[1], Size.parse(size) if size else None, caption)
    if suffix == ".json":
        return json.dumps(sheet.spec(), indent=2, ensure_ascii=False).encode()
    if suffix == ".svg":
        return sheet.svg().encode()
    return sheet.png() if suffix == ".png" else sheet.pdf()


def _no_figure(runs: Sequence[RunResults], figure: str | None) -> NotFound:
    names = [name for name, _ in comparing.common_figures(runs)]
    given = excerpt(figure or "")
    if len(runs) > 1:
        shared = f"they all have {', '.join(names)}" if names else "a .html shows their metrics"
        return NotFound(
            f"these runs have no figure{f' {given}' if figure else ''} in common; {shared}"
        )
    if names:
        return NotFound(f"run {runs[0].id} has no figure {given}; it has {', '.join(names)}")
    return NotFound(f"run {runs[0].id} has no figure; a .html report shows its tables")
