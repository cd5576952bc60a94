"""The pages: runs and their classes, new jobs, and SQL."""

from itertools import islice
from typing import Annotated

from fastapi import APIRouter, Query
from fastapi.responses import HTMLResponse, RedirectResponse

from syntope.pages import class_page, html
from syntope.results import RunResults, subject_of
from syntope.server import job_forms
from syntope.server.bodies import Offset
from syntope.server.labelling import beginning
from syntope.server.responses import page_response
from syntope.server.service import CurrentService, Service
from syntope_core.errors import InputError, NotFound, excerpt
from syntope_core.store.manifest import Manifest
from syntope_core.store.query import RUNS_SCHEMA
from syntope_core.store.schemas import SCHEMAS
from syntope_jobs.specs import KINDS

router = APIRouter(include_in_schema=False)
RUNS_A_PAGE = 50


def _page(service: Service, template: str, root: str, **values: object) -> HTMLResponse:
    return page_response(
        html.render_page(template, root, is_writable=service.is_writable, **values)
    )


@router.get("/")
def runs(service: CurrentService, before: str | None = None, q: str = "") -> HTMLResponse:
    """A page of the runs that have every word of `q`, newest first, after the run `before`."""

    def matches(run: Manifest) -> bool:
        facts = run.run, run.name, run.kind, run.status, run.user, *subject_of(run.spec, whole=True)
        text = " ".join(filter(None, facts)).casefold()
        return all(word in text for word in q.casefold().split())

    found = list(islice(filter(matches, service.store.manifests(before)), RUNS_A_PAGE + 1))
    older = found[RUNS_A_PAGE - 1].run if len(found) > RUNS_A_PAGE else None
    return _page(service, "runs.html", "./", runs=found[:RUNS_A_PAGE], older=older, q=q)


@router.get("/runs")
def runs_by_their_folder() -> RedirectResponse:
    return RedirectResponse("./")


@router.get("/runs/{run}")
def show(service: CurrentService, run: str) -> HTMLResponse:
    """A run's page, which is its report with links and buttons."""
    found = service.store.find(run)
    can_be_labelled = service.is_writable and beginning.can_be_labelled(found.kind, found.status)
    can_be_corrected = can_be_labelled and found.kind == "train"
    page = html.run_page(
        RunResults(service.store, found),
        "../",
        is_writable=service.is_writable,
        **beginning.choices_at(found, service) if can_be_labelled else {},
        tags_to_correct=beginning.tags_to_offer(found, service) if can_be_corrected else [],
    )
    return page_response(page)


@router.get("/runs/{run}/classes/{number}")
def word_class(service: CurrentService, run: str, number: int, offset: Offset = 0) -> HTMLResponse:
    results = RunResults(service.store, service.store.find(run))
    described = class_page.describe(results, number, offset)
    return _page(service, "class.html", "../../../", run=results, page=described)


@router.get("/compare")
def compare(
    service: CurrentService, run: Annotated[list[str] | None, Query()] = None
) -> HTMLResponse:
    if len(run or []) < 2:
        raise InputError("tick two or more runs in the list, to compare them")
    chosen = [RunResults(service.store, service.store.find(reference)) for reference in run or []]
    return page_response(html.comparison_page(chosen, "./", is_writable=service.is_writable))


@router.get("/new")
def new_job(service: CurrentService, kind: str = "induce") -> HTMLResponse:
    service.require_writable()
    if kind not in KINDS:
        raise NotFound(f"there is no kind of job {excerpt(kind)}")
    fields = job_forms.fields_of(KINDS[kind])
    values = {"kinds": KINDS, "kind": kind, "fields": fields, "allowed": service.allowed_prefixes}
    return _page(service, "new.html", "./", **values)


@router.get("/sql")
def sql(service: CurrentService) -> HTMLResponse:
    """The page for typing SQL queries, with the columns of every table."""
    tables = {name: schema.names for name, schema in sorted(SCHEMAS.items())}
    return _page(service, "sql.html", "./", tables={"runs": RUNS_SCHEMA.names} | tables)
