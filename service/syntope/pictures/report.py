"""The `report` command: a run as one page, or one of its figures as an image."""

from pathlib import PurePosixPath

from syntope.pictures import drawing, figures, html
from syntope.results import RunResults
from syntope_core.errors import Conflict, InputError, NotFound, excerpt


def render(run: RunResults, uri: str, figure: str | None = None) -> bytes:
    """The content of a report, in the format that the suffix of `uri` names."""
    suffix = PurePosixPath(uri).suffix.lower()
    if suffix not in (".html", ".png", ".svg"):
        raise InputError(f"{uri}: a report's name ends in .html, .png or .svg")
    if run.status != "succeeded":
        raise Conflict(f"run {run.id} has nothing to report: its status is {run.status}")
    if suffix == ".html":
        if figure:
            raise InputError("--figure is for a .png or .svg; a .html has every figure")
        return html.run_page(run).encode()
    first = next(figures.build_figures(run, figure), None)
    if first is not None:
        _, found = first
        return drawing.png(found) if suffix == ".png" else drawing.svg(found).encode()
    names = [name for name, _ in figures.build_figures(run)]
    if names:
        given = excerpt(figure or "")
        raise NotFound(f"run {run.id} has no figure {given}; it has {', '.join(names)}")
    raise NotFound(f"run {run.id} has no figure; a .html report shows its tables")
