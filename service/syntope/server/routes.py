"""The routes under /v1. The docstring of a route is its description in /openapi.json."""

import io
import json
from itertools import islice
from typing import Annotated, Any, Literal

import polars as pl
import pyarrow as pa
from fastapi import APIRouter, Depends, Header, HTTPException, Query, Request, Response
from fastapi.concurrency import run_in_threadpool
from fastapi.responses import JSONResponse

from syntope.results import RunResults
from syntope.server import tagging, words
from syntope.server.service import CurrentService
from syntope_core.errors import InputError
from syntope_core.io import documents
from syntope_core.limits import LARGEST_DOCUMENT
from syntope_core.store import export
from syntope_core.store.manifest import Status
from syntope_jobs.specs import KINDS, jobfile

router = APIRouter(prefix="/v1")
Offset = Annotated[int, Query(ge=0, le=2**62)]
Json = dict[str, Any]
_MEDIA_TYPES = {
    "csv": "text/csv; charset=utf-8",
    "arrow": "application/vnd.apache.arrow.stream",
    "parquet": "application/vnd.apache.parquet",
}


async def _read_body(request: Request) -> bytes:
    """A request's body. FastAPI's own reading would not limit its size."""
    content = bytearray()
    async for chunk in request.stream():
        content += chunk
        if len(content) > LARGEST_DOCUMENT:
            raise HTTPException(413, f"a request holds at most {LARGEST_DOCUMENT // 10**6} MB")
    return bytes(content)


RawBody = Annotated[bytes, Depends(_read_body)]


async def _read_json_body(content: RawBody) -> Any:
    """Parse a body as a job file is parsed: to a limited depth, and with every scalar as text."""
    return documents.parse(content, "the request", as_json=True)


Body = Annotated[Any, Depends(_read_json_body)]


def _documented_body(schema: Json) -> Json:
    """The OpenAPI description of a body that `_read_json_body` reads, which FastAPI cannot see."""
    return {"requestBody": {"required": True, "content": {"application/json": {"schema": schema}}}}


def _job_schema(kind: str) -> Json:
    """The JSON schema of one kind of job, without the options that a submitted job may not set."""
    schema = KINDS[kind].model_json_schema()
    options = {
        name: {key: value for key, value in option.items() if key != "metavar"}
        for name, option in schema["properties"].items()
        if name not in ("ray", "trust_remote_code")
    }
    required = ["kind", *schema.get("required", [])]
    return schema | {"properties": {"kind": {"const": kind}} | options, "required": required}


def _rows_response(rows: pl.DataFrame, **rest: Any) -> Response:
    """A JSON object that holds the `rows`, and the one or more other keys that are given."""
    # Polars has already written the rows as JSON, so they are spliced in as text.
    other_members = json.dumps(rest)[1:-1]
    content = f'{{"rows": {export.as_json(rows)}, {other_members}}}'
    return Response(content, media_type="application/json")


@router.post(
    "/jobs",
    status_code=202,
    openapi_extra=_documented_body({"oneOf": list(map(_job_schema, KINDS))}),
)
def submit(
    service: CurrentService, job: Body, idempotency_key: Annotated[str | None, Header()] = None
) -> Response:
    """Start a job. Requests that have the same Idempotency-Key make only one run."""
    run = service.submit(jobfile.options(job, "the request"), idempotency_key)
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


@router.get("/runs/{run}/tables/{table}")
def table(
    service: CurrentService,
    run: str,
    table: str,
    format: Literal["json", "csv", "arrow", "parquet"] = "json",
    offset: Offset = 0,
    limit: Annotated[int, Query(ge=1, le=100_000)] = 1000,
) -> Response:
    """Get a page of a run's table. The header X-Total-Count says how many rows the table has."""
    rows, total = service.store.page(service.store.find(run), table, offset, limit)
    if format == "json":
        following = offset + limit if offset + limit < total else None
        response = _rows_response(pl.DataFrame(rows), total=total, next=following)
    else:
        content = io.BytesIO()
        if format == "arrow":
            with pa.ipc.new_stream(content, rows.schema) as stream:
                stream.write_table(rows)
        else:
            export.export(iter([rows]), format, content)
        response = Response(content.getvalue(), media_type=_MEDIA_TYPES[format])
    response.headers["X-Total-Count"] = str(total)
    return response


@router.get("/runs/{run}/words")
def word(
    service: CurrentService, run: str, word: str, limit: Annotated[int, Query(ge=0, le=1000)] = 20
) -> Json:
    """Look up a word's class, its next best class, and the most frequent words of its class."""
    return words.look_up(RunResults(service.store, service.store.find(run)), word, limit)


@router.post("/runs/{run}/tag", openapi_extra=_documented_body(tagging.REQUEST_SCHEMA))
def tag(service: CurrentService, run: str, body: RawBody) -> Json:
    """Tag raw text, or sentences that are lists of tokens, with a run's tagger."""
    return tagging.tag_request(service.store, run, body)


_QUERY_SCHEMA = {"type": "object", "properties": {"sql": {"type": "string"}}, "required": ["sql"]}


@router.post("/query", openapi_extra=_documented_body(_QUERY_SCHEMA))
async def query(service: CurrentService, body: Body) -> Response:
    """Run one SQL SELECT over the store. `truncated` says whether the result was cut short."""
    if not isinstance(body, dict) or not isinstance(body.get("sql"), str):
        raise InputError('a query is {"sql": "select …"}')
    async with service.query_slots:
        rows, truncated = await run_in_threadpool(service.query, body["sql"])
        return await run_in_threadpool(_rows_response, rows, truncated=truncated)
