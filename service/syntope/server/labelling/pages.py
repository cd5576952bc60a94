"""The list of labellings, and a labelling's pages Words, Labels and Tags."""

from fastapi import APIRouter
from fastapi.responses import HTMLResponse

from syntope.pages import html
from syntope.server.labelling import beginning, questions
from syntope.server.labelling.project import CurrentProject, Project
from syntope.server.responses import page_response
from syntope.server.service import CurrentService

router = APIRouter(include_in_schema=False)


def framed(project: Project, template: str, root: str = "../../", **values: object) -> HTMLResponse:
    """A page of a labelling, whose template extends labelling.html."""
    with project.labelling.state() as state:
        summary = questions.summary(state)
    frame = {"labelling": project.labelling, "summary": summary}
    is_writable = project.service.is_writable
    return page_response(
        html.render_page(template, root, is_writable=is_writable, **frame | values)
    )


@router.get("/labels")
def labellings(service: CurrentService) -> HTMLResponse:
    rows = []
    for labelling in beginning.labellings_of(service):
        with labelling.state() as state:
            rows.append((labelling, questions.summary(state)))
    page = html.render_page("labellings.html", "./", is_writable=service.is_writable, rows=rows)
    return page_response(page)


@router.get("/labels/{labelling}")
def words(project: CurrentProject, skipped: bool = False) -> HTMLResponse:
    return framed(project, "labelling_words.html", "../", asking="skipped" if skipped else "words")


@router.get("/labels/{labelling}/labels")
def labels(project: CurrentProject) -> HTMLResponse:
    return framed(project, "labelling_labels.html")


@router.get("/labels/{labelling}/tags")
def tags(project: CurrentProject) -> HTMLResponse:
    return framed(project, "labelling_tags.html")
