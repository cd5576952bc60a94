"""The routes that give rows: a page of a table, a whole export, and a query's result."""

from collections.abc import Iterator
from functools import partial
from typing import Annotated, BinaryIO, Literal

import polars as pl
import pyarrow as pa
from fastapi import APIRouter, Query, Request, Response
from fastapi.concurrency import run_in_threadpool

from syntope import exports
from syntope.results import RunResults
from syntope.server import limits, queries, query_process
from syntope.server.bodies import Offset, parsed, validated
from syntope.server.downloads import spooled
from syntope.server.limits import QueryBody
from syntope.server.service import CurrentService
from syntope_core.errors import InputError
from syntope_core.store import export, query_results

router = APIRouter(prefix="/v1")


@router.get("/runs/{run}/tables/{table}")
async def table(
    service: CurrentService,
    request: Request,
    run: str,
    table: str,
    format: Literal["json", "csv", "arrow", "parquet"] = "json",
    offset: Offset = 0,
    limit: Annotated[int, Query(ge=1, le=100_000)] = 1000,
) -> Response:
    """Get a page of a run's table. X-Total-Count counts its rows, and Link names the next page."""
    manifest = await run_in_threadpool(service.store.find, run)
    batches, total = await run_in_threadpool(service.store.page, manifest, table, offset, limit)
    following = offset + limit if offset + limit < total else None

    def write(out: BinaryIO) -> None:
        if format == "json":
            out.write(b'{"rows": ')
            frames = map(query_results.as_printable_frame, batches)
            out.writelines(map(str.encode, export.json_in_pieces(frames)))
            out.write(f', "total": {total}, "next": {following or "null"}}}'.encode())
        elif format == "arrow":
            with pa.ipc.new_stream(out, next(batches).schema) as stream:
                for batch in batches:
                    stream.write_table(batch)
        else:
            export.export(batches, format, out)

    response = await spooled(write, format, service.export_threads)
    response.headers["X-Total-Count"] = str(total)
    if following:
        query = request.url.include_query_params(offset=following).query
        response.headers["Link"] = f'<?{query}>; rel="next"'
    return response


@router.get("/runs/{run}/export")
async def export_table(
    service: CurrentService,
    run: str,
    format: Annotated[str, Query(description=f"One of {', '.join(exports.FORMATS)}.")] = "csv",
    table: str | None = None,
    number: Annotated[
        str | None, Query(alias="class", description="Only this class's rows.")
    ] = None,
    excel: bool = False,
    series: Annotated[bool, Query(description="Also the runs that it came after.")] = False,
) -> Response:
    """Download the whole of what `syntope export` writes: by default, the run's main table."""
    results = RunResults(service.store, await run_in_threadpool(service.store.find, run))
    export.check_format(format, exports.FORMATS, excel)
    chosen = results.table_to_export(format, table)

    def of_class(batches: Iterator[pa.Table]) -> Iterator[pa.Table]:
        for batch in batches:
            if "class" not in batch.column_names:
                raise InputError(f"the table {chosen} has no classes")
            yield batch.filter((pl.Series(batch["class"]).cast(pl.String) == number).to_arrow())

    def write(out: BinaryIO) -> None:
        batches = results.rows_to_export(format, chosen, series)
        exports.write(batches if number is None else of_class(batches), format, out, excel)

    parts = [results.name or results.id, None if format == "tagger" else chosen, number]
    return await spooled(write, format, service.export_threads, "-".join(filter(None, parts)))


@router.post(
    "/query", openapi_extra=limits.QUERY.documented(query_process.Query.model_json_schema())
)
async def query(service: CurrentService, content: QueryBody) -> Response:
    """Run one SQL SELECT over the store. `truncated` says whether the result was cut short."""
    body = await run_in_threadpool(parsed, content)
    if not isinstance(body, dict) or not isinstance(body.get("sql"), str):
        raise InputError('a query is {"sql": "select …"}')
    asked = validated(query_process.Query, body)
    export.check_format(asked.format, ("json", "cells", *query_results.FORMATS), asked.excel)
    write = partial(queries.run, service, asked)
    if asked.format in query_results.FORMATS:
        return await spooled(write, asked.format, service.query_threads, "query")
    return await spooled(write, "json", service.query_threads)
