"""The routes of jobs and runs. The docstring of a route is its description in /openapi.json."""

from functools import partial
from itertools import islice
from typing import Annotated

from fastapi import APIRouter, Header, Query, Response
from fastapi.responses import JSONResponse

from syntope.results import RunResults
from syntope.server import job_forms, limits, tagging, words
from syntope.server.bodies import Json, Offset, parsed
from syntope.server.downloads import spooled
from syntope.server.limits import JobBody, TextBody
from syntope.server.service import CurrentService
from syntope_core.store.manifest import Status
from syntope_jobs.specs import KINDS, jobfile

router = APIRouter(prefix="/v1")


def _job_schema(kind: str) -> Json:
    schema = job_forms.schema_of(KINDS[kind])
    required = ["kind", *schema.get("required", [])]
    options = {"kind": {"const": kind}} | schema["properties"]
    return schema | {"properties": options, "required": required}


@router.post(
    "/jobs",
    status_code=202,
    openapi_extra=limits.JOB.documented({"oneOf": list(map(_job_schema, KINDS))}),
)
def submit(
    service: CurrentService, job: JobBody, idempotency_key: Annotated[str | None, Header()] = None
) -> Response:
    """Start a job. Requests that have the same Idempotency-Key make only one run."""
    run = service.submit(jobfile.options(parsed(job), "the request"), idempotency_key)
    return JSONResponse(run.result(), 202, {"Location": f"/v1/runs/{run.run}"})


@router.get("/runs")
def runs(
    service: CurrentService,
    kind: str | None = None,
    status: Status | None = None,
    user: str | None = None,
    before: Annotated[str | None, Query(description="The `next` of the page before.")] = None,
    limit: Annotated[int, Query(ge=1, le=1000)] = 20,
) -> Json:
    """List runs, newest first, a page at a time."""
    wanted = {"kind": kind, "status": status, "user": user}
    matching = (
        run
        for run in service.store.manifests(before)
        if all(value is None or value == getattr(run, name) for name, value in wanted.items())
    )
    page = list(islice(matching, limit + 1))
    following = page[limit - 1].run if len(page) > limit else None
    return {"runs": [run.result() for run in page[:limit]], "next": following}


@router.get("/runs/{run}")
def show(service: CurrentService, run: str) -> Json:
    """Get a run by its name, its id or a unique prefix of its id."""
    return service.store.find(run).result()


@router.get("/runs/{run}/logs")
def logs(
    service: CurrentService,
    run: str,
    offset: Offset = 0,
    limit: Annotated[int, Query(ge=1, le=10_000)] = 1000,
) -> Json:
    """Get lines of a run's log. To follow it, ask again from `next` until the run has ended."""
    manifest = service.store.find(run)
    lines = service.store.log(manifest)[offset : offset + limit]
    return {"lines": lines, "next": offset + len(lines), "status": manifest.status}


@router.post("/runs/{run}/cancel")
def cancel(service: CurrentService, run: str) -> Json:
    """Stop a run. It can be resumed."""
    return service.cancel(run).result()


@router.post("/runs/{run}/resume", status_code=202)
def resume(service: CurrentService, run: str) -> Json:
    """Continue a run that was cancelled, was interrupted or failed."""
    return service.resume(run).result()


@router.get("/runs/{run}/words")
def word(
    service: CurrentService, run: str, word: str, limit: Annotated[int, Query(ge=0, le=1000)] = 20
) -> Json:
    """Look up a word's class, its next best class, and the most frequent words of its class."""
    return words.look_up(RunResults(service.store, service.store.find(run)), word, limit)


@router.post("/runs/{run}/tag", openapi_extra=limits.TEXT.documented(tagging.REQUEST_SCHEMA))
async def tag(service: CurrentService, run: str, body: TextBody) -> Response:
    """Tag raw text, or sentences that are lists of tokens, with a run's tagger."""
    return await spooled(
        partial(tagging.write_tags, service.store, run, body), "json", tagging.THREAD
    )
