"""The pages: the list of runs, each run, and the SQL box."""

from itertools import islice

from fastapi import APIRouter
from fastapi.responses import HTMLResponse

from syntope.pictures import html
from syntope.results import RunResults
from syntope.server.service import CurrentService
from syntope_core.errors import NotFound, explain
from syntope_core.store.schemas import SCHEMAS

router = APIRouter(include_in_schema=False)
RUNS_A_PAGE = 50


@router.get("/")
def runs(service: CurrentService, before: str | None = None) -> HTMLResponse:
    """A page of the list of runs, newest first, starting after the run `before`."""
    found = list(islice(service.store.manifests(before), RUNS_A_PAGE + 1))
    older = found[RUNS_A_PAGE - 1].run if len(found) > RUNS_A_PAGE else None
    return _page_response(
        html.render_page("runs.html", "./", runs=found[:RUNS_A_PAGE], older=older)
    )


@router.get("/runs/{run}")
def show(service: CurrentService, run: str) -> HTMLResponse:
    """A run's page, which is its report with links back to the server."""
    try:
        manifest = service.store.find(run)
    except NotFound as error:
        return _page_response(html.render_page("missing.html", "../", message=explain(error)), 404)
    return _page_response(html.run_page(RunResults(service.store, manifest), "../"))


@router.get("/sql")
def sql() -> HTMLResponse:
    """The page for typing SQL queries, with the columns of every table."""
    tables = {name: schema.names for name, schema in sorted(SCHEMAS.items())}
    return _page_response(html.render_page("sql.html", "./", tables=tables))


def _page_response(page: str, status: int = 200) -> HTMLResponse:
    """Send a page with its security policy. Only a header can forbid framing the page."""
    policy = f"{html.security_policy(served=True)}; frame-ancestors 'none'"
    return HTMLResponse(page, status, {"Content-Security-Policy": policy})
