"""Running one SELECT over a store, in a DuckDB that can reach no other file or network."""

import json
import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from typing import Any

import duckdb
import polars as pl
import pyarrow as pa

from syntope_core.errors import InputError
from syntope_core.io import files
from syntope_core.store import query_results, query_scope
from syntope_core.store.datasets import AcrossRuns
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
_QUERY_ERRORS = (
    duckdb.Error,
    pa.ArrowException,
    pl.exceptions.PolarsError,
    pl.exceptions.PanicException,
    UnicodeError,
)
_NESTED_TYPES = {"list", "array", "struct", "tuple", "map"}
_COMMON_TYPES = {
    *("null", "boolean", "varchar", "enum", "uuid", "float", "double", "decimal"),
    *("tinyint", "smallint", "integer", "bigint", "hugeint"),
    *("utinyint", "usmallint", "uinteger", "ubigint"),
    *("date", "timestamp", "timestamp with time zone"),
    *("timestamp_s", "timestamp_ms"),
}
_ROWS_AT_ONCE = 4096  # few enough for rows that each hold a long vector

# For each table that a query reads, the ids of the only runs that it can use, or None for all.
Scope = Mapping[str, set[str] | None]
# The table `runs` itself, and the files of any other table.
Catalogue = dict[str, pa.Table | AcrossRuns]


def query(store: RunStore, sql: str, schemas: Mapping[str, pa.Schema]) -> pl.DataFrame:
    """A query's whole result."""
    with batches_of(sql, schemas, lambda scope: catalogue_of(store, scope)) as batches:
        return query_results.as_frame(pa.concat_tables(batches))


@contextmanager
def batches_of(
    sql: str,
    schemas: Mapping[str, pa.Schema],
    find_tables: Callable[[Scope], Catalogue],
    most_rows: int | None = None,
    memory: int | None = None,
) -> Iterator[Iterator[pa.Table]]:
    """A query's result as it comes, in at least one batch.

    The query can read the table `runs`, which has a row for each run. It can also read each table
    in `schemas`, which holds the rows of all succeeded runs, with a column `run`. As RUN.TABLE,
    that table has only the rows of one run and of those that it came after.
    """
    with files.failures_of_storage() as failures, _sealed_connection(memory) as connection:
        try:
            sql = _one_select(connection, sql)
            scope = query_scope.runs_by_table(connection, sql, ["runs", *schemas])
            for name, found in find_tables(scope).items():
                run, _, table = name.rpartition(".")
                if isinstance(found, AcrossRuns):
                    found = found.dataset(schemas[table], failures)
                connection.register(name, found)
                if run:
                    connection.execute(
                        f"create schema if not exists {_quoted(run)}; "
                        f"create view {_quoted(run)}.{_quoted(table)} as from {_quoted(name)}"
                    )
            yield _batches(connection, sql, most_rows)
        except _QUERY_ERRORS as error:
            raise InputError(f"the query failed: {error}") from None


