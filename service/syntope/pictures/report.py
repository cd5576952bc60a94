"""The `report` command: a run as one page, or one of its figures as an image."""

from pathlib import PurePosixPath

from syntope.pictures import drawing, figures, html
from syntope.store import Run
from syntope_core.errors import Conflict, InputError, NotFound, excerpt


def content(run: Run, uri: str, figure: str | None = None) -> bytes:
    """What to write to a file of this name."""
    suffix = PurePosixPath(uri).suffix.lower()
    if suffix not in (".html", ".png", ".svg"):
        raise InputError(f"{uri}: a report's name ends in .html, .png or .svg")
    if run.status != "succeeded":
        raise Conflict(f"run {run.id} has nothing to report: its status is {run.status}")
    if suffix == ".html":
        if figure:
            raise InputError("--figure is for a .png or .svg; a .html has every figure")
        return html.of_run(run).encode()
    for _, found in figures.of(run, figure):
        return drawing.png(found) if suffix == ".png" else drawing.svg(found).encode()
    if names := [name for name, _ in figures.of(run)]:
        given = excerpt(figure or "")
        raise NotFound(f"run {run.id} has no figure {given}; it has {', '.join(names)}")
    raise NotFound(f"run {run.id} has no figure; a .html report shows its tables")
