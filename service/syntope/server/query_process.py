"""The process that runs one query for the server, and writes its result to a file.

It gets a `Query` or a search, and the server's limits, over a socket, and asks for the tables that
a query reads. Its last message is an error, or None. The file is not its standard output, to which
any library may write.
"""

import json
import os
import signal
import traceback
from collections.abc import Iterator
from functools import partial
from multiprocessing.connection import Connection
from typing import Any, BinaryIO, Literal, NoReturn

import polars as pl
import pyarrow as pa
from pydantic import BaseModel

from syntope.server import first_matches
from syntope.server.settings import Settings
from syntope_core.errors import InputError, StorageError, Unavailable, explain
from syntope_core.store import query, query_results
from syntope_core.store.schemas import SCHEMAS

_ROWS_ON_THE_PAGE = 1000
_LONGEST_ERROR = 10_000  # characters; a query can make its own message
_GRACE = 30  # seconds; the server stops a query long before, unless the server itself is stuck


class Query(BaseModel):
    """A query. With a format, the answer is the whole result as a file."""

    sql: str
    format: Literal["json", "cells", "csv", "tsv", "jsonl", "parquet"] = "json"
    excel: bool = False


def carry_out(asked: Query, settings: Settings, server: Connection, out: BinaryIO) -> None:
    def find_tables(scope: query.Scope) -> query.Catalogue:
        server.send(scope)
        return server.recv()

    result = partial(
        query.batches_of, asked.sql, SCHEMAS, find_tables, memory=settings.query_memory
    )
    if asked.format in query_results.FORMATS:
        with result() as batches:
            query_results.write(batches, asked.format, out, asked.excel)
        return
    is_for_the_page = asked.format == "cells"
    most_rows = settings.query_rows
    if is_for_the_page:
        most_rows = min(most_rows, _ROWS_ON_THE_PAGE)
    with result(most_rows + 1) as batches:
        table, is_truncated = _within_limits(batches, most_rows, settings.query_memory // 10)
        rows = query_results.as_printable_frame(table)
        key, text = ("table", _as_cells(rows)) if is_for_the_page else ("rows", rows.write_json())
    out.write(f'{{"{key}": {text}, "truncated": {json.dumps(is_truncated)}}}'.encode())


def _within_limits(
    batches: Iterator[pa.Table], most_rows: int, bytes_left: int
) -> tuple[pa.Table, bool]:
    """The first rows of a result, and whether it has more."""
    kept = []
    for batch in batches:
        bytes_left -= batch.nbytes
        if bytes_left < 0:
            break
        kept.append(batch)
    table = pa.concat_tables(kept)
    return table[:most_rows], bytes_left < 0 or len(table) > most_rows


def _as_cells(rows: pl.DataFrame) -> str:
    """JSON with the columns in order and every value as text, which no browser can round."""

    def as_text(value: Any) -> str | None:
        if isinstance(value, list | dict | bool):
            return json.dumps(value, default=str, ensure_ascii=False)
        return None if value is None else str(value)

    columns = [{"name": column.name, "is_numeric": column.dtype.is_numeric()} for column in rows]
    cells = [list(map(as_text, row)) for row in rows.iter_rows()]
    return json.dumps({"columns": columns, "rows": cells})


def serve_one(server: Connection, out: BinaryIO) -> NoReturn:
    """Tell the server this process's id, carry out its request, and end."""
    try:
        server.send(os.getpid())
        asked, settings = server.recv()
        signal.setitimer(signal.ITIMER_REAL, settings.query_seconds + _GRACE)
        if isinstance(asked, first_matches.Search):
            first_matches.write(asked, settings.query_seconds, out)
        else:
            carry_out(asked, settings, server, out)
        out.flush()
        server.send(None)
    except (InputError, Unavailable) as error:
        kind = InputError if isinstance(error, InputError) else StorageError
        server.send(kind(explain(error)[:_LONGEST_ERROR]))
    except Exception:
        traceback.print_exc()
    finally:
        os._exit(0)  # DuckDB's threads may still be at work on rows that are not wanted