def _quoted(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def _is_common(sql_type: Any) -> bool:
    if sql_type.id in _NESTED_TYPES:  # an array's size is among its children
        return all(isinstance(part, int) or _is_common(part) for _, part in sql_type.children)
    return sql_type.id in _COMMON_TYPES


def _batches(connection: Any, sql: str, most_rows: int | None) -> Iterator[pa.Table]:
    """DuckDB writes as text each column that Arrow, Polars or Parquet would garble."""
    result = connection.sql(sql)
    casts = ["" if each.id == "blob" or _is_common(each) else "::varchar" for each in result.types]
    lines_before = 0
    if any(casts) or most_rows is not None:
        names = map(_quoted, result.columns)
        columns = ", ".join(f"#{n + 1}{casts[n]} as {name}" for n, name in enumerate(names))
        start, limit = f"select {columns} from (\n", most_rows or "all"
        result, lines_before = connection.sql(f"{start}{sql}\n) limit {limit}"), start.count("\n")

    def as_typed(line: re.Match[str]) -> str:
        """The line's number in the user's query, as wide as it was, to keep the ^ in its place."""
        return f"LINE {int(line[1]) - lines_before:>{len(line[1])}}:"

    try:
        reader = result.to_arrow_reader(256 if most_rows else _ROWS_AT_ONCE)
        yield reader.schema.empty_table()
        for batch in reader:
            yield pa.table(batch)
    except (duckdb.Error, OSError) as error:  # the second is how Arrow passes DuckDB's errors on
        message = re.sub(r"(?m)^LINE (\d+):", as_typed, str(error))
        raise InputError(f"the query failed: {message}") from None


def where(batches: Iterable[pa.Table], condition: str) -> Iterator[pa.Table]:
    """The rows of each batch that meet a condition in SQL."""
    with _sealed_connection(None) as connection:
        for batch in batches:
            numbered = batch.append_column("(row)", pa.arange(0, len(batch)))
            try:
                found = connection.from_arrow(numbered).filter(condition).select('"(row)"')
                rows = found.order('"(row)"').to_arrow_table()[0]
            except _QUERY_ERRORS as error:
                raise InputError(f"--where: {error}") from None
            yield batch.take(rows)


@contextmanager
def _sealed_connection(memory: int | None) -> Iterator[Any]:
    config = _DUCKDB_CONFIG | ({"memory_limit": f"{memory}B"} if memory else {})
    with duckdb.connect(config=config) as connection:
        # `created` and `finished` are in UTC, so now() and current_date must be too.
        connection.execute("set TimeZone = 'UTC'; set Calendar = 'gregorian'")
        connection.execute("set enable_progress_bar = false")  # it goes to standard output
        # Even parsing can read files, as IMPORT DATABASE does.
        connection.execute("set enable_external_access = false; set lock_configuration = true")
        yield connection


def _one_select(connection: Any, sql: str) -> str:
    """Refuse anything but a single SELECT. Returns it with no semicolon, fit to be a subquery."""
    encoded = sql.encode()  # raises a UnicodeError for a lone surrogate, which DuckDB cannot take
    kinds = [statement.type for statement in connection.extract_statements(sql)]
    for start, kind in reversed(duckdb.tokenize(sql)):
        if kind != duckdb.token_type.comment and not encoded.startswith(b";", start):
            break
        sql = encoded[:start].decode()
    # DuckDB calls any statement with a PIVOT a MULTI. Only a SELECT also parses as a subquery.
    if kinds == [duckdb.StatementType.MULTI]:
        with suppress(duckdb.ParserException):
            connection.extract_statements(f"from ({sql}\n)")
            return sql
    if kinds != [duckdb.StatementType.SELECT]:
        raise InputError("a query is exactly one SELECT statement")
    return sql


def catalogue_of(store: RunStore, scope: Scope) -> Catalogue:
    """Read the manifests that a query needs."""
    catalogue: Catalogue = {}
    for name, ids in scope.items():
        run, _, table = name.rpartition(".")
        manifests = store.manifests() if ids is None else filter(None, map(store.load, ids))
        if run.lower() in query_scope.OWN_SCHEMAS:
            if store.run_with_name(run):
                raise InputError(f"{run} is a name of DuckDB's own; give that run's id")
        elif run:
            catalogue[name] = AcrossRuns.of_series(store, store.find(run, having=table), table)
        elif table == "runs":
            catalogue[name] = _runs_table(manifests)
        else:
            having = (manifest for manifest in manifests if table in manifest.tables)
            parts = [(m.run, uri) for m in having for uri in store.parts(m, table)]
            catalogue[name] = AcrossRuns(parts)
    return catalogue


def _runs_table(manifests: Iterable[Manifest]) -> pa.Table:
    """The table `runs`, with a row for each manifest."""
    rows = [
        dict(manifest)
        | {
            "spec": json.dumps(manifest.spec),
            "metrics": json.dumps(manifest.metrics),
            "warnings": manifest.warnings,
            "tables": sorted(manifest.tables),
        }
        for manifest in manifests
    ]
    return pa.Table.from_pylist(rows, RUNS_SCHEMA)
