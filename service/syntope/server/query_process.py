"""The process that runs one query for the server, and writes its result to a file.

It gets a `Request` over a socket, asks for the tables that the query reads, and sends an `Outcome`.
The file is not its standard output, to which any library may write.
"""

import os
import signal
import traceback
from collections.abc import Iterator
from dataclasses import dataclass
from multiprocessing.connection import Connection
from typing import BinaryIO, NoReturn

import pyarrow as pa

from syntope_core.errors import InputError, Unavailable, explain
from syntope_core.store import export, query, query_results
from syntope_core.store.schemas import SCHEMAS

_LONGEST_ERROR = 10_000  # characters; a query can make its own message
_GRACE = 30  # seconds; the server stops a query long before, unless the server itself is stuck


@dataclass(frozen=True)
class Request:
    """A query, the form of its result, and its limits."""

    sql: str
    format: str  # one of a query's formats, "json", or "cells" for the page
    excel: bool
    seconds: float
    memory: int
    most_rows: int | None  # with this limit, the result may also take only a tenth of the memory


@dataclass(frozen=True)
class Outcome:
    """How a query ended."""

    is_truncated: bool = False
    error: str | None = None
    is_users_fault: bool = True


def carry_out(request: Request, server: Connection, out: BinaryIO) -> Outcome:
    is_truncated = False

    def find_tables(scope: query.Scope) -> query.Catalogue:
        server.send(scope)
        catalogue: query.Catalogue = server.recv()
        return catalogue

    def within_limits(batches: Iterator[pa.Table], rows_left: int) -> Iterator[pa.Table]:
        nonlocal is_truncated
        bytes_left = request.memory // 10
        for batch in batches:
            bytes_left -= batch.nbytes
            is_truncated = bytes_left < 0 or len(batch) > rows_left
            yield batch[: 0 if bytes_left < 0 else rows_left]
            if is_truncated:
                return
            rows_left -= len(batch)

    limit = request.most_rows
    with query.batches_of(
        request.sql, SCHEMAS, find_tables, limit and limit + 1, request.memory
    ) as batches:
        batches = within_limits(batches, limit) if limit else batches
        if request.format == "json":
            export.write_json([query_results.as_printable_frame(pa.concat_tables(batches))], out)
        elif request.format == "cells":
            query_results.write_cells(batches, out)
        else:
            query_results.write(batches, request.format, out, request.excel)
    out.flush()
    return Outcome(is_truncated)


def serve_one(server: Connection, out: BinaryIO) -> NoReturn:
    """Tell the server this process's id, carry out its request, and end."""
    try:
        server.send(os.getpid())
        request: Request = server.recv()
        signal.setitimer(signal.ITIMER_REAL, request.seconds + _GRACE)
        server.send(_outcome_of(request, server, out))
    except Exception:
        traceback.print_exc()
    finally:
        os._exit(0)  # DuckDB's threads may still be at work on rows that are not wanted


def _outcome_of(request: Request, server: Connection, out: BinaryIO) -> Outcome:
    try:
        return carry_out(request, server, out)
    except (InputError, Unavailable) as error:
        return Outcome(
            error=explain(error)[:_LONGEST_ERROR], is_users_fault=isinstance(error, InputError)
        )
