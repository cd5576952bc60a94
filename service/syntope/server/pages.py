"""The pages: the list of runs, each run, and the SQL box."""

from itertools import islice

from fastapi import APIRouter
from fastapi.responses import HTMLResponse

from syntope.pictures import html
from syntope.server.service import Served
from syntope.store import Run
from syntope_core.errors import NotFound, explain
from syntope_core.store.schemas import SCHEMAS

router = APIRouter(include_in_schema=False)
RUNS_A_PAGE = 50


@router.get("/")
def runs(service: Served, before: str | None = None) -> HTMLResponse:
    found = list(islice(service.store.manifests(before), RUNS_A_PAGE + 1))
    older = found[RUNS_A_PAGE - 1].run if len(found) > RUNS_A_PAGE else None
    return _answer(html.page("runs.html", "./", runs=found[:RUNS_A_PAGE], older=older))


@router.get("/runs/{run}")
def show(service: Served, run: str) -> HTMLResponse:
    try:
        manifest = service.store.find(run)
    except NotFound as error:
        return _answer(html.page("missing.html", "../", message=explain(error)), 404)
    return _answer(html.of_run(Run(service.store, manifest), "../"))


@router.get("/sql")
def sql() -> HTMLResponse:
    tables = {name: schema.names for name, schema in sorted(SCHEMAS.items())}
    return _answer(html.page("sql.html", "./", tables=tables))


def _answer(page: str, status: int = 200) -> HTMLResponse:
    policy = f"{html.policy(served=True)}; frame-ancestors 'none'"
    return HTMLResponse(page, status, {"Content-Security-Policy": policy})
