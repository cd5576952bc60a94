"""Running one SELECT over a store, in a DuckDB that can reach no other file or network."""

import json
import threading
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import duckdb
import polars as pl
import pyarrow as pa
import pyarrow.dataset as ds

from syntope_core.errors import InputError, StorageError
from syntope_core.io import files
from syntope_core.store import datasets, query_scope
from syntope_core.store.manifest import Manifest
from syntope_core.store.runs import RunStore

_TIMESTAMP = pa.timestamp("us")  # in UTC, as is every time in a query
RUNS_SCHEMA = pa.schema(
    {
        "run": pa.string(),
        "name": pa.string(),
        "kind": pa.string(),
        "status": pa.string(),
        "user": pa.string(),
        "created": _TIMESTAMP,
        "finished": _TIMESTAMP,
        "error": pa.string(),
        "spec": pa.json_(),
        "metrics": pa.json_(),
        "warnings": pa.list_(pa.string()),
        "tables": pa.list_(pa.string()),
    }
)
_DUCKDB_CONFIG: dict[str, Any] = {
    "autoinstall_known_extensions": False,
    "autoload_known_extensions": False,
    "python_enable_replacements": False,
    "temp_directory": "",  # else a large query spills into the working folder
}


@dataclass(frozen=True)
class Limits:
    """What a query that comes through the server may take."""

    seconds: float = 10
    rows: int = 10_000
    memory: int = 10**9  # bytes; the result may take a tenth of it


def query(
    store: RunStore, sql: str, schemas: Mapping[str, pa.Schema], limits: Limits | None = None
) -> tuple[pl.DataFrame, bool]:
    """Run a query. Returns its rows, and whether the limits cut them short.

    The query can read the table `runs`, which has a row for each run. It can also read each table
    in `schemas`, which holds the rows of all succeeded runs, with a column `run`.
    """
    config = _DUCKDB_CONFIG | ({"memory_limit": f"{limits.memory}B"} if limits else {})
    with files.failures_of_storage() as failures, duckdb.connect(config=config) as connection:
        try:
            # `created` and `finished` are in UTC, so now() and current_date must be too.
            connection.execute("set TimeZone = 'UTC'; set Calendar = 'gregorian'")
            # Even parsing can read files, as IMPORT DATABASE does.
            connection.execute("set enable_external_access = false; set lock_configuration = true")
            statement = _parse_one_select(connection, sql)
            scope = query_scope.runs_by_table(connection, statement.query, ["runs", *schemas])
            for name, ids in scope.items():
                manifests = store.manifests() if ids is None else filter(None, map(store.load, ids))
                if name == "runs":
                    table = _runs_table(manifests)
                else:
                    table = _table_across_runs(store, manifests, name, schemas[name], failures)
                connection.register(name, table)
            rows, truncated = _fetch_rows(connection, statement, limits)
        except (duckdb.Error, pa.ArrowException, pl.exceptions.PolarsError, UnicodeError) as error:
            raise InputError(f"the query failed: {error}") from None
    return _with_narrow_integers(rows), truncated


def _with_narrow_integers(rows: pl.DataFrame) -> pl.DataFrame:
    """DuckDB sums integers into 128 bits, which arrive as decimals. Use Int64 where it fits."""
    narrowed = []
    for column in rows:
        if column.dtype == pl.Decimal(38, 0):
            as_integers = column.cast(pl.Int64, strict=False)  # null where a value is too large
            if as_integers.null_count() == column.null_count():
                narrowed.append(as_integers)
    return rows.with_columns(narrowed)


def _parse_one_select(connection: Any, sql: str) -> Any:
    """Parse the SQL, and refuse anything but a single SELECT."""
    sql.encode()  # raises a UnicodeError for a lone surrogate, which DuckDB cannot take
    statements = connection.extract_statements(sql)
    if [statement.type for statement in statements] != [duckdb.StatementType.SELECT]:
        raise InputError("a query is exactly one SELECT statement")
    return statements[0]


def _fetch_rows(
    connection: Any, statement: Any, limits: Limits | None
) -> tuple[pl.DataFrame, bool]:
    """Execute a statement within the limits. Returns its rows, and whether some were left off."""
    if limits is None:
        return _as_frame(connection.sql(statement).to_arrow_table()), False
    timed_out = threading.Event()
    done = threading.Event()

    def interrupt_when_late() -> None:
        done.wait(limits.seconds)
        while not done.is_set():  # DuckDB misses an interrupt that falls between two steps
            timed_out.set()
            connection.interrupt()
            done.wait(0.05)

    watcher = threading.Thread(target=interrupt_when_late)
    watcher.start()
    try:
        reader = connection.sql(statement).limit(limits.rows + 1).to_arrow_reader(256)
        batches = []
        bytes_left = limits.memory // 10
        for batch in reader:
            bytes_left -= batch.nbytes
            if bytes_left < 0:
                break
            batches.append(batch)
    except (duckdb.Error, OSError) as error:
        cause = f"it took over {limits.seconds:g} s" if timed_out.is_set() else error
        raise InputError(f"the query failed: {cause}") from None
    finally:
        done.set()
        watcher.join()
    rows = pa.Table.from_batches(batches, reader.schema)
    return _as_frame(rows[: limits.rows]), bytes_left < 0 or len(rows) > limits.rows


def _as_frame(table: pa.Table) -> pl.DataFrame:
    """A result as a frame. A repeated name gets a number, and a type that Polars lacks is text."""
    columns: dict[str, pl.Series] = {}
    for number, (name, column) in enumerate(zip(table.column_names, table.columns, strict=True)):
        if _polars_lacks(column.type):
            column = pa.array(
                [None if v is None else str(v) for v in column.to_pylist()], pa.string()
            )
        columns[f"{name}_{number}" if name in columns else name] = pl.Series(column)
    return pl.DataFrame(columns)


def _polars_lacks(data_type: pa.DataType) -> bool:
    """Whether a type is an interval or a union, or has one within a list, struct or map."""
    if pa.types.is_interval(data_type) or pa.types.is_union(data_type):
        return True
    return any(_polars_lacks(data_type.field(n).type) for n in range(data_type.num_fields))


def _runs_table(manifests: Iterable[Manifest]) -> pa.Table:
    """The table `runs`, with a row for each manifest."""
    rows = [
        dict(manifest)
        | {
            "spec": json.dumps(manifest.spec),
            "metrics": json.dumps(manifest.metrics),
            "warnings": manifest.shown_warnings,
            "tables": sorted(manifest.tables),
        }
        for manifest in manifests
    ]
    return pa.Table.from_pylist(rows, RUNS_SCHEMA)


def _table_across_runs(
    store: RunStore,
    manifests: Iterable[Manifest],
    table: str,
    schema: pa.Schema,
    failures: list[StorageError],
) -> Any:
    """One table of all the runs that have it, as a dataset that is read only when needed.

    The column `run` is in no file. Each part is labelled with its run, so a filter on that column
    skips whole parts.
    """
    parts = [
        (manifest.run, uri)
        for manifest in manifests
        if table in manifest.tables
        for uri in store.parts(manifest, table)
    ]
    return datasets.dataset_from_parts(
        [uri for _, uri in parts],
        failures,
        schema=schema.insert(0, pa.field("run", pa.string())),
        partitions=[ds.field("run") == run for run, _ in parts],
    )
