"""The pages: a run and its classes, a comparison of runs, and SQL."""

from typing import Annotated, Literal

from fastapi import APIRouter, Query, Response
from fastapi.responses import HTMLResponse

from syntope.pages import class_page, html
from syntope.results import RunResults
from syntope.server import form_routes
from syntope.server.bodies import Offset
from syntope.server.labelling import on_run_pages
from syntope.server.responses import page_response, site_page
from syntope.server.service import CurrentService
from syntope_core.errors import InputError
from syntope_core.store.query import RUNS_SCHEMA
from syntope_core.store.schemas import SCHEMAS

router = APIRouter(include_in_schema=False)


@router.get("/runs/{run}")
def show(service: CurrentService, run: str, then: Literal["search"] | None = None) -> Response:
    """A run's page, which is its report with links and buttons. `then` is where it leads."""
    found = service.store.find(run)
    if then and found.status == "succeeded":
        return form_routes.on_to_search(service, found)
    page = html.run_page(
        RunResults(service.store, found),
        "../",
        is_writable=service.is_writable,
        then=then,
        can_be_searched=service.is_writable and form_routes.can_lead_to_search(found),
        **on_run_pages.offers(found, service),
    )
    return page_response(page)


@router.get("/runs/{run}/classes/{number}")
def word_class(service: CurrentService, run: str, number: int, offset: Offset = 0) -> HTMLResponse:
    results = RunResults(service.store, service.store.find(run))
    described = class_page.describe(results, number, offset)
    return site_page(service, "class.html", "../../../", run=results, page=described)


@router.get("/compare")
def compare(
    service: CurrentService, run: Annotated[list[str] | None, Query()] = None
) -> HTMLResponse:
    if len(run or []) < 2:
        raise InputError("tick two or more runs in the list, to compare them")
    chosen = [RunResults(service.store, service.store.find(reference)) for reference in run or []]
    return page_response(html.comparison_page(chosen, "./", is_writable=service.is_writable))


@router.get("/sql")
def sql(service: CurrentService) -> HTMLResponse:
    """The page for typing SQL queries, with the columns of every table."""
    tables = {name: schema.names for name, schema in sorted(SCHEMAS.items())}
    return site_page(service, "sql.html", "./", tables={"runs": RUNS_SCHEMA.names} | tables)
