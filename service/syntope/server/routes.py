"""The routes under /v1."""

import io
import json
from itertools import islice
from typing import Annotated, Any, Literal

import polars as pl
import pyarrow as pa
from fastapi import APIRouter, Depends, Header, HTTPException, Query, Request, Response
from fastapi.concurrency import run_in_threadpool
from fastapi.responses import JSONResponse

from syntope.server import words
from syntope.server.service import Served
from syntope.store import Run
from syntope_core.errors import InputError
from syntope_core.io import documents
from syntope_core.limits import LARGEST_DOCUMENT
from syntope_core.store import export
from syntope_core.store.manifest import Status
from syntope_jobs.specs import KINDS, jobfile

router = APIRouter(prefix="/v1")
Offset = Annotated[int, Query(ge=0, le=2**62)]
Json = dict[str, Any]
_MEDIA = {
    "csv": "text/csv; charset=utf-8",
    "arrow": "application/vnd.apache.arrow.stream",
    "parquet": "application/vnd.apache.parquet",
}


async def _body(request: Request) -> Any:
    """Read here and not by FastAPI, so that its size and depth are limited first."""
    content = bytearray()
    async for chunk in request.stream():
        content += chunk
        if len(content) > LARGEST_DOCUMENT:
            raise HTTPException(413, f"a request holds at most {LARGEST_DOCUMENT // 10**6} MB")
    return documents.parse(bytes(content), "the request", as_json=True)


Body = Annotated[Any, Depends(_body)]


def _takes(schema: Json) -> Json:
    return {"requestBody": {"required": True, "content": {"application/json": {"schema": schema}}}}


def _job_schema(kind: str) -> Json:
    schema = KINDS[kind].model_json_schema()
    options = {
        name: {key: value for key, value in option.items() if key != "metavar"}
        for name, option in schema["properties"].items()
        if name not in ("ray", "trust_remote_code")
    }
    required = ["kind", *schema.get("required", [])]
    return schema | {"properties": {"kind": {"const": kind}} | options, "required": required}


def _rows(rows: pl.DataFrame, **rest: Any) -> Response:
    content = f'{{"rows": {export.as_json(rows)}, {json.dumps(rest)[1:]}'
    return Response(content, media_type="application/json")


@router.post(
    "/jobs", status_code=202, openapi_extra=_takes({"oneOf": list(map(_job_schema, KINDS))})
)
def submit(
    service: Served, job: Body, idempotency_key: Annotated[str | None, Header()] = None
) -> Response:
    """Start a job. Requests with one Idempotency-Key make one run."""
    run = service.submit(jobfile.options(job, "the request"), idempotency_key)
    return JSONResponse(run.result(), 202, {"Location": f"/v1/runs/{run.run}"})


@router.get("/runs")
def runs(
    service: Served,
    kind: str | None = None,
    status: Status | None = None,
    user: str | None = None,
    before: Annotated[str | None, Query(description="The `next` of the page before.")] = None,
    limit: Annotated[int, Query(ge=1, le=1000)] = 20,
) -> Json:
    """Runs, newest first."""
    wanted = {"kind": kind, "status": status, "user": user}
    matching = (
        run
        for run in service.store.manifests(before)
        if all(value in (None, getattr(run, name)) for name, value in wanted.items())
    )
    page = list(islice(matching, limit + 1))
    following = page[limit - 1].run if len(page) > limit else None
    return {"runs": [run.result() for run in page[:limit]], "next": following}


@router.get("/runs/{run}")
def show(service: Served, run: str) -> Json:
    """A run, by its id, a unique prefix of that, or its name."""
    return service.store.find(run).result()


@router.get("/runs/{run}/logs")
def logs(
    service: Served,
    run: str,
    offset: Offset = 0,
    limit: Annotated[int, Query(ge=1, le=10_000)] = 1000,
) -> Json:
    """Lines of its log. Ask again from `next` for as long as it is queued or running."""
    manifest = service.store.find(run)
    lines = service.store.log(manifest)[offset : offset + limit]
    return {"lines": lines, "next": offset + len(lines), "status": manifest.status}


@router.post("/runs/{run}/cancel")
def cancel(service: Served, run: str) -> Json:
    """Stop a run. It can be resumed."""
    return service.cancel(run).result()


@router.post("/runs/{run}/resume", status_code=202)
def resume(service: Served, run: str) -> Json:
    """Go on with a run that was cut short."""
    return service.resume(run).result()


@router.get("/runs/{run}/tables/{table}")
def table(
    service: Served,
    run: str,
    table: str,
    format: Literal["json", "csv", "arrow", "parquet"] = "json",
    offset: Offset = 0,
    limit: Annotated[int, Query(ge=1, le=100_000)] = 1000,
) -> Response:
    """A page of a table. X-Total-Count says how many rows the table has."""
    rows, total = service.store.page(service.store.find(run), table, offset, limit)
    if format == "json":
        following = offset + limit if offset + limit < total else None
        response = _rows(pl.DataFrame(rows), total=total, next=following)
    else:
        content = io.BytesIO()
        if format == "arrow":
            with pa.ipc.new_stream(content, rows.schema) as stream:
                stream.write_table(rows)
        else:
            export.export(iter([rows]), format, content)
        response = Response(content.getvalue(), media_type=_MEDIA[format])
    response.headers["X-Total-Count"] = str(total)
    return response


@router.get("/runs/{run}/words")
def word(
    service: Served, run: str, word: str, limit: Annotated[int, Query(ge=0, le=1000)] = 20
) -> Json:
    """A word's class, its runner-up, and its most frequent classmates."""
    return words.look_up(Run(service.store, service.store.find(run)), word, limit)


_SQL = {"type": "object", "properties": {"sql": {"type": "string"}}, "required": ["sql"]}


@router.post("/query", openapi_extra=_takes(_SQL))
async def query(service: Served, body: Body) -> Response:
    """One SELECT over the store."""
    if not isinstance(body, dict) or not isinstance(body.get("sql"), str):
        raise InputError('a query is {"sql": "select …"}')
    async with service.turns_to_query:
        rows, truncated = await run_in_threadpool(service.query, body["sql"])
        return await run_in_threadpool(_rows, rows, truncated=truncated)
