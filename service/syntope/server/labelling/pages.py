"""The list of labellings, and a labelling's pages Words, Labels, Tags and Settings."""

from contextlib import suppress

from fastapi import APIRouter
from fastapi.responses import HTMLResponse

from syntope.server.labelling import questions
from syntope.server.labelling.project import CurrentProject, Project, labellings_of
from syntope.server.responses import site_page
from syntope.server.service import CurrentService
from syntope_core.errors import InputError

router = APIRouter(include_in_schema=False)


def framed(project: Project, template: str, root: str = "../../", **values: object) -> HTMLResponse:
    """A page of a labelling, whose template extends labelling.html."""
    with project.labelling.state() as state:
        summary = questions.summary(state)
    values |= {"labelling": project.labelling, "summary": summary}
    return site_page(project.service, template, root, **values)


@router.get("/labels")
def labellings(service: CurrentService) -> HTMLResponse:
    rows = []
    for labelling in labellings_of(service):
        with labelling.state() as state:
            rows.append((labelling, questions.summary(state)))
    return site_page(service, "labellings.html", "./", rows=rows)


@router.get("/labels/{labelling}")
def words(project: CurrentProject, skipped: bool = False) -> HTMLResponse:
    with suppress(InputError, OSError):  # the next retraining says which file is missing
        project.read_earlier()
    return framed(project, "labelling_words.html", "../", asking="skipped" if skipped else "words")


@router.get("/labels/{labelling}/labels")
def labels(project: CurrentProject) -> HTMLResponse:
    return framed(project, "labelling_labels.html")


@router.get("/labels/{labelling}/tags")
def tags(project: CurrentProject) -> HTMLResponse:
    return framed(project, "labelling_tags.html")


@router.get("/labels/{labelling}/settings")
def settings(project: CurrentProject) -> HTMLResponse:
    with project.labelling.state() as state:
        files = state.earlier_files
    return framed(project, "labelling_settings.html", files=files)
